//! The truth about one run, and about the samples that were taken of it.

use std::collections::HashSet;
use std::ops::{AddAssign, Range};
use std::sync::Arc;

use jitproof_consumers::text::grouped;
use jitproof_profile::Sample;
use serde::{Deserialize, Serialize};

use super::hit::{Code, Hit, Place};

/// How the witness's audit of the ledger went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Oracle {
    /// Samples whose register was held against the ledger.
    pub witnessed: u64,
    /// Samples at hand-over instructions, which the ledger alone judges.
    pub exempt: u64,
    /// Samples on which the two differ. Any at all makes a recording worthless.
    pub disagreed: u64,
}

/// It saturates, since the numbers of a report that was read may be anything.
impl AddAssign for Oracle {
    fn add_assign(&mut self, other: Self) {
        self.witnessed = self.witnessed.saturating_add(other.witnessed);
        self.exempt = self.exempt.saturating_add(other.exempt);
        self.disagreed = self.disagreed.saturating_add(other.disagreed);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Truth {
    /// In the order of time.
    pub(crate) hits: Vec<Hit>,
    /// The samples in native code.
    pub(crate) native: Vec<Place>,
    /// The samples that cannot be true, each with a clause that says why.
    pub(crate) impossible: Vec<(Place, String)>,
    pub(crate) oracle: Oracle,
    pub(crate) stays: Vec<Stay>,
    /// When each began. Several processes have phases of their own, so then there are none.
    pub(crate) phases: Vec<(u64, String)>,
    pub(crate) names: Names,
    /// The base names of its source files.
    pub(crate) files: HashSet<Vec<u8>>,
}

/// The names of all generated code, and the tiers that they start with, such as `opt:`.
#[derive(Debug, Default)]
pub(crate) struct Names(HashSet<Vec<u8>>);

impl Names {
    pub(crate) fn of(stays: &[Stay]) -> Self {
        let names = stays.iter().map(|stay| stay.code.name.as_bytes());
        Self(
            names.flat_map(|name| [name].into_iter().chain(tier_of(name))).map(Vec::from).collect(),
        )
    }

    /// Whether no native code could have it. A name that is made up in their style counts too.
    pub(crate) fn is_generated(&self, name: &[u8]) -> bool {
        self.0.contains(name) || tier_of(name).is_some_and(|tier| self.0.contains(tier))
    }
}

/// Two colons are C++'s or Rust's.
fn tier_of(name: &[u8]) -> Option<&[u8]> {
    let (tier, rest) = name.split_at(name.iter().position(|&byte| byte == b':')? + 1);
    (!rest.starts_with(b":")).then_some(tier)
}

/// One piece of code at one range of addresses, from its arrival until it left.
#[derive(Debug)]
pub(crate) struct Stay {
    pub(crate) pid: u32,
    pub(crate) code: Arc<Code>,
    pub(crate) addresses: Range<u64>,
    pub(crate) times_ns: Range<u64>,
    /// How far into the code cache it starts.
    pub(crate) cache_offset: u64,
}

/// What our own sampler saw of a run that a tool sampled for itself.
pub(crate) struct Control {
    pub(crate) samples: Vec<Sample>,
    /// It lost some samples.
    pub(crate) has_gaps: bool,
    /// The CPU time that one sample stands for.
    pub(crate) sample_seconds: f64,
    /// That of the whole program, with the kernel's work for it.
    pub(crate) cpu_seconds: f64,
}

impl Truth {
    /// For samples that we took. Fails if even one cannot be true.
    pub(crate) fn audit(&self) -> Result<(), String> {
        let Some((place, why)) = self.impossible.first() else { return Ok(()) };
        Err(format!(
            "the witness and the ledger disagree on {} of the samples, so nothing was judged: at \
             {place}, {why}. This is a bug in jitproof, not in the consumer",
            grouped(self.oracle.disagreed)
        ))
    }
}
