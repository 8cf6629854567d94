//! What the agent writes as code, where a jitdump or a perf map has no record for it.

use std::ops::Range;

/// Neither format can say that code is gone, so code of this name is put over it.
pub(crate) const TOMBSTONE: &[u8] = b"[freed]";

/// The number in `[lost N events]`, which stands at address 0 and has one byte.
pub(crate) fn lost_events(range: &Range<u64>, name: &[u8]) -> Option<u64> {
    if *range != (0..1) {
        return None;
    }
    let digits = name.strip_prefix(b"[lost ")?.strip_suffix(b" events]")?;
    str::from_utf8(digits).ok()?.parse().ok()
}
