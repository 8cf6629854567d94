//! One entry of the matrix, and the words that describe it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};

use crate::Error;
use crate::question::Question;
use crate::score::Evidence;

/// How one consumer did on one scenario, at one level. The fields are the keys of the JSON report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cell {
    /// The platform, such as `linux-x86_64`.
    pub host: String,
    /// The scenario's name.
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

impl Cell {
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

/// How the samples in generated code fared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// The sum of `right`, `wrong`, `unnamed` and `dropped`.
    pub samples: u64,
    /// The consumer told the truth.
    pub right: u64,
    /// The consumer claimed something else.
    pub wrong: u64,
    /// The consumer reported the sample, and had no answer, or only part of the stack.
    pub unnamed: u64,
    /// The consumer never reported the sample.
    pub dropped: u64,
    /// Samples that the level does not judge, counted apart. Only stacks have any.
    pub excluded: u64,
}

fn counts_or_nulls<S: Serializer>(counts: &Option<Counts>, to: S) -> Result<S::Ok, S::Error> {
    const KEYS: [&str; 6] = ["samples", "right", "wrong", "unnamed", "dropped", "excluded"];
    match counts {
        Some(counts) => counts.serialize(to),
        None => to.collect_map(KEYS.map(|key| (key, ()))),
    }
}

/// A cell's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Enough samples, none wrong, and at least 99.9% right.
    Pass,
    /// Enough samples, and not a pass.
    Fail,
    /// Too few samples, even after running longer.
    Inconclusive,
    /// The consumer's format cannot express the case.
    Unsupported,
    /// The consumer cannot run here.
    Skipped,
    /// Something crashed or timed out, or the truths disagree.
    Error,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Inconclusive => "inconclusive",
            Self::Unsupported => "unsupported",
            Self::Skipped => "skipped",
            Self::Error => "error",
        })
    }
}

/// What a consumer is asked about each sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The name of the code that was running.
    #[default]
    Function,
    /// The file and line that it was running.
    Line,
    /// The inlined calls that led to that line.
    Inline,
    /// The names of the generated frames on the stack.
    Stack,
}

impl Level {
    /// Every level.
    pub const ALL: &[Self] = &[Self::Function, Self::Line, Self::Inline, Self::Stack];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::Line => "line",
            Self::Inline => "inline",
            Self::Stack => "stack",
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Level {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().copied().find(|level| level.name() == name);
        found.ok_or_else(|| Error::unknown("level", name, Self::ALL))
    }
}

/// Whose program a consumer is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Someone else's, and it really ran.
    Real,
    /// jitproof's own profiler.
    Builtin,
    /// jitproof's rendering of a closed tool's documented rules. It says nothing certain of the tool.
    Model,
}

/// How a consumer's answers are gathered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// One answer for each sample of a recording.
    Samples,
    /// One answer for each time that a debugger stopped the program.
    Probes,
    /// Only each function's total, which is held against its share of the CPU time.
    Shares,
}

#[cfg(test)]
impl Cell {
    pub(crate) fn example(scenario: &str, consumer: &str, verdict: Verdict) -> Self {
        let builtin = consumer.starts_with("builtin");
        Self {
            host: "linux-x86_64".into(),
            scenario: scenario.into(),
            consumer: consumer.into(),
            version: Some(if builtin { "0.1.0" } else { "6.1.195" }.into()),
            kind: if builtin { Kind::Builtin } else { Kind::Real },
            level: Level::Function,
            variant: String::new(),
            method: Method::Samples,
            verdict,
            expected: Verdict::Pass,
            counts: Some(Counts::default()),
            reason: String::new(),
            expected_reason: String::new(),
            excused: false,
            assumes: String::new(),
            arguments: Vec::new(),
            evidence: None,
            error_is_ours: false,
        }
    }
}
