//! The words around the matrix, whatever the format.

use std::collections::HashSet;
use std::hash::Hash;

use jitproof_consumers::Level;
use jitproof_consumers::text::grouped;

use super::columns::{Columns, Key, groups, key};
use super::label::{Style, level_title};
use super::results::{Report, Status};
use super::runtimes;
use crate::{Aspect, Cell, Method, Verdict};

pub(super) const UNEXPECTED: &str = "Unexpected";

/// Cells of one standing, explained.
pub(super) struct Section {
    pub(super) heading: &'static str,
    /// (what it is about, the explanation)
    pub(super) items: Vec<(String, String)>,
}

/// Ends with what matters most, since a terminal shows the end.
pub(super) fn sections(report: &Report) -> Vec<Section> {
    let columns = Columns::new(&report.cells);
    let is_misnamed = |cell: &&Cell| {
        (cell.level, cell.verdict, cell.expected) == (Level::Function, Verdict::Fail, Verdict::Pass)
    };
    let misnamed = report.cells.iter().filter(is_misnamed);
    let misnamed: HashSet<_> = misnamed.map(|cell| (key(cell), &*cell.scenario)).collect();
    let explained = |wanted: fn(&Cell) -> bool| {
        let cells = report.cells.iter().filter(move |cell| wanted(cell));
        let causes = groups(cells, |cell| cause(cell, &misnamed));
        causes.into_iter().map(|cells| explain(&columns, &cells))
    };
    let rows = |cells: &[&Cell]| groups(cells.iter().copied(), |cell| &cell.scenario).len();
    let all_rows = rows(&Vec::from_iter(&report.cells));
    let not_run = groups(report.cells.iter().filter(|cell| !cell.ran()), |cell| &cell.reason);
    let not_run = not_run.iter().map(|cells| {
        let is_exception = 2 * rows(cells) < all_rows;
        let subject = if is_exception { subject(&columns, cells) } else { columns.titles(cells) };
        (subject, cells[0].reason.clone())
    });
    let models = report.cells.iter().filter(|cell| cell.ran() && !cell.assumes.is_empty());
    let models = groups(models, |cell| &cell.assumes);
    let models = models.iter().map(|cells| (columns.titles(cells), cells[0].assumes.clone()));
    let sections: [(_, Vec<_>, &[_]); _] = [
        ("Not run", not_run.collect(), &[Style::Skipped, Style::Unsupported]),
        ("What the models assume", models.collect(), &[]),
        ("Passed, with a warning", Vec::new(), &[Style::Pass]),
        ("Decided by chance", explained(|cell| cell.by_chance).collect(), &[Style::Chance]),
        ("Expected failures", explained(is_expected_failure).collect(), &[Style::Known]),
        (
            "Failures of unlisted versions",
            explained(|cell| cell.excused).collect(),
            &[Style::Unlisted],
        ),
        (UNEXPECTED, explained(Cell::is_unexpected).collect(), &[Style::Unexpected]),
    ];
    let sections = sections.map(|(heading, items, styles)| Section {
        heading,
        items: [items, runtimes::explained(report, styles)].concat(),
    });
    sections.into_iter().filter(|it| !it.items.is_empty()).collect()
}

/// What goes at the top, since the exit status does not tell of it: (a column of an unlisted
/// version, what it fails).
pub(super) fn unlisted_failures(report: &Report) -> Vec<(String, String)> {
    let Columns { all, has_several_hosts } = Columns::new(report.scenario_cells());
    let notices = all.iter().filter_map(|column| {
        let failed = || column.cells.iter().copied().filter(|cell| cell.excused);
        let scenarios = groups(failed(), |cell| &cell.scenario);
        let scenarios: Vec<_> = scenarios.iter().map(|cells| &*cells[0].scenario).collect();
        let text = format!(
            "fails {} of {} judged, on {}. This version is not listed in the expectations, so \
             these failures leave the exit status at 0.",
            failed().count(),
            column.cells.iter().filter(|cell| cell.ran()).count(),
            scenarios.join(", "),
        );
        (!scenarios.is_empty()).then(|| (column.full_title(has_several_hosts), text))
    });
    notices.collect()
}

/// Why the exit status is not 0, if it is not.
pub(super) fn alarm(report: &Report) -> Option<String> {
    let unexpected = report.unexpected() as u64;
    match (report.status(), unexpected) {
        (Status::AsExpected, _) => None,
        (Status::Finding, 0) => Some("The witness disagreed with the ledger".into()),
        (Status::Finding, 1) => Some("1 cell is UNEXPECTED".into()),
        (Status::Finding, _) => Some(format!("{} cells are UNEXPECTED", grouped(unexpected))),
        (Status::CannotRun(why), _) => Some(why),
    }
}

