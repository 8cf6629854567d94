//! The cells laid out with consumers across: a row for each scenario, then one for each level.

use crate::question::Question;
use crate::{Cell, Verdict};

pub(super) struct Matrix<'a> {
    /// The first cell of each consumer, for its name and version.
    pub(super) columns: Vec<&'a Cell>,
    pub(super) scenarios: Vec<Row<'a>>,
    /// Empty if there is only one level.
    pub(super) levels: Vec<Row<'a>>,
}

pub(super) struct Row<'a> {
    pub(super) title: String,
    pub(super) entries: Vec<Option<Entry<'a>>>,
}

/// Several cells in a few words.
pub(super) struct Entry<'a> {
    pub(super) label: String,
    /// The one that matters most.
    pub(super) worst: &'a Cell,
}

impl<'a> Matrix<'a> {
    pub(super) fn new(cells: &'a [Cell]) -> Self {
        let by_consumer = groups(cells, |cell| &cell.consumer);
        let columns: Vec<_> = by_consumer.iter().map(|cells| cells[0]).collect();
        let row = |title, cells: Vec<&'a Cell>, entry: fn(&[&'a Cell]) -> Option<Entry<'a>>| {
            let of = |column: &&Cell| {
                let cells = cells.iter().copied().filter(|cell| cell.consumer == column.consumer);
                entry(&cells.collect::<Vec<_>>())
            };
            Row { title, entries: columns.iter().map(of).collect() }
        };
        let by_scenario = groups(cells, |cell| &cell.scenario).into_iter();
        let scenarios = by_scenario.map(|cells| row(cells[0].scenario.clone(), cells, summary));

        let mut by_level = groups(cells, |cell| (cell.level, &cell.variant));
        by_level.sort_by_key(|cells| Question::ALL.into_iter().find(|&q| cells[0].answers(q)));
        if by_level.len() == 1 {
            by_level.clear();
        }
        let levels = by_level.into_iter().map(|cells| row(level_title(cells[0]), cells, tally));
        Self { scenarios: scenarios.collect(), levels: levels.collect(), columns }
    }
}

/// The cells that share each key, in the order in which the keys first appear.
pub(super) fn groups<'a, K: PartialEq>(
    cells: impl IntoIterator<Item = &'a Cell>,
    key: impl Fn(&'a Cell) -> K,
) -> Vec<Vec<&'a Cell>> {
    let mut groups: Vec<Vec<&Cell>> = Vec::new();
    for cell in cells {
        match groups.iter_mut().find(|group| key(group[0]) == key(cell)) {
            Some(group) => group.push(cell),
            None => groups.push(vec![cell]),
        }
    }
    groups
}

/// Such as `line` or `stack dwarf`.
pub(super) fn level_title(cell: &Cell) -> String {
    format!("{} {}", cell.level, cell.variant).trim_end().to_owned()
}

/// Lower is more in need of the reader's eye.
fn rank(cell: &Cell) -> u8 {
    match cell.verdict {
        _ if cell.is_unexpected() => 0,
        Verdict::Skipped => 4,
        Verdict::Unsupported => 5,
        _ if cell.excused => 1,
        Verdict::Pass => 3,
        _ => 2,
    }
}

/// One consumer's levels on one scenario. It names the levels that it is about, unless that is all
/// that were judged.
fn summary<'a>(cells: &[&'a Cell]) -> Option<Entry<'a>> {
    let worst = cells.iter().copied().min_by_key(|cell| rank(cell))?;
    let is_alike = |cell: &&&Cell| (rank(cell), cell.verdict) == (rank(worst), worst.verdict);
    let short_name = |cell: &&Cell| {
        if cell.variant.is_empty() { cell.level.to_string() } else { cell.variant.clone() }
    };
    let levels: Vec<_> = cells.iter().filter(is_alike).map(short_name).collect();
    let is_all = !worst.ran() || levels.len() == cells.iter().filter(|cell| cell.ran()).count();
    Some(Entry { label: worst.label_for(if is_all { &[] } else { &levels }), worst })
}

/// One consumer's scenarios at one level.
fn tally<'a>(cells: &[&'a Cell]) -> Option<Entry<'a>> {
    let worst = cells.iter().copied().min_by_key(|cell| rank(cell))?;
    let passed = cells.iter().filter(|cell| cell.verdict == Verdict::Pass).count();
    let label = if worst.ran() { format!("{passed}/{}", cells.len()) } else { worst.label() };
    Some(Entry { label, worst })
}

impl Cell {
    /// The verdict as the matrix shows it: `pass`, `fail 25% (expected)`, or in capitals and
    /// marked if it is unexpected, as in `! FAIL 25%`. The share is of samples that were right.
    pub fn label(&self) -> String {
        self.label_for(&[])
    }

    /// `levels` have this cell's verdict, and the first of them is its own.
    fn label_for(&self, levels: &[String]) -> String {
        let mut label = self.verdict.to_string();
        if self.is_unexpected() {
            label = format!("! {}", label.to_uppercase());
        }
        if !levels.is_empty() {
            label += &format!(" {}", levels.join(", "));
        }
        if let Some(counts) = self.counts
            && self.verdict == Verdict::Fail
            && levels.len() < 2
        {
            // Rounded down, so that a failure never reads 100%.
            label += &format!(" {}%", counts.right * 100 / counts.samples.max(1));
        }
        if self.excused {
            label + " (excused)"
        } else if self.ran() && self.verdict != Verdict::Pass && !self.is_unexpected() {
            label + " (expected)"
        } else {
            label
        }
    }
}
