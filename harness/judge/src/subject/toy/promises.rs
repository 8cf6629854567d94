//! What a scenario says that a run of it does. Unless the run did, a pass would prove nothing.

use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;

use jitproof_consumers::text::{excerpt, grouped};
use jitproof_vm::Stats;
use serde::Deserialize;

use crate::truth::{Hit, Stack, inlining};

/// A thread or process counts once it has this many samples in generated code.
const BUSY_SAMPLES: u64 = 25;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AtLeast {
    loads: u64,
    moves: u64,
    frees: u64,
    reuses: u64,
    optimisations: u64,
    deoptimisations: u64,
    threads: u64,
    pub(super) processes: u64,
}

/// Where samples fall, as the source alone tells it. The ledger is held against this, which
/// catches a mistake in the compiler's tables: the ledger and the agent would share that.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Hot {
    /// The least share of the samples in generated code. Even with 0, there must be some.
    #[serde(default)]
    percent: u8,
    /// The fewest samples.
    #[serde(default)]
    samples: usize,
    pub(super) phase: Option<String>,
    /// The start of the code's name.
    #[serde(default)]
    code: String,
    line: Option<u32>,
    /// (callee, line of the call), outermost first.
    inlined: Option<Vec<(String, u32)>>,
    /// In a range of the code other than its first.
    #[serde(default)]
    cold: bool,
    /// The fewest generated frames on the stack.
    depth: Option<usize>,
    /// Where the frame pointer is the caller's.
    #[serde(default)]
    frameless: bool,
    /// The most time since the code was loaded.
    pub(super) within_us: Option<u64>,
}

impl AtLeast {
    pub(super) fn confirm_events(&self, stats: Stats) -> Result<(), String> {
        at_least("loads", self.loads, stats.loads)?;
        at_least("moves", self.moves, stats.moves)?;
        at_least("frees", self.frees, stats.frees)?;
        at_least("reuses", self.reuses, stats.reuses)?;
        at_least("optimisations", self.optimisations, stats.optimisations)?;
        at_least("deoptimisations", self.deoptimisations, stats.deoptimisations)
    }

    pub(super) fn confirm_samples(&self, hits: &[Hit]) -> Result<(), String> {
        let busy = |id: fn(&Hit) -> u32| {
            tally(hits.iter().map(id)).values().filter(|&&count| count >= BUSY_SAMPLES).count()
        };
        at_least("busy threads", self.threads, busy(|hit| hit.place.tid) as u64)?;
        at_least("busy processes", self.processes, busy(|hit| hit.place.pid) as u64)
    }
}

fn at_least(what: &str, promised: u64, done: u64) -> Result<(), String> {
    if done >= promised {
        return Ok(());
    }
    Err(format!("the scenario promises {} {what} and made {}", grouped(promised), grouped(done)))
}

fn tally<T: Eq + Hash>(items: impl Iterator<Item = T>) -> HashMap<T, u64> {
    let mut counts = HashMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

impl Hot {
    pub(super) fn confirm(&self, hits: &[Hit]) -> Result<(), String> {
        let in_phase =
            |hit: &&Hit| self.phase.is_none() || hit.phase.as_deref() == self.phase.as_deref();
        let hits: Vec<_> = hits.iter().filter(in_phase).collect();
        let fitting = hits.iter().filter(|hit| self.fits(hit)).count();
        let share = if 100 * fitting < usize::from(self.percent) * hits.len() {
            format!("at least {}%", self.percent)
        } else if fitting < self.samples {
            format!("at least {}", self.samples)
        } else if fitting == 0 {
            "some".into()
        } else {
            return Ok(());
        };
        let places = tally(hits.iter().map(|hit| Self::at(hit).to_string()));
        let hottest = places.into_iter().max_by(|a, b| (a.1, &a.0).cmp(&(b.1, &b.0)));
        Err(format!(
            "the scenario states that {share} of the samples fall{self}, and the ledger puts \
             {fitting} of {} there. The most are{}",
            hits.len(),
            hottest.map_or(" nowhere".into(), |(place, _)| place)
        ))
    }

    fn fits(&self, hit: &Hit) -> bool {
        hit.code.name.starts_with(&self.code)
            && self.line.is_none_or(|line| line_of(hit) == Some(line))
            && self.inlined.as_ref().is_none_or(|calls| *calls == hit.inlined)
            && (hit.is_frameless || !self.frameless)
            && self.within_us.is_none_or(|limit| hit.age_ns / 1000 <= limit)
            && (hit.is_cold || !self.cold)
            && self
                .depth
                .is_none_or(|depth| hit.stack.as_ref().is_some_and(|it| frames(it) >= depth))
    }

    /// The statement that would describe `hit`.
    fn at(hit: &Hit) -> Self {
        let (code, line, cold) = (hit.code.name.clone(), line_of(hit), hit.is_cold);
        let inlined = Some(hit.inlined.clone()).filter(|calls| !calls.is_empty());
        Self { code, line, inlined, cold, ..Self::default() }
    }
}

fn line_of(hit: &Hit) -> Option<u32> {
    hit.line.as_ref().map(|&(_, line)| line)
}

fn frames(stack: &Stack) -> usize {
    stack.frames.len() + stack.outer.as_ref().map_or(0, Vec::len)
}

/// Each part starts with a space.
impl fmt::Display for Hot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.cold { " in the cold part of" } else { " in" })?;
        match &*self.code {
            "" => write!(f, " any code")?,
            code => write!(f, " `{}`", excerpt(code))?,
        }
        self.line.iter().try_for_each(|line| write!(f, " on line {line}"))?;
        self.inlined.iter().try_for_each(|calls| write!(f, " with {}", inlining(calls)))?;
        self.depth.iter().try_for_each(|depth| write!(f, " at least {depth} frames deep"))?;
        f.write_str(if self.frameless { " with no frame set up" } else { "" })?;
        self.within_us.iter().try_for_each(|us| write!(f, " within {us} us of its load"))?;
        self.phase.iter().try_for_each(|phase| write!(f, " during the phase {phase:?}"))
    }
}
