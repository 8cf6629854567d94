//! The report for a terminal.

use std::fmt;

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

use super::matrix::{Entry, Matrix, Row};
use super::prose;
use crate::{Cell, Report, Verdict, printable};

const WIDTH: usize = 80;
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

pub(super) struct Table<'a>(pub(super) &'a Report);

impl fmt::Display for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(report) = self;
        write_aligned(f, &grid(&Matrix::new(&report.cells)))?;
        if let Some(legend) = prose::legend(report) {
            writeln!(f, "\n{DIM}{}{DIM:#}", fill(legend, "", ""))?;
        }
        for section in prose::sections(report) {
            writeln!(f, "\n{}", paint(BOLD, section.heading))?;
            for (subject, explanation) in section.items {
                let item = format!("{}: {}", paint(BOLD, &subject), printable(&explanation));
                writeln!(f, "{}", fill(&item, "- ", "  "))?;
            }
        }
        writeln!(f)?;
        let lines = prose::closing_lines(report);
        lines.iter().try_for_each(|line| writeln!(f, "{}", fill(&printable(line), "", "")))
    }
}

fn grid(matrix: &Matrix) -> Vec<Vec<String>> {
    let (mut names, mut versions) = (vec![paint(BOLD, "scenario")], vec![String::new()]);
    for column in &matrix.columns {
        names.push(paint(BOLD, &column.consumer));
        versions.push(paint(DIM, column.version.as_deref().unwrap_or("-")));
    }
    let line = |Row { title, entries }: &Row| {
        let painted = |Entry { label, worst }: &Entry| paint(colour(worst), label);
        let labels = entries.iter().map(|entry| entry.as_ref().map(painted).unwrap_or_default());
        [printable(title)].into_iter().chain(labels).collect()
    };
    let mut grid = vec![names, versions];
    grid.extend(matrix.scenarios.iter().map(line));
    if !matrix.levels.is_empty() {
        grid.extend([vec![], vec![paint(BOLD, "passes by level")]]);
        grid.extend(matrix.levels.iter().map(line));
    }
    grid
}

fn write_aligned(f: &mut fmt::Formatter<'_>, grid: &[Vec<String>]) -> fmt::Result {
    let width =
        |column: usize| grid.iter().filter_map(|row| Some(display_width(row.get(column)?))).max();
    for row in grid {
        let mut line = String::new();
        for (column, text) in row.iter().enumerate() {
            let gap = width(column).unwrap_or(0) - display_width(text) + 3;
            line += &format!("{text}{:gap$}", "");
        }
        writeln!(f, "{}", line.trim_end())?;
    }
    Ok(())
}

fn colour(cell: &Cell) -> Style {
    match cell.verdict {
        _ if cell.is_unexpected() => AnsiColor::Red.on_default().bold(),
        _ if !cell.ran() => DIM,
        Verdict::Pass => AnsiColor::Green.on_default(),
        _ => AnsiColor::Yellow.on_default(),
    }
}

fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}

/// Breaks only at spaces, so that names and paths can be searched for, and never inside the
/// command that ends a text, so that it can be copied.
fn fill(text: &str, first_indent: &str, indent: &str) -> String {
    let options = Options::new(WIDTH).break_words(false).word_splitter(WordSplitter::NoHyphenation);
    let options = options.initial_indent(first_indent).subsequent_indent(indent);
    match text.rsplit_once(crate::host::BEFORE_FIX) {
        Some((problem, fix)) => {
            let problem = format!("{problem}{}", crate::host::BEFORE_FIX.trim_end());
            format!("{}\n{indent}  {fix}", textwrap::fill(&problem, options))
        }
        None => textwrap::fill(text, options),
    }
}
