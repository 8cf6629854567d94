//! The cells laid out with consumers across: a row for each scenario, then one for each level.

use super::columns::{Column, Columns, groups, key};
use crate::{Cell, Verdict};

/// A longer name of a level or variant is cut to four characters in an entry.
const MAX_LEVEL_CHARS: usize = 6;

pub(super) struct Matrix<'a> {
    /// Those that were skipped throughout are left out, since the words below list them.
    pub(super) columns: Vec<Column<'a>>,
    pub(super) has_several_hosts: bool,
    pub(super) scenarios: Vec<Row<'a>>,
    /// Empty if there is only one level.
    pub(super) levels: Vec<Row<'a>>,
}

pub(super) struct Row<'a> {
    pub(super) title: String,
    pub(super) entries: Vec<Option<Entry<'a>>>,
}

/// Several cells in a few characters.
pub(super) struct Entry<'a> {
    pub(super) label: String,
    pub(super) cells: Vec<&'a Cell>,
    /// The one that matters most.
    pub(super) worst: &'a Cell,
    pub(super) style: Style,
}

/// The kinds of entry. Their labels differ too, so none depends on its colour.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Style {
    Pass,
    PassWithSkips,
    Known,
    KnownInPart,
    Excused,
    Unexpected,
    Skipped,
    Unsupported,
}

impl<'a> Matrix<'a> {
    pub(super) fn new(cells: &'a [Cell]) -> Self {
        let Columns { all: mut columns, has_several_hosts } = Columns::new(cells);
        columns.retain(|column| !column.is_skipped());
        let row = |title, cells: Vec<&'a Cell>, entry: fn(Vec<&'a Cell>) -> Option<Entry<'a>>| {
            let of = |column: &Column| {
                entry(cells.iter().copied().filter(|it| key(it) == key(column.head())).collect())
            };
            let entries: Vec<_> = columns.iter().map(of).collect();
            entries.iter().any(Option::is_some).then_some(Row { title, entries })
        };
        let scenarios = groups(cells, |cell| &cell.scenario).into_iter();
        let scenarios = scenarios.filter_map(|it| row(it[0].scenario.clone(), it, summary));

        let mut levels = groups(cells, |cell| (cell.level, &cell.variant));
        levels.sort_by_key(|cells| (cells[0].question(), &cells[0].variant));
        let mut levels: Vec<_> =
            levels.into_iter().filter_map(|it| row(level_title(it[0]), it, tally)).collect();
        if levels.len() == 1 {
            levels.clear();
        }
        Self { scenarios: scenarios.collect(), levels, columns, has_several_hosts }
    }

    /// The kinds of entry that appear, unless all are plain passes.
    pub(super) fn legend(&self) -> Vec<Style> {
        let entries = self.scenarios.iter().flat_map(|row| row.entries.iter().flatten());
        let tallies = self.levels.iter().flat_map(|row| row.entries.iter().flatten());
        let entries = entries.chain(tallies.filter(|tally| !tally.worst.ran()));
        let mut styles: Vec<_> = entries.map(|entry| entry.style).collect();
        styles.sort();
        styles.dedup();
        if styles == [Style::Pass] { Vec::new() } else { styles }
    }
}

impl Style {
    pub(super) fn of(cell: &Cell) -> Self {
        match cell.verdict {
            _ if cell.is_unexpected() => Self::Unexpected,
            Verdict::Skipped => Self::Skipped,
            Verdict::Unsupported => Self::Unsupported,
            _ if cell.excused => Self::Excused,
            Verdict::Pass => Self::Pass,
            _ => Self::Known,
        }
    }

    /// A typical label, and what it means.
    pub(super) fn legend(self) -> (&'static str, &'static str) {
        match self {
            Self::Pass => ("pass", "right at every level judged"),
            Self::PassWithSkips => ("pass*", "right where judged, but a level was skipped"),
            Self::Known => ("fail 25%", "expected, at every level; at the first, 25% were right"),
            Self::KnownInPart => ("fail line", "expected, at that level only; line+ is at more"),
            Self::Excused => ("? fail", "excused: this version has no expectations"),
            Self::Unexpected => ("! CAPS", "unexpected, be it a failure or a pass"),
            Self::Skipped => ("skipped", "could not run"),
            Self::Unsupported => ("n/a", "unsupported, for the reason under \"Not run\""),
        }
    }
}