/// Cells with the same cause are explained together. `misnamed` are the columns and scenarios that
/// fail unexpectedly on names: code with a wrong name has wrong lines and stacks too.
fn cause<'a>(cell: &'a Cell, misnamed: &HashSet<(Key, &str)>) -> impl Eq + Hash + use<'a> {
    let is_misnamed = misnamed.contains(&(key(cell), &cell.scenario));
    let own = match cell.verdict {
        _ if cell.verdict == cell.expected => String::new(),
        Verdict::Fail if let Some(fault) = cell.argument("--fault") => fault.to_owned(),
        Verdict::Fail if is_misnamed => cell.scenario.clone(),
        Verdict::Fail => cell.name(),
        _ => cell.finding(),
    };
    // What goes wrong with a scenario or the VM is the same for every consumer.
    let column = matches!(cell.verdict, Verdict::Pass | Verdict::Fail).then_some(key(cell));
    (column, (!cell.by_chance).then_some(cell.verdict), &cell.expected_reason, own)
}

/// Names them all, and explains the first.
fn explain(columns: &Columns, cells: &[&Cell]) -> (String, String) {
    let first = cells[0];
    let which = match first.verdict {
        Verdict::Pass | Verdict::Fail if cells.len() > 1 => {
            format!("at the {} level of {}, ", level_title(first), first.scenario)
        }
        _ => String::new(),
    };
    (subject(columns, cells), which + &first.explanation())
}

fn subject(columns: &Columns, cells: &[&Cell]) -> String {
    let consumers = columns.titles(cells);
    let list = |groups: Vec<Vec<&Cell>>, title: fn(&Cell) -> String| {
        groups.iter().map(|group| title(group[0])).collect::<Vec<_>>().join(", ")
    };
    let cells = || cells.iter().copied();
    let scenarios = list(groups(cells(), |cell| &cell.scenario), |cell| cell.scenario.clone());
    let levels = list(groups(cells(), |cell| (cell.level, &cell.variant)), level_title);
    format!("{consumers} on {scenarios} ({levels})")
}

pub(super) fn is_expected_failure(cell: &Cell) -> bool {
    cell.ran() && !cell.by_chance && cell.verdict != Verdict::Pass && cell.verdict == cell.expected
}

impl Cell {
    /// What happened and how it stands with what was expected, in sentences. What a model assumes
    /// is left out.
    pub fn explanation(&self) -> String {
        let Self { verdict, expected, expected_reason, .. } = self;
        let what = match verdict {
            _ if !self.ran() => return self.reason.clone(),
            Verdict::Pass => match self.counts {
                Some(counts) => format!("passed on {} {}.", grouped(counts.samples), self.unit()),
                None => "passed on each function's share of the time.".into(),
            },
            Verdict::Fail => format!("{}.", self.finding()),
            _ => format!("{verdict}: {}.", self.finding()),
        };
        if self.excused {
            let version = self.version.as_deref().unwrap_or_default();
            format!("{what} Version {version} is not listed in the expectations.")
        } else if self.by_chance {
            let subject = if *verdict == Verdict::Pass { " it" } else { "," };
            format!("chance decides the verdict. {expected_reason} This time{subject} {what}")
        } else if *expected == Verdict::Pass {
            what
        } else if verdict == expected {
            format!("{what} {expected_reason}")
        } else {
            format!("{what} The expectations say `{expected}`, for this reason: {expected_reason}")
        }
    }

    /// What its counts count.
    pub(super) fn unit(&self) -> &'static str {
        if self.method == Method::Probes { "stops" } else { "samples" }
    }

    /// The reason, with no assumption and no full stop.
    fn finding(&self) -> String {
        let assumes = self.assumes.trim_end_matches('.');
        let parts = self.reason.split_once(assumes).filter(|_| !assumes.is_empty());
        let (before, after) = parts.unwrap_or((&self.reason, ""));
        before.trim_end_matches(['.', ' ']).to_owned() + after.trim_end_matches('.')
    }
}

/// The notes, and then the [`totals`].
pub(super) fn closing_lines(report: &Report) -> Vec<String> {
    report.notes.iter().map(|note| format!("Note: {note}")).chain(totals(report)).collect()
}

/// The witness's audit and the counts of cells, a sentence each.
pub(super) fn totals(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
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

    let styles = Vec::from_iter(
        report.cells.iter().map(Style::of).chain(report.runtimes.iter().map(Aspect::style)),
    );
    let totals = [
        (Style::Pass, "passed"),
        (Style::Known, "failed as expected"),
        (Style::Unlisted, "failed in an unlisted version"),
        (Style::Chance, "by chance"),
        (Style::Unsupported, "unsupported"),
        (Style::Skipped, "skipped"),
    ];
    let totals =
        totals.map(|(style, what)| (styles.iter().filter(|&&it| it == style).count(), what));
    let totals = totals.iter().filter(|(count, _)| *count > 0);
    let totals: String = totals.map(|(count, what)| format!("{count} {what}, ")).collect();
    lines.push(format!("Cells: {totals}{} unexpected.", report.unexpected()));
    lines
}
