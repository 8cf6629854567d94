//! The report as JSON, written and read.

use jitproof_consumers::{Kind, Level, versioned};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::results::Report;
use crate::aspect::ASPECTS;
use crate::cell::TOY;
use crate::{Aspect, Cell, Counts, Method, Oracle, Verdict};

/// The version of the JSON report. Keys are added without changing it.
const SCHEMA: u64 = 1;

pub(super) fn render(report: &Report) -> String {
    #[derive(Serialize)]
    struct Json<'a> {
        schema: u64,
        oracle: Oracle,
        notes: &'a [String],
        cells: &'a [Cell],
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        runtimes: &'a [Aspect],
    }

    let Report { cells, runtimes, oracle, notes, .. } = report;
    let json = Json { schema: SCHEMA, oracle: *oracle, notes, cells, runtimes };
    serde_json::to_string_pretty(&json).expect("a report is plain data") + "\n"
}

/// An error says what is wrong and where.
pub(super) fn parse(text: &str) -> Result<Report, String> {
    /// The one part that every schema shares.
    #[derive(Deserialize)]
    #[serde(expecting = "a report from `jitproof check --format json`")]
    struct Versioned {
        schema: u64,
    }

    #[derive(Deserialize)]
    struct Json {
        oracle: Oracle,
        #[serde(default)]
        notes: Vec<String>,
        cells: Vec<CheckedCell>,
        #[serde(default)]
        runtimes: Vec<Aspect>,
    }

    if text.trim().is_empty() {
        return Err("it is empty".into());
    }
    let Versioned { schema } = from_text(text)?;
    if schema != SCHEMA {
        return Err(versioned::mismatch("schema", SCHEMA, schema));
    }
    let Json { oracle, notes, cells, runtimes } = from_text(text)?;
    let is_whole = |row: &[Aspect]| row.iter().map(|it| &it.aspect).eq(ASPECTS);
    if let Some(row) = runtimes.chunks(ASPECTS.len()).find(|row| !is_whole(row)) {
        return Err(format!(
            "the runtime {} does not have each aspect, in their order",
            row[0].runtime
        ));
    }
    Ok(Report {
        runtimes,
        ..Report::new(cells.into_iter().map(|cell| cell.0).collect(), oracle, notes, &[])
    })
}

fn from_text<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| match error.is_data() {
        true => error.to_string(),
        false => format!("it is not JSON: {error}"),
    })
}

#[derive(Deserialize)]
#[serde(try_from = "StoredCell")]
struct CheckedCell(Cell);

/// The keys with defaults are those that the first reports of schema 1 lacked, or need not have.
#[derive(Deserialize)]
#[serde(expecting = "a cell")]
struct StoredCell {
    host: String,
    subject: Option<String>,
    scenario: String,
    consumer: String,
    version: Option<String>,
    kind: Kind,
    level: Level,
    variant: String,
    method: Method,
    verdict: Verdict,
    expected: Verdict,
    samples: Option<u64>,
    right: Option<u64>,
    wrong: Option<u64>,
    unnamed: Option<u64>,
    dropped: Option<u64>,
    excluded: Option<u64>,
    reason: String,
    #[serde(default)]
    expected_reason: String,
    #[serde(default)]
    excused: bool,
    #[serde(default)]
    by_chance: bool,
    bug_report: Option<String>,
    #[serde(default)]
    assumes: String,
    #[serde(default)]
    arguments: Vec<String>,
}

impl StoredCell {
    fn counts(&self) -> Result<Option<Counts>, &'static str> {
        if self.excused && self.verdict != Verdict::Fail {
            return Err("is excused, which only a `fail` can be");
        }
        if self.by_chance && !matches!(self.verdict, Verdict::Pass | Verdict::Fail) {
            return Err("is by chance, which only a `pass` or a `fail` can be");
        }
        if self.method == Method::Shares {
            return Ok(None);
        }
        let count = |count: Option<u64>| count.ok_or("lacks one of its counts");
        let (samples, right, wrong) =
            (count(self.samples)?, count(self.right)?, count(self.wrong)?);
        let (unnamed, dropped) = (count(self.unnamed)?, count(self.dropped)?);
        if [right, wrong, unnamed, dropped].map(u128::from).iter().sum::<u128>() != samples.into() {
            return Err("has counts that do not add up to `samples`");
        }
        if self.verdict == Verdict::Pass && wrong > 0 {
            return Err("is a pass with wrong samples");
        }
        Ok(Some(Counts {
            samples,
            right,
            wrong,
            unnamed,
            dropped,
            excluded: count(self.excluded)?,
        }))
    }
}

impl TryFrom<StoredCell> for CheckedCell {
    type Error = String;

    fn try_from(stored: StoredCell) -> Result<Self, String> {
        let counts = stored.counts();
        let cell = Cell {
            host: stored.host,
            subject: stored.subject.unwrap_or(TOY.into()),
            scenario: stored.scenario,
            consumer: stored.consumer,
            version: stored.version,
            kind: stored.kind,
            level: stored.level,
            variant: stored.variant,
            method: stored.method,
            verdict: stored.verdict,
            expected: stored.expected,
            counts: counts.unwrap_or_default(),
            reason: stored.reason,
            expected_reason: stored.expected_reason,
            excused: stored.excused,
            by_chance: stored.by_chance,
            bug_report: stored.bug_report,
            assumes: stored.assumes,
            arguments: stored.arguments,
            evidence: None,
            error_is_ours: false,
        };
        counts.map_err(|problem| format!("the cell {} {problem}", cell.name()))?;
        Ok(Self(cell))
    }
}
