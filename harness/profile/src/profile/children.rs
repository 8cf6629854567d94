//! Finds a node of a call tree by its parent and a key.

use foldhash::HashMap;

/// Most nodes have no more children than this.
const NEAR_CHILDREN: usize = 3;
const VACANT: (u32, u32) = (0, u32::MAX);

/// A hash table alone would miss the processor's cache at each step down a large tree. Nodes that
/// are made together are also met together, so a node's first children stand at its own index.
#[derive(Default)]
pub(super) struct Children {
    /// By parent: keys, with their nodes.
    near: Vec<[(u32, u32); NEAR_CHILDREN]>,
    others: HashMap<(u32, u32), u32>,
}

impl Children {
    #[inline]
    pub(super) fn find_or_add(&mut self, parent: u32, key: u32, add: impl FnOnce() -> u32) -> u32 {
        if self.near.len() <= parent as usize {
            self.near.resize(parent as usize + 1, [VACANT; NEAR_CHILDREN]);
        }
        match self.near[parent as usize].iter_mut().find(|it| it.0 == key || **it == VACANT) {
            Some(slot) if *slot == VACANT => {
                *slot = (key, add());
                slot.1
            }
            Some(slot) => slot.1,
            None => *self.others.entry((parent, key)).or_insert_with(add),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pair_has_one_node() {
        let (mut children, mut model) = (Children::default(), HashMap::default());
        for next in 0..5000 {
            let (parent, key) = (next * 7 % 101, next * 5 % 11);
            let expected = *model.entry((parent, key)).or_insert(next);
            assert_eq!(children.find_or_add(parent, key, || next), expected);
        }
    }
}
