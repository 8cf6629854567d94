//! Tells whether a jitdump's line addresses are too high, as V8's and LLVM's are.

use std::ops::Range;

/// What some runtimes add to each address, to make up for a fault of perf before 5.8.
pub(crate) const OLD_PERF_SHIFT_BYTES: u64 = 0x40;

/// Whether this writer shifts its addresses, going by the last table that showed it.
#[derive(Default)]
pub(crate) struct LineShift(Option<bool>);

impl LineShift {
    /// For a table whose addresses go from `first` to `last`.
    pub(crate) fn is_in(&mut self, (first, last): (u64, u64), code: &Range<u64>) -> bool {
        let [start, end] = [code.start, code.end].map(|at| at.saturating_add(OLD_PERF_SHIFT_BYTES));
        // A table can fit its code either way.
        let is_likely = last != code.end && self.0.unwrap_or(first == start);
        let is_shifted = first >= start && last <= end && (last > code.end || is_likely);
        if is_shifted || first < start {
            self.0 = Some(is_shifted);
        }
        is_shifted
    }
}
