//! Columns of figures, and last a name, which may be of any length.

use anstyle::Style;

use crate::text::printable;

pub(super) const BOLD: Style = Style::new().bold();

pub(super) struct Table {
    /// The first holds the headings.
    rows: Vec<(Vec<String>, String)>,
}

impl Table {
    pub(super) fn new(figure_headings: Vec<String>, name_heading: &str) -> Self {
        let headings = figure_headings.iter().map(|heading| printable(heading)).collect();
        Self { rows: vec![(headings, printable(name_heading))] }
    }

    pub(super) fn push(&mut self, figures: Vec<String>, name: &str) {
        self.rows.push((figures, printable(name)));
    }

    pub(super) fn render(&self) -> String {
        let width =
            |column: usize| self.rows.iter().map(|(row, _)| row[column].chars().count()).max();
        let widths: Vec<_> = (0..self.rows[0].0.len()).filter_map(width).collect();
        let line = |(index, (figures, name)): (usize, &(Vec<String>, String))| {
            let figures =
                figures.iter().zip(&widths).map(|(text, width)| format!("{text:>width$}  "));
            let style = if index == 0 { BOLD } else { Style::new() };
            format!("{style}{}{name}{style:#}\n", figures.collect::<String>())
        };
        self.rows.iter().enumerate().map(line).collect()
    }
}
