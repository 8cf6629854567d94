//! Each consumer's score: the cells that it passed, of those judged.

use jitproof_consumers::Level;
use serde::Serialize;

use super::columns::{Column, groups};
use super::label::{Style, level_noun, variant_noun};
use super::matrix::Matrix;
use crate::{Cell, Verdict};

pub(super) const HEADING: &str = "Cells passed, of those judged";

/// Cells that are counted beside the scores, if there are any, and under which heading.
const COUNTED: [(&str, &[Style]); 3] = [
    ("UNEXPECTED", &[Style::Unexpected]),
    ("by chance", &[Style::Chance]),
    ("not run", &[Style::Skipped, Style::Unsupported]),
];

#[derive(Serialize)]
pub(super) struct Scores {
    /// One for each of a row's figures.
    pub(super) headings: Vec<String>,
    /// One for each column of the matrix.
    pub(super) rows: Vec<Score>,
}

#[derive(Serialize)]
pub(super) struct Score {
    pub(super) title: String,
    passed: usize,
    judged: usize,
    pub(super) figures: Vec<Figure>,
}

#[derive(Serialize)]
pub(super) struct Figure {
    /// Empty if there is nothing to count.
    pub(super) text: String,
    pub(super) style: Style,
}

impl Scores {
    pub(super) fn new(matrix: &Matrix) -> Self {
        let cells = || matrix.columns.iter().flat_map(|column| column.cells.iter().copied());
        let levels = groups(cells().filter(|cell| cell.verdict != Verdict::Unsupported), level);
        let mut levels: Vec<_> = levels.iter().map(|cells| cells[0]).collect();
        levels.sort_by_key(|cell| cell.question());
        let is_among = |styles: &[Style], cell: &Cell| styles.contains(&Style::of(cell));
        let counted = COUNTED.iter().filter(|(_, styles)| cells().any(|it| is_among(styles, it)));

        let mut headings = vec!["all".to_owned()];
        headings.extend(levels.iter().map(|cell| match cell.level {
            Level::Stack => variant_noun(cell),
            level => level_noun(level).into(),
        }));
        headings.extend(counted.clone().map(|&(heading, _)| heading.into()));

        let score = |column: &Column| {
            let cells = || column.cells.iter().copied();
            let mut figures = vec![Figure::of(&column.cells)];
            figures.extend(levels.iter().map(|head| {
                Figure::by_setup(&Vec::from_iter(cells().filter(|it| level(it) == level(head))))
            }));
            figures.extend(counted.clone().map(|(_, styles)| {
                let count = cells().filter(|cell| is_among(styles, cell)).count();
                let text = if count == 0 { String::new() } else { count.to_string() };
                Figure { text, style: styles[0] }
            }));
            let (passed, judged) = tally(&column.cells);
            Score { title: column.full_title(matrix.has_several_hosts), passed, judged, figures }
        };
        Self { headings, rows: matrix.columns.iter().map(score).collect() }
    }
}

impl Figure {
    fn of(cells: &[&Cell]) -> Self {
        let (passed, judged) = tally(cells);
        let worst = cells.iter().map(|cell| Style::of(cell)).min();
        let text = match worst {
            None => String::new(),
            Some(Style::Skipped) => "skipped".into(),
            Some(Style::Unsupported) => "n/a".into(),
            Some(_) => format!("{passed}/{judged}"),
        };
        Self { text, style: worst.unwrap_or(Style::Unsupported) }
    }

    /// For one level. A consumer that ran in several setups has a score for each.
    fn by_setup(cells: &[&Cell]) -> Self {
        let mut figure = Self::of(cells);
        let setups = groups(cells.iter().copied().filter(|cell| cell.ran()), |cell| &cell.variant);
        if setups.len() > 1 {
            let each = setups.iter().map(|it| format!("{} {}", it[0].variant, Self::of(it).text));
            figure.text = each.collect::<Vec<_>>().join(", ");
        }
        figure
    }
}

/// Each way to find a stack is scored as a level of its own.
fn level(cell: &Cell) -> (Level, &str) {
    (cell.level, if cell.level == Level::Stack { &cell.variant } else { "" })
}

/// (passed, judged). A cell that chance decides is judged, and never passed.
fn tally(cells: &[&Cell]) -> (usize, usize) {
    let passed = cells.iter().filter(|cell| cell.verdict == Verdict::Pass && !cell.by_chance);
    (passed.count(), cells.iter().filter(|cell| cell.ran()).count())
}
