//! The forms that a report can be written in.

use std::fmt;
use std::str::FromStr;

use jitproof_consumers::Error;

use super::results::Report;
use super::{html, json, junit, markdown, table};

/// The width of a table that is not for a terminal of known width.
const USUAL_WIDTH: usize = 140;

impl Report {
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
