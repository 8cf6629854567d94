//! The cells laid out with scenarios down and consumers across.

use crate::{Cell, Level, Verdict};

pub(super) struct Matrix<'a> {
    /// The first cell of each consumer, for its name and version.
    pub(super) columns: Vec<&'a Cell>,
    pub(super) rows: Vec<(String, Vec<Option<&'a Cell>>)>,
}

impl<'a> Matrix<'a> {
    pub(super) fn new(cells: &'a [Cell]) -> Self {
        let mut columns: Vec<&Cell> = Vec::new();
        let mut titles = Vec::new();
        for cell in cells {
            if !columns.iter().any(|column| column.consumer == cell.consumer) {
                columns.push(cell);
            }
            if !titles.contains(&row_title(cell)) {
                titles.push(row_title(cell));
            }
        }
        let rows = titles.into_iter().map(|title| {
            let row: Vec<_> = cells.iter().filter(|cell| row_title(cell) == title).collect();
            let at = |column: &&Cell| row.iter().copied().find(|c| c.consumer == column.consumer);
            let row = columns.iter().map(at).collect();
            (title, row)
        });
        Self { rows: rows.collect(), columns }
    }
}

/// The scenario, with the level and the variant unless they are the plain ones.
pub(super) fn row_title(cell: &Cell) -> String {
    let level = (cell.level != Level::Function).then(|| cell.level.to_string());
    let variant = (!cell.variant.is_empty()).then(|| cell.variant.clone());
    [cell.scenario.clone()].into_iter().chain(level).chain(variant).collect::<Vec<_>>().join(" ")
}

impl Cell {
    /// The verdict as the matrix shows it: `pass`, `fail 25% (expected)`, or in capitals and
    /// marked if it is unexpected, as in `! FAIL 25%`. The share is of samples that were right.
    pub fn label(&self) -> String {
        let mut label = self.verdict.to_string();
        if self.verdict == Verdict::Fail {
            // Rounded down, so that a failure never reads 100%.
            label += &format!(" {}%", self.counts.right * 100 / self.counts.samples.max(1));
        }
        if self.is_unexpected() {
            format!("! {}", label.to_uppercase())
        } else if self.excused {
            label + " (excused)"
        } else if self.ran() && self.verdict != Verdict::Pass {
            label + " (expected)"
        } else {
            label
        }
    }
}
