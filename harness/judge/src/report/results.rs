//! What a check found, and the exit status that it comes to.

use std::collections::HashMap;

use crate::cell::TOY;
use crate::{Aspect, Cell, Oracle, Verdict};

/// What a check found.
#[derive(Clone, Debug)]
pub struct Report {
    /// The matrix, row by row; and then the consumers on each runtime.
    pub cells: Vec<Cell>,
    /// The rest of the runtimes' matrix, row by row.
    pub runtimes: Vec<Aspect>,
    /// Those that had to run.
    pub(crate) named_runtimes: Vec<String>,
    /// The witness's audit of all recordings.
    pub oracle: Oracle,
    /// What was unusual about the run, such as a planted fault or the fallback sampler.
    pub notes: Vec<String>,
    pub(crate) consumers_named: bool,
    /// What each scenario tests, by its name.
    pub(super) summaries: HashMap<String, String>,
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
    /// `scenarios` are (name, summary).
    pub(crate) fn new(
        cells: Vec<Cell>,
        oracle: Oracle,
        notes: Vec<String>,
        scenarios: &[(&str, &str)],
    ) -> Self {
        let summaries = scenarios.iter().map(|&(name, text)| (name.into(), text.into())).collect();
        let (runtimes, named_runtimes) = Default::default();
        Self { cells, runtimes, named_runtimes, oracle, notes, consumers_named: false, summaries }
    }

    /// Those of the reference VM.
    pub(super) fn scenario_cells(&self) -> &[Cell] {
        &self.cells[..self.cells.iter().take_while(|it| it.subject == TOY).count()]
    }

    /// In both matrices.
    pub(super) fn unexpected(&self) -> usize {
        self.cells.iter().filter(|it| it.is_unexpected()).count()
            + self.runtimes.iter().filter(|it| it.is_unexpected()).count()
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
        } else if let Some(Aspect { runtime, reason, .. }) = self
            .runtimes
            .iter()
            .find(|it| it.verdict == Verdict::Skipped && self.named_runtimes.contains(&it.runtime))
        {
            Status::CannotRun(format!("{runtime} cannot run here: {reason}"))
        } else if !self.cells.iter().any(Cell::ran) && !self.runtimes.iter().any(Aspect::ran) {
            let why = if self.cells.is_empty() && self.runtimes.is_empty() {
                "there is none for these scenarios at these levels"
            } else {
                "each is skipped or unsupported, for the reason in the report"
            };
            Status::CannotRun(format!("no cell ran: {why}; choose others from `jitproof list`"))
        } else if self.unexpected() > 0 || self.oracle.disagreed > 0 {
            Status::Finding
        } else {
            Status::AsExpected
        }
    }
}
