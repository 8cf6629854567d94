//! The report for a terminal.

use std::fmt;
use std::ops::Range;

use anstyle::AnsiColor;
use jitproof_consumers::Kind;
use jitproof_consumers::text::printable;
use textwrap::core::display_width;
use textwrap::{Options, WordSeparator, WordSplitter};

use super::label::Style;
use super::matrix::{Entry, Matrix, Row};
use super::prose::{self, Section};
use super::results::Report;
use super::runtimes::{self, RuntimeMatrix};
use super::scores::{self, Scores};

/// Longer lines of prose are hard to read, however wide the terminal is.
const MAX_PROSE_WIDTH: usize = 80;
/// An entry this short stays on one line, however narrow the terminal is.
const MIN_WRAP_WIDTH: usize = 12;
const GAP: usize = 2;
const PLAIN: anstyle::Style = anstyle::Style::new();
const BOLD: anstyle::Style = PLAIN.bold();
const DIM: anstyle::Style = PLAIN.dimmed();

pub(super) struct Table<'a> {
    pub(super) report: &'a Report,
    pub(super) width: usize,
}

impl fmt::Display for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (column, text) in prose::unlisted_failures(self.report) {
            let column = paint(colour(Style::Unlisted).bold(), &column);
            writeln!(f, "{}\n", self.fill(&format!("{column} {}", printable(&text)), "", ""))?;
        }
        let matrix = Matrix::new(self.report.scenario_cells());
        // Names are split over two lines only where that saves a block.
        let [whole, split] = [false, true].map(|split| Grid::of_matrix(&matrix, split, self.width));
        let block_count = |grid: &Grid| grid.blocks(self.width).len();
        let grid = if block_count(&split) < block_count(&whole) { split } else { whole };
        self.write_grid(f, &grid)?;

        // A terminal shows the end, so only what is unexpected comes after the scores.
        let (unexpected, others): (Vec<_>, Vec<_>) = prose::sections(self.report)
            .into_iter()
            .partition(|it| it.heading == prose::UNEXPECTED);
        others.iter().try_for_each(|section| self.write_section(f, section))?;
        if !matrix.scenarios.is_empty() {
            writeln!(f, "{}", paint(BOLD, scores::HEADING))?;
            self.write_grid(f, &Grid::of_scores(&Scores::new(&matrix), self.width))?;
        }
        if let RuntimeMatrix { headings, rows } = RuntimeMatrix::new(self.report)
            && !rows.is_empty()
        {
            let headings =
                ["runtime".into()].into_iter().chain(headings).map(|it| paint(BOLD, &it));
            writeln!(f, "{}", paint(BOLD, runtimes::HEADING))?;
            self.write_grid(f, &Grid::new(vec![headings.collect()], rows, self.width))?;
        }
        unexpected.iter().try_for_each(|section| self.write_section(f, section))?;
        if let Some(cell) = self.report.cells.iter().find(|cell| cell.is_unexpected()) {
            let advice = "To judge the first of those again, see its samples and keep its files:";
            // Not wrapped, so that it can be copied.
            let command = format!("{} --html cell.html --out files", cell.command());
            writeln!(f, "{}\n  {command}\n", self.fill(advice, "", ""))?;
        }
        let lines = prose::closing_lines(self.report);
        lines.iter().try_for_each(|line| writeln!(f, "{}", self.fill(&printable(line), "", "")))
    }
}

impl Table<'_> {
    fn write_grid(&self, f: &mut fmt::Formatter<'_>, grid: &Grid) -> fmt::Result {
        for block in grid.even_blocks(self.width) {
            grid.write(f, block)?;
            writeln!(f)?;
        }
        Ok(())
    }

    fn write_section(&self, f: &mut fmt::Formatter<'_>, section: &Section) -> fmt::Result {
        writeln!(f, "{}", paint(BOLD, section.heading))?;
        for (subject, explanation) in &section.items {
            let item = format!("{}: {}", paint(BOLD, subject), printable(explanation));
            writeln!(f, "{}", self.fill(&item, "- ", "  "))?;
        }
        writeln!(f)
    }

    /// Breaks only at spaces, so that names and paths can be searched for, and never inside the
    /// command that ends a text, so that it can be copied.
    fn fill(&self, text: &str, first_indent: &str, indent: &str) -> String {
        let options = Options::new(self.width.min(MAX_PROSE_WIDTH))
            .break_words(false)
            .word_splitter(WordSplitter::NoHyphenation)
            .initial_indent(first_indent)
            .subsequent_indent(indent);
        match text.rsplit_once(jitproof_consumers::BEFORE_FIX) {
            Some((problem, fix)) => {
                let problem = format!("{problem}{}", jitproof_consumers::BEFORE_FIX.trim_end());
                format!("{}\n{indent}  {fix}", textwrap::fill(&problem, options))
            }
            None => textwrap::fill(text, options),
        }
    }
}

/// A title and its entries.
type PlainRow = (String, Vec<(Style, String)>);

/// Painted text. Column 0 has the rows' titles, and is repeated in each block of the others.
struct Grid {
    headings: Vec<Vec<String>>,
    /// The lines of each.
    rows: Vec<Vec<Vec<String>>>,
    widths: Vec<usize>,
}

