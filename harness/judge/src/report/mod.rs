//! A check's result, and the forms that it can be written in.

mod junit;
mod markdown;
mod matrix;
mod prose;
mod table;
#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::{Cell, Error, Oracle, Verdict};

/// The version of the JSON report. Keys are added without changing it.
const SCHEMA: u32 = 1;

/// What a check found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The matrix, row by row.
    pub cells: Vec<Cell>,
    /// The witness's audit of all recordings.
    pub oracle: Oracle,
    /// What was unusual about the run, such as a planted fault or the fallback sampler.
    pub notes: Vec<String>,
    pub(crate) consumers_named: bool,
    pub(crate) fault_planted: bool,
}

/// What a command's result comes to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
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
    /// Whether the check did what was asked, and found what was expected.
    pub fn status(&self) -> Status {
        let ran = |consumer| self.cells.iter().any(|cell| cell.ran() && cell.consumer == consumer);
        let skipped = self
            .cells
            .iter()
            .find(|cell| cell.verdict == Verdict::Skipped && !ran(&*cell.consumer));
        if let Some(Cell { consumer, reason, .. }) = skipped.filter(|_| self.consumers_named) {
            Status::CannotRun(format!("{consumer} cannot run here: {reason}"))
        } else if !self.cells.iter().any(Cell::ran) {
            Status::CannotRun("no cell ran".into())
        } else if self.cells.iter().any(Cell::is_unexpected) {
            Status::Finding
        } else {
            Status::AsExpected
        }
    }

    /// The report as text. A [`Format::Table`] has ANSI colours, and says the same without them.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Table => table::Table(self).to_string(),
            Format::Json => self.json(),
            Format::Junit => junit::render(self),
            Format::Markdown => markdown::Markdown(self).to_string(),
        }
    }

    fn json(&self) -> String {
        #[derive(Serialize)]
        struct Json<'a> {
            schema: u32,
            oracle: Oracle,
            notes: &'a [String],
            cells: &'a [Cell],
        }

        let Self { cells, oracle, notes, .. } = self;
        let json = Json { schema: SCHEMA, oracle: *oracle, notes, cells };
        serde_json::to_string_pretty(&json).expect("a report is plain data") + "\n"
    }
}

/// A form of a [`Report`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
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
        found.ok_or_else(|| Error::Usage(format!("unknown format {name:?}")))
    }
}
