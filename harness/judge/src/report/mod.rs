//! A check's result, and the forms that it can be written in.

mod columns;
mod command;
mod html;
mod json;
mod junit;
mod markdown;
mod matrix;
mod merge;
mod prose;
mod table;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use crate::{Cell, Error, Oracle, Scenario, Verdict};

/// The width of a table that is not for a terminal of known width.
const USUAL_WIDTH: usize = 140;

/// What a check found.
#[derive(Clone, Debug)]
pub struct Report {
    /// The matrix, row by row.
    pub cells: Vec<Cell>,
    /// The witness's audit of all recordings.
    pub oracle: Oracle,
    /// What was unusual about the run, such as a planted fault or the fallback sampler.
    pub notes: Vec<String>,
    pub(crate) consumers_named: bool,
    /// What each scenario tests, by its name.
    summaries: HashMap<String, String>,
}

/// What a command's result comes to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    /// All is as expected.
    AsExpected,
    /// Something is not.
    Finding,
    /// What was asked for could not be done, for this reason.
    CannotRun(String),
}

impl Status {
    /// 0, 1 or 2, in the order of the variants.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::AsExpected => 0,
            Self::Finding => 1,
            Self::CannotRun(_) => 2,
        }
    }
}

impl Report {
    pub(crate) fn new(
        cells: Vec<Cell>,
        oracle: Oracle,
        notes: Vec<String>,
        scenarios: &[Scenario],
    ) -> Self {
        let summaries = scenarios.iter().map(|s| (s.name().into(), s.summary().into())).collect();
        Self { cells, oracle, notes, consumers_named: false, summaries }
    }

    /// Whether the check did what was asked, and found what was expected.
    pub fn status(&self) -> Status {
        let ran = |column: &Cell| {
            let is_alike = |cell: &Cell| {
                (&cell.consumer, &cell.version) == (&column.consumer, &column.version)
            };
            self.cells.iter().any(|cell| cell.ran() && is_alike(cell))
        };
        let skipped = self.cells.iter().find(|cell| cell.verdict == Verdict::Skipped && !ran(cell));
        if let Some(Cell { consumer, reason, .. }) = skipped.filter(|_| self.consumers_named) {
            Status::CannotRun(format!("{consumer} cannot run here: {reason}"))
        } else if !self.cells.iter().any(Cell::ran) {
            let why = if self.cells.is_empty() {
                "there is none for these scenarios at these levels"
            } else {
                "each is skipped or unsupported, for the reason in the report"
            };
            Status::CannotRun(format!("no cell ran: {why}; choose others from `jitproof list`"))
        } else if self.cells.iter().any(Cell::is_unexpected) || self.oracle.disagreed > 0 {
            Status::Finding
        } else {
            Status::AsExpected
        }
    }

    /// The report as text. A [`Format::Table`] has ANSI colours, and says the same without them.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Table => self.table(USUAL_WIDTH),
            Format::Json => json::render(self),
            Format::Junit => junit::render(self),
            Format::Markdown => markdown::Markdown(self).to_string(),
        }
    }

    /// A [`Format::Table`] for a terminal of `width` characters.
    pub fn table(&self, width: usize) -> String {
        table::Table { report: self, width }.to_string()
    }

    /// The report as a web page that needs no other file. It has pictures of the samples if the
    /// check [kept them](crate::Check::keep_evidence).
    pub fn html(&self) -> String {
        html::render(self)
    }
}

/// A form of a [`Report`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// For a terminal.
    #[default]
    Table,
    /// For programs.
    Json,
    /// JUnit XML, for CI systems.
    Junit,
    /// For a README or a pull request.
    Markdown,
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[Self::Table, Self::Json, Self::Junit, Self::Markdown];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Json => "json",
            Self::Junit => "junit",
            Self::Markdown => "markdown",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().copied().find(|format| format.name() == name);
        found.ok_or_else(|| Error::unknown("format", name, Self::ALL))
    }
}
