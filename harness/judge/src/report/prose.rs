//! The words under the matrix, whatever the format.

use super::matrix::row_title;
use crate::text::grouped;
use crate::{Cell, Report, Verdict};

/// Cells of one standing, explained.
pub(super) struct Section {
    pub(super) heading: &'static str,
    /// (what it is about, the explanation)
    pub(super) items: Vec<(String, String)>,
}

/// Ends with what matters most, since a terminal shows the end.
pub(super) fn sections(report: &Report) -> Vec<Section> {
    let explained = |wanted: fn(&Cell) -> bool| {
        let cells = report.cells.iter().filter(move |cell| wanted(cell));
        cells.map(|cell| (format!("{} on {}", cell.consumer, row_title(cell)), cell.explanation()))
    };
    // A consumer that cannot run is one item, however many cells it has.
    let mut not_run = Vec::new();
    for cell in report.cells.iter().filter(|cell| !cell.ran()) {
        let item = (cell.consumer.clone(), cell.reason.clone());
        if !not_run.contains(&item) {
            not_run.push(item);
        }
    }
    let sections = [
        ("Not run", not_run),
        ("Expected failures", explained(is_expected_failure).collect()),
        ("Excused failures", explained(|cell| cell.excused).collect()),
        ("Unexpected", explained(Cell::is_unexpected).collect()),
    ];
    let present = sections.into_iter().filter(|(_, items)| !items.is_empty());
    present.map(|(heading, items)| Section { heading, items }).collect()
}

pub(super) fn is_expected_failure(cell: &Cell) -> bool {
    cell.ran() && cell.verdict != Verdict::Pass && cell.verdict == cell.expected
}

impl Cell {
    /// What happened and how it stands with what was expected, in sentences.
    pub fn explanation(&self) -> String {
        let Self { verdict, expected, expected_reason, reason, .. } = self;
        let what = match verdict {
            _ if !self.ran() => return reason.clone(),
            Verdict::Pass => format!("passed on {} samples.", grouped(self.counts.samples)),
            Verdict::Fail => format!("{reason}."),
            _ => format!("{verdict}: {}.", reason.trim_end_matches('.')),
        };
        if self.excused {
            let version = self.version.as_deref().unwrap_or_default();
            format!("{what} There are no expectations for version {version}.")
        } else if *expected == Verdict::Pass {
            what
        } else if verdict == expected {
            format!("{what} {expected_reason}")
        } else {
            format!("{what} The expectations say `{expected}`, for this reason: {expected_reason}")
        }
    }
}

pub(super) fn legend(report: &Report) -> Option<&'static str> {
    let any_failed = report.cells.iter().any(|cell| cell.verdict == Verdict::Fail);
    any_failed.then_some("A percentage is the share of samples that got the right name.")
}

/// The notes, the witness's audit and the totals, a sentence each.
pub(super) fn closing_lines(report: &Report) -> Vec<String> {
    let mut lines: Vec<_> = report.notes.iter().map(|note| format!("Note: {note}")).collect();
    let oracle = report.oracle;
    if oracle != Default::default() {
        lines.push(format!(
            "The witness audited {} samples ({} more were exempt) and disagreed with the ledger \
             on {}.",
            grouped(oracle.witnessed),
            grouped(oracle.exempt),
            if oracle.disagreed == 0 { "none".into() } else { grouped(oracle.disagreed) },
        ));
    }

    let count = |wanted: fn(&Cell) -> bool| report.cells.iter().filter(|c| wanted(c)).count();
    let totals = [
        (count(|cell| cell.verdict == Verdict::Pass && !cell.is_unexpected()), "passed"),
        (count(is_expected_failure), "failed as expected"),
        (count(|cell| cell.excused), "excused"),
        (count(|cell| !cell.ran()), "not run"),
    ];
    let totals = totals.iter().filter(|(count, _)| *count > 0);
    let totals: String = totals.map(|(count, what)| format!("{count} {what}, ")).collect();
    lines.push(format!("Cells: {totals}{} unexpected.", count(Cell::is_unexpected)));
    lines
}
