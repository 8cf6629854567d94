//! One recording, from making it to the verdicts of the consumers that share it.

use super::{Column, Progress, Session};
use crate::consumer::Needs;
use crate::error::Failure;
use crate::record::{Take, record};
use crate::score::{Claims, Score, score, shortfall};
use crate::truth::Truth;
use crate::workspace::Folder;
use crate::{Cell, Error, Oracle, Scenario, Verdict};

/// A recording with too few samples is made again, this many times as long...
const GROWTH: u32 = 4;
/// ...up to this many times the usual length.
const MAX_LENGTH: u32 = 16;

pub(super) struct Job<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) needs: Needs,
    pub(super) columns: Vec<&'a Column>,
}

impl Job<'_> {
    pub(super) fn cell_count(&self) -> usize {
        self.columns.iter().map(|column| column.consumer.info().levels.len()).sum()
    }

    pub(super) fn run(&self, session: &Session) -> Result<(Vec<Cell>, Oracle), Error> {
        let (mut oracle, mut length) = (Oracle::default(), 1);
        let name = self.folder_name();
        let cells = loop {
            let folder = session.host.workspace.folder(&name, self.needs.backends)?;
            match self.attempt(session, &folder, length, &mut oracle) {
                Ok(Some(cells)) => break cells,
                Ok(None) => folder.discard(),
                Err(Failure::Check(error)) => return Err(error),
                Err(Failure::Cell(reason)) => {
                    let columns = self.columns.iter();
                    break columns
                        .flat_map(|column| self.errors(session, column, &reason))
                        .collect();
                }
            }
            length *= GROWTH;
        };
        cells.iter().for_each(|cell| (session.progress)(Progress::Judged(cell)));
        Ok((cells, oracle))
    }

    /// `None` if there are too few samples and a longer run is allowed. That is settled before
    /// any consumer is asked, so a retry can never hide a failure.
    fn attempt(
        &self,
        session: &Session,
        folder: &Folder,
        length: u32,
        oracle: &mut Oracle,
    ) -> Result<Option<Vec<Cell>>, Failure> {
        let Self { scenario, needs, .. } = *self;
        let take = Take { scenario, needs, fault: session.check.fault, length };
        let (recorded, ledgers) = record(session.host, &take, folder.path())?;
        let truth = Truth::establish(&ledgers, &recorded.samples)?;
        *oracle += truth.oracle;
        truth.audit()?;
        scenario.confirm(truth.stats, &truth.phases_entered)?;
        if length < MAX_LENGTH && shortfall(&truth.hits, &scenario.phases).is_some() {
            return Ok(None);
        }

        let mut cells = Vec::new();
        for column in &self.columns {
            match column.consumer.claims(session.host, &recorded) {
                Ok(claims) => cells.extend(self.scores(session, column, &truth, &claims)),
                Err(Failure::Cell(reason)) => cells.extend(self.errors(session, column, &reason)),
                Err(fatal) => return Err(fatal),
            }
        }
        Ok(Some(cells))
    }

    fn scores(
        &self,
        session: &Session,
        column: &Column,
        truth: &Truth,
        claims: &Claims,
    ) -> Vec<Cell> {
        session.cells(self.scenario, column, |level| {
            score(level, &truth.hits, &self.scenario.phases, claims)
        })
    }

    fn errors(&self, session: &Session, column: &Column, reason: &str) -> Vec<Cell> {
        session.cells(self.scenario, column, |_| Score::unjudged(Verdict::Error, reason.into()))
    }

    /// Such as `reuse.perf.jitdump`: the scenario, the recorder and the back ends.
    fn folder_name(&self) -> String {
        // A user's file name may hold anything, and may be too long to add to.
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let scenario: String = self.scenario.name().chars().take(100).map(plain).collect();
        let backends: Vec<_> = self.needs.backends.iter().map(|backend| backend.name()).collect();
        format!("{scenario}.{}.{}", self.needs.recorder, backends.join("+"))
    }
}
