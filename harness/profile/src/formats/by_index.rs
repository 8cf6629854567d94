//! A map from a pid and a code index. Nearly every runtime counts its indexes upwards, and then
//! this only appends, where a hash table would miss the cache for each load.

use foldhash::HashMap;

type Key = (u32, u64);

pub(crate) struct ByIndex<V> {
    rising: Vec<(Key, V)>,
    others: HashMap<Key, V>,
}

impl<V> Default for ByIndex<V> {
    fn default() -> Self {
        Self { rising: Vec::new(), others: HashMap::default() }
    }
}

impl<V> ByIndex<V> {
    /// Gives the value that it replaces.
    pub(crate) fn insert(&mut self, key: Key, value: V) -> Option<V> {
        if self.rising.last().is_none_or(|(last, _)| *last < key) {
            self.rising.push((key, value));
            return None;
        }
        match self.get_mut(key) {
            Some(old) => Some(std::mem::replace(old, value)),
            None => self.others.insert(key, value),
        }
    }

    pub(crate) fn get_mut(&mut self, key: Key) -> Option<&mut V> {
        match self.rising.binary_search_by_key(&key, |(key, _)| *key) {
            Ok(position) => Some(&mut self.rising[position].1),
            Err(_) => self.others.get_mut(&key),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_is_a_map_in_any_order_of_keys() {
        let (mut ours, mut model) = (ByIndex::default(), BTreeMap::new());
        for number in 0..500_u64 {
            let key = (u32::from(number > 40 && number % 3 == 0), number * 7 % 101);
            assert_eq!(ours.get_mut(key), model.get_mut(&key));
            assert_eq!(ours.insert(key, number), model.insert(key, number));
        }
    }
}
