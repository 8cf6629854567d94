//! Line tables, each held against the load that consumers give it to: the next in the file.

use std::ops::Range;

use crate::formats::line_shift::{LineShift, OLD_PERF_SHIFT_BYTES};
use crate::formats::lint::findings::{Findings, Place};
use crate::formats::lint::names::Quoted;
use crate::formats::lint::rules;

#[derive(Default)]
pub(super) struct Lines {
    pending: Option<Table>,
    shift: LineShift,
}

struct Table {
    place: Place,
    code_address: u64,
    /// Its first address and its last, unless it is empty.
    span: Option<(u64, u64)>,
}

impl Lines {
    pub(super) fn hold(
        &mut self,
        place: Place,
        code_address: u64,
        span: Option<(u64, u64)>,
        findings: &mut Findings,
    ) {
        self.drop_pending(findings);
        self.pending = Some(Table { place, code_address, span });
    }

    pub(super) fn drop_pending(&mut self, findings: &mut Findings) {
        if let Some(Table { place, code_address, .. }) = self.pending.take() {
            findings.add(
                &rules::LINES_UNUSED,
                place,
                format_args!("no load follows the lines for {code_address:#x}"),
            );
        }
    }

    pub(super) fn check_against(
        &mut self,
        &Range { start, end }: &Range<u64>,
        name: &[u8],
        findings: &mut Findings,
    ) {
        let Some(Table { place, code_address, span }) = self.pending.take() else { return };
        let Some((first, last)) = span else { return };
        let name = Quoted(name);
        let mut add = |rule, message: std::fmt::Arguments<'_>| findings.add(rule, place, message);
        if code_address != start {
            return add(
                &rules::LINES_WRONG_LOAD,
                format_args!(
                    "the lines for {code_address:#x} go to the next load, which is {name} at \
                     {start:#x}"
                ),
            );
        }

        if self.shift.is_in((first, last), &(start..end)) {
            return add(
                &rules::LINES_SHIFTED,
                format_args!(
                    "the line addresses of {name} are shifted by {OLD_PERF_SHIFT_BYTES:#x}, as \
                     only perf before 5.8 needs"
                ),
            );
        }

        if last > end || last < start {
            return add(
                &rules::LINES_OUTSIDE,
                format_args!("{name} is at {start:#x}..{end:#x}, but has a line at {last:#x}"),
            );
        }
        if first < start {
            add(
                &rules::LINES_EARLY,
                format_args!("the lines of {name} start {} bytes before it", start - first),
            );
        }
        if last < end {
            add(
                &rules::LINES_NO_END,
                format_args!(
                    "perf ends the lines of {name} at the last entry, so its last {} bytes have \
                     none",
                    end - last
                ),
            );
        }
    }
}