/// Such as `line` or `stack dwarf`.
pub(super) fn level_title(cell: &Cell) -> String {
    format!("{} {}", cell.level, cell.variant).trim_end().to_owned()
}

/// Such as `line` or `dwarf`.
fn short_level(cell: &Cell) -> String {
    let name = if cell.variant.is_empty() { cell.level.name() } else { &cell.variant };
    let length = if name.chars().count() > MAX_LEVEL_CHARS { 4 } else { MAX_LEVEL_CHARS };
    name.chars().take(length).collect()
}

/// The first of those that most need the reader's eye.
fn worst<'a>(cells: &[&'a Cell]) -> Option<&'a Cell> {
    use Style::{Excused, Known, Pass, Skipped, Unexpected, Unsupported};

    let order = [Unexpected, Excused, Known, Pass, Skipped, Unsupported];
    cells.iter().copied().min_by_key(|cell| order.iter().position(|&it| it == Style::of(cell)))
}

/// One column's levels on one scenario.
fn summary(cells: Vec<&Cell>) -> Option<Entry<'_>> {
    let worst = worst(&cells)?;
    let standing = |cell: &Cell| (Style::of(cell), cell.verdict);
    let alike = cells.iter().filter(|cell| standing(cell) == standing(worst)).count();
    let is_in_part = worst.ran() && alike < cells.iter().filter(|cell| cell.ran()).count();
    let has_skips = cells.iter().any(|cell| cell.verdict == Verdict::Skipped);
    let style = match Style::of(worst) {
        Style::Pass if has_skips => Style::PassWithSkips,
        Style::Known if is_in_part => Style::KnownInPart,
        style => style,
    };
    let word = match style {
        Style::Excused => format!("? {}", worst.verdict),
        Style::PassWithSkips | Style::Unsupported => style.legend().0.into(),
        _ => worst.word(),
    };
    let label = match worst.percent_if_failed() {
        _ if is_in_part => {
            format!("{word} {}{}", short_level(worst), if alike > 1 { "+" } else { "" })
        }
        Some(percent) => format!("{word} {percent}%"),
        None => word,
    };
    Some(Entry { label, cells, worst, style })
}

/// One column's scenarios at one level.
fn tally(cells: Vec<&Cell>) -> Option<Entry<'_>> {
    let worst = worst(&cells)?;
    let style = Style::of(worst);
    let passed = cells.iter().filter(|cell| cell.verdict == Verdict::Pass).count();
    let label = match cells.iter().filter(|cell| cell.ran()).count() {
        0 => style.legend().0.into(),
        judged => format!("{passed}/{judged}"),
    };
    Some(Entry { label, cells, worst, style })
}

impl Cell {
    /// The verdict in a few words: `pass`, `fail 25% (expected)`, or in capitals and marked if it
    /// is unexpected, as in `! FAIL 25%`. The share is of samples that were right.
    pub fn label(&self) -> String {
        let mut label = self.word();
        label.extend(self.percent_if_failed().map(|percent| format!(" {percent}%")));
        match Style::of(self) {
            Style::Excused => label + " (excused)",
            Style::Known => label + " (expected)",
            _ => label,
        }
    }

    fn word(&self) -> String {
        let word = self.verdict.to_string();
        if self.is_unexpected() { format!("! {}", word.to_uppercase()) } else { word }
    }

    /// Rounded down, so that a failure never reads 100%.
    fn percent_if_failed(&self) -> Option<u128> {
        let counts = self.counts.filter(|_| self.verdict == Verdict::Fail)?;
        (u128::from(counts.right) * 100).checked_div(counts.samples.into())
    }
}
