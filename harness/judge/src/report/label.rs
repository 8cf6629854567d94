//! A verdict in a few words that need no legend.

use jitproof_consumers::Level;
use serde::Serialize;

use crate::{Cell, Verdict};

/// How a cell stands. Those that most need the reader's eye come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Style {
    Unexpected,
    /// A failure of a version that the expectations do not list.
    Unlisted,
    Known,
    Chance,
    Pass,
    Skipped,
    Unsupported,
}

impl Style {
    pub(super) fn of(cell: &Cell) -> Self {
        Self::of_standing(cell.verdict, cell.is_unexpected(), cell.excused, cell.by_chance)
    }

    pub(super) fn of_standing(
        verdict: Verdict,
        is_unexpected: bool,
        excused: bool,
        by_chance: bool,
    ) -> Self {
        match verdict {
            _ if is_unexpected => Self::Unexpected,
            Verdict::Skipped => Self::Skipped,
            Verdict::Unsupported => Self::Unsupported,
            _ if excused => Self::Unlisted,
            _ if by_chance => Self::Chance,
            Verdict::Pass => Self::Pass,
            _ => Self::Known,
        }
    }

    /// What a label starts with, so that it does not depend on its colour.
    pub(super) fn prefix(self) -> &'static str {
        if self == Self::Unexpected { "UNEXPECTED " } else { "" }
    }
}

impl Cell {
    /// The verdict in a few words, such as `pass`, `25% right (expected)`, `by chance` or
    /// `UNEXPECTED 25% right`.
    pub fn label(&self) -> String {
        let style = Style::of(self);
        let suffix = match style {
            Style::Unlisted => " (unlisted version)",
            Style::Known => " (expected)",
            _ => "",
        };
        format!("{}{}{suffix}", style.prefix(), outcome(&[self]))
    }

    /// It ran and did not pass, and chance is not the cause.
    pub(super) fn failed(&self) -> bool {
        self.ran() && self.verdict != Verdict::Pass && !self.by_chance
    }
}

/// What became of one or more cells of one style and verdict: `pass`, `25% right`, `0-25% right`.
pub(super) fn outcome(cells: &[&Cell]) -> String {
    if Style::of(cells[0]) == Style::Chance {
        return "by chance".into();
    }
    let percents: Option<Vec<_>> = cells.iter().map(|cell| percent_if_failed(cell)).collect();
    let percents = percents.unwrap_or_default();
    match percents.iter().min().zip(percents.iter().max()) {
        Some((low, high)) if low == high => format!("{low}% right"),
        Some((low, high)) => format!("{low}-{high}% right"),
        None => cells[0].verdict.to_string(),
    }
}

/// Never 100: it is rounded down, and a failure that the counts do not show has none.
fn percent_if_failed(cell: &Cell) -> Option<u128> {
    let counts = cell.counts.filter(|it| cell.verdict == Verdict::Fail && it.right < it.samples)?;
    Some(u128::from(counts.right) * 100 / u128::from(counts.samples))
}

/// As on the command line, such as `line` or `stack dwarf`.
pub(super) fn level_title(cell: &Cell) -> String {
    format!("{} {}", cell.level, cell.variant).trim_end().to_owned()
}

/// What a level judges.
pub(super) fn level_noun(level: Level) -> &'static str {
    match level {
        Level::Function => "names",
        Level::Line => "lines",
        Level::Inline => "inlining",
        Level::Stack => "stacks",
    }
}

/// Such as `lines`, `DWARF stacks` or `names (image)`.
pub(super) fn variant_noun(cell: &Cell) -> String {
    let noun = level_noun(cell.level);
    match (cell.level, &*cell.variant) {
        (_, "") => noun.into(),
        (Level::Stack, variant @ ("fp" | "dwarf")) => format!("{} {noun}", variant.to_uppercase()),
        (_, variant) => format!("{noun} ({variant})"),
    }
}
