//! Turns events into each file's bytes. Nothing here does I/O, or allocates beyond its buffer.

mod jitdump;
mod journal;
mod perf_map;
mod text;

use crate::registry::LiveCode;
use crate::{Backend, Builder, CodeRange};

/// When an event was announced, and by whom.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub(crate) time_ns: u64,
    pub(crate) pid: u32,
    pub(crate) tid: u32,
}

/// A file format. Each method appends whole records to `out`, or nothing.
pub(crate) trait Format: Sync {
    fn header(&self, _out: &mut Vec<u8>, _at: Stamp, _parent_pid: Option<u32>) {}

    fn load(&self, out: &mut Vec<u8>, at: Stamp, code: &LiveCode);

    /// The first half of a move: `code` still has its old ranges.
    fn depart(&self, out: &mut Vec<u8>, at: Stamp, code: &LiveCode, to: &[CodeRange<'_>]);

    /// The second half, once every simultaneous move has departed: `code` has its new ranges.
    fn arrive(&self, _out: &mut Vec<u8>, _at: Stamp, _code: &LiveCode) {}

    fn update(&self, _out: &mut Vec<u8>, _at: Stamp, _code: &LiveCode) {}

    fn free(&self, _out: &mut Vec<u8>, _at: Stamp, _code: &LiveCode) {}

    /// Notes that events are missing before this point.
    fn lost(&self, _out: &mut Vec<u8>, _at: Stamp, _events: u64) {}

    /// Whether profilers find the file by seeing it mapped as executable.
    fn needs_marker(&self) -> bool {
        false
    }

    fn unwind_gap_bytes(&self, _rule_count: usize) -> u32 {
        0
    }
}

pub(crate) fn select(backend: Backend, options: &Builder) -> &'static dyn Format {
    match backend {
        Backend::PerfMap => &perf_map::PerfMap,
        Backend::Jitdump if options.jitdump_move_records => {
            &jitdump::Jitdump { move_records: true }
        }
        Backend::Jitdump => &jitdump::Jitdump { move_records: false },
        Backend::Journal => &journal::Journal,
    }
}

/// Fills in a field that was left blank until what follows it had been written.
fn patch<const N: usize>(out: &mut [u8], position: usize, value: [u8; N]) {
    out[position..position + N].copy_from_slice(&value);
}
