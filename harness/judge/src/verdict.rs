//! What a consumer's answers come to.

use std::fmt;

use serde::{Deserialize, Serialize};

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

impl Verdict {
    /// As `verify` gives it.
    pub(crate) fn in_words(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Error => "error",
            _ => "not checked",
        }
    }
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

/// How the samples fared: those in generated code, and any other that was taken for it.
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
