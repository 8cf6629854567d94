//! Reads the stack from the witness.

use std::collections::HashMap;

use jitproof_vm::ledger::{Code, Entry, Holder};

/// More frames than any consumer is asked for.
const MAX_FRAMES: usize = 200;

/// One process's call paths.
#[derive(Default)]
pub(super) struct Paths<'a> {
    codes: HashMap<u32, &'a Code>,
    /// (parent, id of the innermost code)
    paths: HashMap<u32, (u32, u32)>,
}

impl<'a> Paths<'a> {
    pub(super) fn new(changes: &'a [Entry]) -> Self {
        let mut known = Self::default();
        for entry in changes {
            match entry {
                Entry::Load { code, .. } => _ = known.codes.insert(code.id, code),
                Entry::Path { id, parent, code, .. } => {
                    known.paths.insert(*id, (*parent, *code));
                }
                _ => {}
            }
        }
        known
    }

    /// The stack while `owner` runs with this witness, innermost first. `None` if the ledger does
    /// not list the path, as happens once the VM has run out of them.
    pub(super) fn stack(
        &self,
        owner: &'a Code,
        witness: u64,
        holder: Option<Holder>,
    ) -> Option<Vec<&'a Code>> {
        let (id, mut path) = (witness as u32, (witness >> 32) as u32);
        let mut frames = match holder {
            None | Some(Holder::Sibling) => vec![owner],
            Some(Holder::Caller) => vec![owner, self.codes.get(&id)?],
            Some(Holder::Callee) => Vec::new(),
            Some(Holder::Host) => return Some(vec![owner]),
        };
        while path != 0 && frames.len() < MAX_FRAMES {
            let (parent, id) = self.paths.get(&path)?;
            frames.push(self.codes.get(id)?);
            path = *parent;
        }
        Some(frames)
    }
}
