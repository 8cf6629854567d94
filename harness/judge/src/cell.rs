//! One entry of the matrix, and the words that describe it.

use jitproof_consumers::{About, Kind, Level, Question, platform};
use serde::{Serialize, Serializer};

use crate::score::{Evidence, Score};
use crate::verdict::{Counts, Method, Verdict};

/// How one consumer did on one scenario, at one level. The fields are the keys of the JSON report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cell {
    /// The platform, such as `linux-x86_64`.
    pub host: String,
    /// The program that ran: `toy` for the reference VM, or else a runtime or a user's command.
    pub subject: String,
    /// The scenario's name, or else the subject's.
    pub scenario: String,
    /// The consumer's name.
    pub consumer: String,
    /// The consumer's version, if it could be asked.
    pub version: Option<String>,
    /// Whose program gave the answers.
    pub kind: Kind,
    /// What was asked about each sample.
    pub level: Level,
    /// How stacks were found, `fp` or `dwarf`; or which of its setups the consumer ran in. Often
    /// empty.
    pub variant: String,
    /// How the answers were gathered.
    pub method: Method,
    /// What happened.
    pub verdict: Verdict,
    /// What should have happened.
    pub expected: Verdict,
    /// How the samples fared. All zero when none was judged, and `None` under [`Method::Shares`].
    #[serde(flatten, serialize_with = "counts_or_nulls")]
    pub counts: Option<Counts>,
    /// Why the verdict is not `pass`, in plain words, and what a model assumes; otherwise empty.
    pub reason: String,
    /// Why `expected` is not `pass`; otherwise empty.
    pub(crate) expected_reason: String,
    /// The verdict is not the expected one, but nothing is known of this version of the consumer.
    pub excused: bool,
    /// The expectations say that chance decides this cell. `expected` is then whichever of `pass`
    /// and `fail` it got, and `expected_reason` says why.
    pub by_chance: bool,
    /// The folder, under `check --out`, with a report on this failure for the tool's maintainers.
    pub bug_report: Option<String>,
    /// What a model assumes of the real tool; otherwise empty. `reason` says it too.
    pub assumes: String,
    /// What `jitproof check` must be given to judge this cell again, besides its scenario,
    /// consumer and level. With `--program` there is no scenario to give.
    pub arguments: Vec<String>,
    #[serde(skip)]
    pub(crate) evidence: Option<Evidence>,
    #[serde(skip)]
    pub(crate) error_is_ours: bool,
}

/// The `subject` of a scenario's cell.
pub(crate) const TOY: &str = "toy";

impl Cell {
    /// One of this machine, which is expected to pass.
    pub(crate) fn new(
        (subject, scenario): (&str, &str),
        about: About,
        version: Option<String>,
        (question, method): (Question, Method),
        score: Score,
    ) -> Self {
        Self {
            host: platform(),
            subject: subject.into(),
            scenario: scenario.into(),
            consumer: about.name.into(),
            version,
            kind: about.kind,
            level: question.level(),
            variant: about.cell_variant(question).into(),
            method,
            verdict: score.verdict,
            expected: Verdict::Pass,
            counts: (method != Method::Shares).then_some(score.counts),
            reason: score.reason,
            expected_reason: String::new(),
            excused: false,
            by_chance: false,
            bug_report: None,
            assumes: about.assumes.into(),
            arguments: Vec::new(),
            evidence: None,
            error_is_ours: false,
        }
    }

    /// The cell's name as a test, such as `reuse::perf-map::function`.
    pub fn name(&self) -> String {
        cell_name(&self.scenario, &self.consumer, self.level, &self.variant)
    }

    pub(crate) fn question(&self) -> Question {
        Question::at(self.level, &self.variant)
    }

    /// The error is not the consumer's, so nothing that is expected of it applies.
    pub(crate) fn disown_error(&mut self) {
        self.error_is_ours = true;
        (self.expected, self.expected_reason) = (Verdict::Pass, String::new());
    }

    /// Whether the consumer was put to the test.
    pub fn ran(&self) -> bool {
        !matches!(self.verdict, Verdict::Skipped | Verdict::Unsupported)
    }

    /// Whether the cell fails the suite. A pass does, where a failure was expected.
    pub fn is_unexpected(&self) -> bool {
        self.ran() && self.verdict != self.expected && !self.excused
    }
}

pub(crate) fn cell_name(scenario: &str, consumer: &str, level: Level, variant: &str) -> String {
    let separator = if variant.is_empty() { "" } else { "::" };
    format!("{scenario}::{consumer}::{level}{separator}{variant}")
}

fn counts_or_nulls<S: Serializer>(counts: &Option<Counts>, to: S) -> Result<S::Ok, S::Error> {
    const KEYS: [&str; 6] = ["samples", "right", "wrong", "unnamed", "dropped", "excluded"];
    match counts {
        Some(counts) => counts.serialize(to),
        None => to.collect_map(KEYS.map(|key| (key, ()))),
    }
}

#[cfg(test)]
impl Cell {
    pub(crate) fn example(scenario: &str, consumer: &str, verdict: Verdict) -> Self {
        let (kind, version) = if consumer.starts_with("builtin") {
            (Kind::Builtin, "0.1.0")
        } else {
            (Kind::Real, "6.1.195")
        };
        let (about, score) = (About::new(consumer, "", kind), Score::plain(verdict, String::new()));
        let cell = Self::new(
            (TOY, scenario),
            about,
            Some(version.into()),
            (Question::Function, Method::Samples),
            score,
        );
        Self { host: "linux-x86_64".into(), ..cell }
    }
}
