//! What a verdict needs, and what it rests on.

use jitproof_consumers::{Error, Failure};

use super::mistake::Example;
use crate::verdict::{Counts, Method, Verdict};

pub(super) const MIN_SAMPLES: usize = 500;
const MIN_STOPS: usize = 20;
const MIN_RIGHT_PER_MILLE: u64 = 999;

/// A verdict and its grounds.
#[derive(Clone, Debug)]
pub(crate) struct Score {
    pub(crate) verdict: Verdict,
    pub(crate) counts: Counts,
    pub(crate) reason: String,
    /// The sample that `reason` tells of, if it tells of one.
    pub(crate) example: Option<Box<Example>>,
}

impl Score {
    /// A verdict that rests on no single sample.
    pub(crate) fn plain(verdict: Verdict, reason: String) -> Self {
        Self { verdict, counts: Counts::default(), reason, example: None }
    }

    /// `error`, unless the failure ends the whole check.
    pub(crate) fn of_failure(failure: Failure) -> Result<Self, Error> {
        match failure {
            Failure::Cell(reason) | Failure::Consumer(reason) => {
                Ok(Self::plain(Verdict::Error, reason))
            }
            Failure::Check(error) => Err(error),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Rule<'a> {
    pub(crate) method: Method,
    /// Each must get a sample.
    pub(crate) phases: &'a [String],
}

impl Rule<'_> {
    /// How many it needs, and of what.
    pub(super) fn minimum(self) -> (usize, &'static str) {
        if self.method == Method::Probes { (MIN_STOPS, "stops") } else { (MIN_SAMPLES, "samples") }
    }

    pub(super) fn is_met_by(self, counts: Counts) -> bool {
        let per_mille = if self.method == Method::Probes { 1000 } else { MIN_RIGHT_PER_MILLE };
        counts.wrong == 0 && counts.right * 1000 >= counts.samples * per_mille
    }
}
