//! One entry of the matrix, and the words that describe it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How one consumer did on one scenario. The fields are the keys of the JSON report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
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
    /// Tells apart two ways of using the consumer; empty when there is only one.
    pub variant: String,
    /// How the answers were gathered.
    pub method: Method,
    /// What happened.
    pub verdict: Verdict,
    /// What should have happened.
    pub expected: Verdict,
    /// How the samples fared. All zero when none was judged.
    #[serde(flatten)]
    pub counts: Counts,
    /// Why the verdict is not `pass`, in plain words; otherwise empty.
    pub reason: String,
    /// Why `expected` is not `pass`; otherwise empty.
    pub expected_reason: String,
    /// The verdict is not the expected one, but nothing is known of this version of the consumer.
    pub excused: bool,
}

impl Cell {
    /// The cell's name as a test, such as `reuse::perf-map::function`.
    pub fn name(&self) -> String {
        let mut name = format!("{}::{}::{}", self.scenario, self.consumer, self.level);
        if !self.variant.is_empty() {
            name = format!("{name}::{}", self.variant);
        }
        name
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

/// How the samples in generated code fared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// The sum of `right`, `wrong`, `unnamed` and `dropped`.
    pub samples: u64,
    /// The consumer told the truth.
    pub right: u64,
    /// The consumer claimed something else.
    pub wrong: u64,
    /// The consumer reported the sample, and had no name for it.
    pub unnamed: u64,
    /// The consumer never reported the sample.
    pub dropped: u64,
    /// Samples that the level does not judge, counted apart. The function level has none.
    pub excluded: u64,
}

/// A cell's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Level {
    /// The name of the code that was running.
    #[default]
    Function,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Function => "function",
        })
    }
}

/// Whose program a consumer is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// Someone else's, and it really ran.
    Real,
    /// jitproof's own profiler.
    Builtin,
}

/// How a consumer's answers are gathered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// One answer for each sample of a recording.
    Samples,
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
            counts: Counts::default(),
            reason: String::new(),
            expected_reason: String::new(),
            excused: false,
        }
    }
}
