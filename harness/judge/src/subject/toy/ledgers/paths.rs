//! Reads the stack from the witness.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jitproof_vm::ledger::{Entry, Holder};

use crate::truth::{Code, Stack};

/// More frames than any consumer is asked for.
const MAX_FRAMES: usize = 200;

/// One process's code and call paths.
#[derive(Default)]
pub(super) struct Paths {
    codes: HashMap<u32, Arc<Code>>,
    /// The code that native code calls.
    entries: HashSet<u32>,
    /// (parent, id of the innermost code)
    paths: HashMap<u32, (u32, u32)>,
}

impl Paths {
    pub(super) fn new(changes: &[Entry]) -> Self {
        let mut known = Self::default();
        for entry in changes {
            match entry {
                Entry::Load { code, .. } => {
                    let (id, name, is_announced) = (code.id, code.name.clone(), code.announced);
                    known.codes.insert(id, Arc::new(Code { id, name, is_announced }));
                    let is_entry = code.hand_overs.iter().any(|it| it.holder == Holder::Host);
                    known.entries.extend(is_entry.then_some(id));
                }
                Entry::Path { id, parent, code, .. } => {
                    _ = known.paths.insert(*id, (*parent, *code))
                }
                _ => {}
            }
        }
        known
    }

    /// Of an id that was loaded.
    pub(super) fn code(&self, id: u32) -> &Arc<Code> {
        &self.codes[&id]
    }

    /// The stack while `owner` runs with this witness. `None` if the ledger does not list the path,
    /// as happens once the VM has run out of them.
    pub(super) fn stack(&self, owner: u32, witness: u64, holder: Option<Holder>) -> Option<Stack> {
        let (id, mut path) = (witness as u32, (witness >> 32) as u32);
        let mut ids = match holder {
            None | Some(Holder::Sibling | Holder::Host) => vec![owner],
            Some(Holder::Caller) => vec![owner, id],
            Some(Holder::Callee) => Vec::new(),
        };
        let is_witnessed = holder != Some(Holder::Host);
        while is_witnessed && path != 0 && ids.len() < MAX_FRAMES {
            let (parent, id) = self.paths.get(&path)?;
            ids.push(*id);
            path = *parent;
        }
        let codes = ids.iter().map(|id| self.codes.get(id).cloned());
        let mut frames = codes.collect::<Option<Vec<_>>>()?;
        let entry = ids.iter().position(|id| self.entries.contains(id));
        let outer = frames.split_off(entry.map_or(ids.len(), |index| index + 1));
        // While an entry itself runs, the witness has only its id.
        let outer = (!self.entries.contains(&owner) && path == 0).then_some(outer);
        Some(Stack { frames, outer, ..Stack::default() })
    }
}