impl Grid {
    fn of_matrix(matrix: &Matrix, split_names: bool, width: usize) -> Self {
        let mut headings = vec![vec![String::new()]; 5];
        headings[0][0] = paint(BOLD, "scenario");
        for head in matrix.columns.iter().map(|column| column.head()) {
            let cut = head.consumer.find('-').filter(|_| split_names);
            let (start, end) = head.consumer.split_at(cut.map_or(head.consumer.len(), |at| at + 1));
            let lines = [
                paint(BOLD, start),
                paint(BOLD, end),
                paint(DIM, head.version.as_deref().unwrap_or("-")),
                paint(PLAIN, if head.kind == Kind::Model { "(model)" } else { "" }),
                paint(PLAIN, if matrix.has_several_hosts { &head.host } else { "" }),
            ];
            headings.iter_mut().zip(lines).for_each(|(heading, text)| heading.push(text));
        }

        let rows = matrix.scenarios.iter().map(|Row { title, entries }| {
            let label = |entry: &Entry| (entry.style, entry.label.clone());
            let labels = entries.iter().map(|it| it.as_ref().map(label));
            (
                title.clone(),
                labels.map(|it| it.unwrap_or((Style::Skipped, String::new()))).collect(),
            )
        });
        Self::new(headings, rows.collect(), width)
    }

    fn of_scores(scores: &Scores, width: usize) -> Self {
        let headings = ["consumer"].into_iter().chain(scores.headings.iter().map(String::as_str));
        let rows = scores.rows.iter().map(|row| {
            (row.title.clone(), row.figures.iter().map(|it| (it.style, it.text.clone())).collect())
        });
        Self::new(vec![headings.map(|it| paint(BOLD, it)).collect()], rows.collect(), width)
    }

    /// Titles get half of the width at most, and an entry the rest. Longer ones take more lines.
    fn new(headings: Vec<Vec<String>>, plain: Vec<PlainRow>, width: usize) -> Self {
        let title_lines = |title: &str| wrap(title, width / 2);
        let titles = plain.iter().flat_map(|(title, _)| title_lines(title));
        let titles = titles.map(|line| display_width(&line));
        let title_width = titles.fold(display_width(&headings[0][0]), usize::max);
        let room = width.saturating_sub(title_width + GAP);
        let lines = |(title, entries): &PlainRow| {
            let mut columns = vec![title_lines(title)];
            columns.extend(entries.iter().map(|(style, text)| {
                wrap(text, room).iter().map(|line| paint(colour(*style), line)).collect()
            }));
            let line =
                |at| columns.iter().map(|it| it.get(at).cloned().unwrap_or_default()).collect();
            (0..columns.iter().map(Vec::len).fold(0, usize::max)).map(line).collect()
        };
        let rows: Vec<Vec<Vec<String>>> = plain.iter().map(lines).collect();
        let width = |column: usize| {
            let lines = headings.iter().chain(rows.iter().flatten());
            lines.map(|line| display_width(&line[column])).max().unwrap_or(0)
        };
        let widths = (0..headings[0].len()).map(width).collect();
        Self { headings, rows, widths }
    }

    /// Each has one column at least, whether or not that fits.
    fn blocks(&self, width: usize) -> Vec<Range<usize>> {
        let mut blocks: Vec<Range<usize>> = Vec::new();
        for column in 1..self.widths.len() {
            let fits_from = |first: usize| {
                let others = self.widths[first..=column].iter().map(|width| GAP + width);
                self.widths[0] + others.sum::<usize>() <= width
            };
            match blocks.last_mut() {
                Some(block) if fits_from(block.start) => block.end += 1,
                _ => blocks.push(column..column + 1),
            }
        }
        blocks
    }

    /// As few as fit, and as narrow as that many can be, so that no column is left on its own.
    fn even_blocks(&self, width: usize) -> Vec<Range<usize>> {
        let fewest = self.blocks(width);
        let mut narrower = (0..width).map(|width| self.blocks(width));
        narrower.find(|blocks| blocks.len() == fewest.len()).unwrap_or(fewest)
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, block: Range<usize>) -> fmt::Result {
        let line = |row: &Vec<String>| {
            let mut line = String::new();
            for column in [0].into_iter().chain(block.clone()) {
                let text = row.get(column).map_or("", String::as_str);
                line += text;
                line += &" ".repeat(self.widths[column] - display_width(text) + GAP);
            }
            line.trim_end().to_owned()
        };
        let is_vacant = |row: &[Vec<String>]| row[0][block.clone()].iter().all(String::is_empty);
        let rows = self.rows.iter().filter(|row| !is_vacant(row)).flatten();
        let mut lines = self.headings.iter().chain(rows).map(line).filter(|it| !it.is_empty());
        lines.try_for_each(|line| writeln!(f, "{line}"))
    }
}

fn wrap(text: &str, width: usize) -> Vec<String> {
    let options = Options::new(width.max(MIN_WRAP_WIDTH))
        .break_words(false)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::wrap(&printable(text), options).into_iter().map(Into::into).collect()
}

fn colour(style: Style) -> anstyle::Style {
    match style {
        Style::Unexpected => AnsiColor::Red.on_default().bold(),
        Style::Skipped | Style::Unsupported => DIM,
        Style::Pass => AnsiColor::Green.on_default(),
        Style::Known | Style::Unlisted => AnsiColor::Yellow.on_default(),
        Style::Chance => AnsiColor::Cyan.on_default(),
    }
}

fn paint(style: anstyle::Style, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{style}{}{style:#}", printable(text)) }
}
