//! The report for a terminal.

use std::fmt;

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

use super::matrix::Matrix;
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
            writeln!(f, "\n{}", paint(DIM, legend))?;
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
    let rows = matrix.rows.iter().map(|(title, cells)| {
        let labels = cells.iter().map(|cell| cell.map(|cell| paint(colour(cell), &cell.label())));
        [printable(title)].into_iter().chain(labels.map(Option::unwrap_or_default)).collect()
    });
    [names, versions].into_iter().chain(rows).collect()
}

fn write_aligned(f: &mut fmt::Formatter<'_>, grid: &[Vec<String>]) -> fmt::Result {
    let width = |column: usize| grid.iter().map(|row| display_width(&row[column])).max();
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
