//! The clock of samples, which a time namespace does not shift.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use super::timer::clock;

pub(crate) fn now_ns() -> u64 {
    static OWN_OFFSET_NS: LazyLock<i64> =
        LazyLock::new(|| namespace_offset_ns(Path::new("/proc/self")));
    clock::now_ns(libc::CLOCK_MONOTONIC).saturating_sub_signed(*OWN_OFFSET_NS)
}

/// How far ahead the monotonic clock is of the process with this folder under `/proc`.
pub(super) fn namespace_offset_ns(folder: &Path) -> i64 {
    let offsets = fs::read_to_string(folder.join("timens_offsets")).unwrap_or_default();
    let line = offsets.lines().find_map(|line| line.strip_prefix("monotonic")).unwrap_or_default();
    let parts = line.split_whitespace().zip([1_000_000_000, 1]);
    parts.map(|(number, unit_ns)| number.parse::<i64>().unwrap_or(0).saturating_mul(unit_ns)).sum()
}
