//! What a record says besides its event.

use std::ops::Range;

/// When an event was announced, and by whom.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stamp {
    pub(crate) time_ns: u64,
    pub(crate) pid: u32,
    pub(crate) tid: u32,
}

pub(crate) struct Context<'a> {
    pub(crate) at: &'a Stamp,
    /// Whether any agent has live code in some addresses.
    pub(crate) is_occupied: &'a dyn Fn(&Range<u64>) -> bool,
}
