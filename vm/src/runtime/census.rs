//! Counts the threads and processes that a program has started.

use std::sync::Mutex;

use crate::lock::lock;

/// Each thread reserves a large stack.
const MAX_UNJOINED: usize = 64;

/// The tasks of the whole program.
#[derive(Default)]
pub(crate) struct Census(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    last_handle: i64,
    unjoined: usize,
    unjoined_threads: usize,
}

impl Census {
    pub(super) fn has_threads(&self) -> bool {
        lock(&self.0).unjoined_threads > 0
    }

    /// Gives the new task's handle.
    pub(super) fn admit(&self, is_thread: bool) -> Result<i64, String> {
        let mut counts = lock(&self.0);
        if counts.unjoined == MAX_UNJOINED {
            return Err(format!(
                "at most {MAX_UNJOINED} threads and processes can be unjoined; `join` one first"
            ));
        }
        counts.unjoined += 1;
        counts.unjoined_threads += usize::from(is_thread);
        counts.last_handle += 1;
        Ok(counts.last_handle)
    }

    pub(super) fn release(&self, is_thread: bool) {
        let mut counts = lock(&self.0);
        counts.unjoined -= 1;
        counts.unjoined_threads -= usize::from(is_thread);
    }
}
