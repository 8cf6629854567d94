//! One entry of the runtimes' matrix that is not a consumer's.

use serde::{Deserialize, Serialize};

use crate::verdict::Verdict;

pub(crate) const OVERHEAD: &str = "overhead";
/// The four rules of `verify` come first, in their order.
pub(crate) const ASPECTS: [&str; 7] =
    ["unannounced", "late", "wrong-bytes", "wrong-stack", "lint", "lines", OVERHEAD];

/// How one runtime did in one respect. The fields are the keys of the JSON report, and those that
/// a [`Cell`](crate::Cell) has too mean the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Aspect {
    pub host: String,
    pub runtime: String,
    /// The runtime's, if it is installed.
    pub version: Option<String>,
    /// A rule of `verify`, `lint`, `lines` or `overhead`.
    pub aspect: String,
    pub verdict: Verdict,
    /// For `overhead` it is the slowdown, whatever the verdict.
    pub reason: String,
    pub expected: Verdict,
    pub expected_reason: String,
    pub excused: bool,
    pub by_chance: bool,
}

impl Aspect {
    /// Whether the runtime was put to the test.
    pub fn ran(&self) -> bool {
        !matches!(self.verdict, Verdict::Skipped | Verdict::Unsupported)
    }

    /// Whether it fails the suite.
    pub fn is_unexpected(&self) -> bool {
        self.ran() && self.verdict != self.expected && !self.excused
    }
}
