//! The cells laid out with consumers across, and a row for each scenario.

use jitproof_consumers::Level;

use super::columns::{Column, Columns, groups, key};
use super::label::{Style, level_noun, outcome, variant_noun};
use crate::{Cell, Verdict};

pub(super) struct Matrix<'a> {
    /// Those that were skipped throughout are left out, since the words below list them.
    pub(super) columns: Vec<Column<'a>>,
    pub(super) has_several_hosts: bool,
    pub(super) scenarios: Vec<Row<'a>>,
}

pub(super) struct Row<'a> {
    pub(super) title: String,
    pub(super) entries: Vec<Option<Entry<'a>>>,
}

/// One column's levels on one scenario, in a few words.
pub(super) struct Entry<'a> {
    pub(super) label: String,
    pub(super) cells: Vec<&'a Cell>,
    /// The first of those that most need the reader's eye.
    pub(super) worst: &'a Cell,
    pub(super) style: Style,
}

impl<'a> Matrix<'a> {
    pub(super) fn new(cells: &'a [Cell]) -> Self {
        let Columns { all: mut columns, has_several_hosts } = Columns::new(cells);
        columns.retain(|column| !column.is_skipped());
        let row = |cells: Vec<&'a Cell>| {
            let entry = |column: &Column| {
                let own = cells.iter().copied().filter(|it| key(it) == key(column.head()));
                Entry::new(own.collect())
            };
            let entries: Vec<_> = columns.iter().map(entry).collect();
            let title = cells[0].scenario.clone();
            entries.iter().any(Option::is_some).then_some(Row { title, entries })
        };
        let scenarios = groups(cells, |cell| &cell.scenario).into_iter().filter_map(row).collect();
        Self { scenarios, columns, has_several_hosts }
    }
}

impl<'a> Entry<'a> {
    /// `None` if there are no cells.
    pub(super) fn new(cells: Vec<&'a Cell>) -> Option<Self> {
        let worst = cells.iter().copied().min_by_key(|cell| Style::of(cell))?;
        let style = Style::of(worst);
        let those = |wanted: &dyn Fn(&Cell) -> bool| -> Vec<&Cell> {
            cells.iter().copied().filter(|cell| wanted(cell)).collect()
        };
        let alike = those(&|cell| {
            Style::of(cell) == style && (style == Style::Chance || cell.verdict == worst.verdict)
        });
        let skipped = those(&|cell| cell.verdict == Verdict::Skipped);
        let supported = those(&|cell| cell.verdict != Verdict::Unsupported);
        let label = match style {
            Style::Unsupported => "n/a".into(),
            Style::Pass if !skipped.is_empty() => {
                format!("pass ({} skipped)", levels(&skipped, &supported))
            }
            _ if alike.len() < supported.len() => {
                format!("{}{}: {}", style.prefix(), levels(&alike, &supported), outcome(&alike))
            }
            _ => format!("{}{}", style.prefix(), outcome(&alike)),
        };
        Some(Self { label, cells, worst, style })
    }
}

/// The levels of `some`, as a list. A variant is named where `all` has another, and always for a
/// stack, since one way to find it says nothing of the other.
fn levels(some: &[&Cell], all: &[&Cell]) -> String {
    let mut names = Vec::new();
    for cells in groups(some.iter().copied(), |cell| cell.level) {
        let level = cells[0].level;
        let is_whole = cells.len() == all.iter().filter(|cell| cell.level == level).count();
        if is_whole && (cells.len() > 1 || level != Level::Stack) {
            names.push(level_noun(level).to_owned());
        } else {
            names.extend(cells.into_iter().map(variant_noun));
        }
    }
    names.join(", ")
}
