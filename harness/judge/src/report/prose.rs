//! The words under the matrix, whatever the format.

use super::matrix::{groups, level_title};
use crate::text::grouped;
use crate::{Cell, Level, Report, Verdict};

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
        groups(cells, |cell| cause(report, cell)).into_iter().map(|cells| explain(&cells))
    };
    let not_run = report.cells.iter().filter(|cell| !cell.ran());
    let not_run = groups(not_run, |cell| (&cell.consumer, &cell.reason)).into_iter();
    let not_run: Vec<_> =
        not_run.map(|cells| (cells[0].consumer.clone(), cells[0].reason.clone())).collect();
    let sections = [
        ("Not run", not_run),
        ("Expected failures", explained(is_expected_failure).collect()),
        ("Excused failures", explained(|cell| cell.excused).collect()),
        ("Unexpected", explained(Cell::is_unexpected).collect()),
    ];
    let present = sections.into_iter().filter(|(_, items)| !items.is_empty());
    present.map(|(heading, items)| Section { heading, items }).collect()
}

/// Cells with the same cause are explained together.
fn cause<'a>(report: &Report, cell: &'a Cell) -> impl PartialEq + use<'a> {
    // Code with a wrong name has wrong lines and stacks too.
    let is_misnamed = report.cells.iter().any(|other| {
        (&other.scenario, &other.consumer) == (&cell.scenario, &cell.consumer)
            && (other.level, other.verdict) == (Level::Function, Verdict::Fail)
            && other.expected == Verdict::Pass
    });
    let own = match cell.verdict {
        _ if cell.verdict == cell.expected => String::new(),
        Verdict::Fail if report.fault_planted => String::new(),
        Verdict::Fail if is_misnamed => cell.scenario.clone(),
        Verdict::Fail => cell.name(),
        _ => cell.reason.clone(),
    };
    // What goes wrong with a scenario or the VM is the same for every consumer.
    let consumer = matches!(cell.verdict, Verdict::Pass | Verdict::Fail).then_some(&cell.consumer);
    (consumer, cell.verdict, &cell.expected_reason, own)
}

/// Names them all, and explains the first.
fn explain(cells: &[&Cell]) -> (String, String) {
    let first = cells[0];
    let list = |groups: Vec<Vec<&Cell>>, title: fn(&Cell) -> String| {
        groups.iter().map(|group| title(group[0])).collect::<Vec<_>>().join(", ")
    };
    let cells = || cells.iter().copied();
    let scenarios = list(groups(cells(), |cell| &cell.scenario), |cell| cell.scenario.clone());
    let levels = list(groups(cells(), |cell| (cell.level, &cell.variant)), level_title);
    let consumers = list(groups(cells(), |cell| &cell.consumer), |cell| cell.consumer.clone());
    let subject = format!("{consumers} on {scenarios} ({levels})");
    let which = match first.verdict {
        Verdict::Pass | Verdict::Fail if cells().len() > 1 => {
            format!("at the {} level of {}, ", level_title(first), first.scenario)
        }
        _ => String::new(),
    };
    (subject, which + &first.explanation())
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
            Verdict::Pass => match self.counts {
                Some(counts) => format!("passed on {} samples.", grouped(counts.samples)),
                None => "passed.".into(),
            },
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
    any_failed.then_some(
        "A failure that names no level is at every level judged. A percentage is the share of \
         samples that were right, at the first level that failed.",
    )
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
        (count(|cell| cell.verdict == Verdict::Unsupported), "unsupported"),
        (count(|cell| cell.verdict == Verdict::Skipped), "skipped"),
    ];
    let totals = totals.iter().filter(|(count, _)| *count > 0);
    let totals: String = totals.map(|(count, what)| format!("{count} {what}, ")).collect();
    lines.push(format!("Cells: {totals}{} unexpected.", count(Cell::is_unexpected)));
    lines
}
