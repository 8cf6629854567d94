//! Numbers the call paths that the witness carries.

use std::collections::HashMap;
use std::sync::Mutex;

use crate::ledger::{Entry, Ledger};
use crate::lock::lock;

/// Branching recursion has no end of paths. Those beyond this many all get a number that the
/// ledger does not list.
const MAX_PATHS: usize = 200_000;
const UNLISTED: u32 = u32::MAX;

pub(super) struct Paths<'a> {
    ledger: &'a Ledger,
    /// A witness is the path of the callers and the running code: the key of the longer path.
    by_witness: Mutex<HashMap<u64, u32>>,
}

impl<'a> Paths<'a> {
    pub(super) fn new(ledger: &'a Ledger) -> Self {
        Self { ledger, by_witness: Mutex::default() }
    }

    /// For a ledger that has none of them yet.
    pub(super) fn record_all(&self) {
        let mut paths: Vec<_> = lock(&self.by_witness).iter().map(|(&w, &id)| (id, w)).collect();
        paths.sort_unstable();
        self.ledger.record(|_| paths.into_iter().map(|(id, witness)| entry(witness, id)).collect());
    }

    /// The path that ends with the code whose witness this is, shifted as a witness holds it.
    pub(super) fn extend(&self, witness: u64) -> u64 {
        let mut by_witness = lock(&self.by_witness);
        let id = match by_witness.get(&witness) {
            Some(&id) => id,
            None if by_witness.len() == MAX_PATHS => UNLISTED,
            None => {
                let id = by_witness.len() as u32 + 1;
                by_witness.insert(witness, id);
                self.ledger.record(|_| vec![entry(witness, id)]);
                id
            }
        };
        u64::from(id) << 32
    }
}

fn entry(witness: u64, id: u32) -> Entry {
    Entry::Path { id, parent: (witness >> 32) as u32, code: witness as u32 }
}
