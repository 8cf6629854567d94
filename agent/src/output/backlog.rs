//! What a file lacks after failed writes: not every event, but enough to make it right again.
//!
//! Code that comes and goes meanwhile leaves nothing here, so this follows live code, not history.

use std::collections::VecDeque;

use crate::code::CodeId;
use crate::memory::{self, Fallible};
use crate::sorted_map::SortedMap;

#[derive(Default)]
pub(super) struct Backlog {
    /// Dropped, and not yet marked in the file.
    pub(super) lost_events: u64,
    /// The records that end code. They go first, or they could cover code that has come since.
    pub(super) removals: VecDeque<(CodeId, Vec<u8>)>,
    /// By id, the code to announce as it is now, and whether the file has an earlier state of it.
    pub(super) codes: SortedMap<bool>,
}

impl Backlog {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.lost_events == 0 && self.removals.is_empty() && self.codes.is_empty()
    }

    pub(super) fn add_code(&mut self, id: CodeId, is_in_file: bool) -> Fallible {
        if self.codes.get(id.0).is_some() { Ok(()) } else { self.codes.insert(id.0, is_in_file) }
    }

    pub(super) fn add_removal(&mut self, id: CodeId, records: &[u8]) -> Fallible {
        if self.codes.remove(id.0) != Some(false) && !records.is_empty() {
            self.removals.try_reserve(1)?;
            self.removals.push_back((id, memory::copy(records)?));
        }
        Ok(())
    }
}
