//! What was really running at each sample: the ledger's answer, audited by the witness.
//!
//! This shares no code with the profiler's timeline, where the same mistake would cancel out.

mod cache;
#[cfg(test)]
pub(crate) mod tests;

use std::ops::AddAssign;

use jitproof_profile::Sample;
use jitproof_vm::Stats;
use jitproof_vm::ledger::{Code, Entry};
use serde::Serialize;

use crate::text::{excerpt, grouped};
use cache::Cache;

/// How the witness's audit of the ledger went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Oracle {
    /// Samples whose register was held against the ledger.
    pub witnessed: u64,
    /// Samples at hand-over instructions, which the ledger alone judges.
    pub exempt: u64,
    /// Samples on which the two differ. Any at all makes a recording worthless.
    pub disagreed: u64,
}

impl AddAssign for Oracle {
    fn add_assign(&mut self, other: Self) {
        self.witnessed += other.witnessed;
        self.exempt += other.exempt;
        self.disagreed += other.disagreed;
    }
}

/// A sample in generated code, and the truth about it.
#[derive(Debug)]
pub(crate) struct Hit<'a> {
    pub(crate) sample: &'a Sample,
    pub(crate) code: &'a Code,
    pub(crate) phase: Option<&'a str>,
}

/// The truth about one recording.
#[derive(Debug, Default)]
pub(crate) struct Truth<'a> {
    pub(crate) hits: Vec<Hit<'a>>,
    pub(crate) oracle: Oracle,
    pub(crate) stats: Stats,
    pub(crate) phases_entered: Vec<String>,
    first_disagreement: Option<String>,
}

impl<'a> Truth<'a> {
    /// Replays each process's ledger against its samples.
    pub(crate) fn establish(
        ledgers: &'a [Vec<Entry>],
        samples: &'a [Sample],
    ) -> Result<Self, String> {
        let mut truth = Self::default();
        for ledger in ledgers {
            truth.add_process(ledger, samples)?;
        }
        Ok(truth)
    }

    /// Fails if the witness contradicted the ledger even once.
    pub(crate) fn audit(&self) -> Result<(), String> {
        let Some(example) = &self.first_disagreement else { return Ok(()) };
        Err(format!(
            "the witness and the ledger disagree on {} of the samples, so nothing was judged: \
             {example}. This is a bug in jitproof, not in the consumer",
            grouped(self.oracle.disagreed)
        ))
    }

    fn add_process(&mut self, ledger: &'a [Entry], samples: &'a [Sample]) -> Result<(), String> {
        let [
            Entry::Start { pid, cache: bounds, witness, .. },
            changes @ ..,
            Entry::End { stats, .. },
        ] = ledger
        else {
            return Err("the VM's ledger is cut short".into());
        };
        self.stats.loads += stats.loads;
        self.stats.moves += stats.moves;
        self.stats.frees += stats.frees;
        self.stats.reuses += stats.reuses;
        self.phases_entered.extend(changes.iter().filter_map(|entry| match entry {
            Entry::Phase { name, .. } => Some(name.clone()),
            _ => None,
        }));

        let mut samples: Vec<_> = samples
            .iter()
            .filter(|sample| sample.pid == *pid && bounds.contains(&sample.address))
            .collect();
        samples.sort_by_key(|sample| sample.time_ns);
        let mut cache = Cache::new(changes);
        for sample in samples {
            cache.advance_to(sample.time_ns)?;
            let Some((code, offset)) = cache.owner(sample.address) else {
                self.disagree(sample, "code was running where the ledger has none".into());
                continue;
            };
            if let Some(register) = sample.register.filter(|_| *witness) {
                self.cross_examine(sample, register, code, offset);
            }
            self.hits.push(Hit { sample, code, phase: cache.phase() });
        }
        Ok(())
    }

    fn cross_examine(&mut self, sample: &Sample, register: u64, code: &Code, offset: u64) {
        let mut hand_overs = code.hand_overs.iter().map(|hand_over| &hand_over.offsets);
        if hand_overs.any(|range| (range.start.into()..range.end.into()).contains(&offset)) {
            self.oracle.exempt += 1;
            return;
        }
        self.oracle.witnessed += 1;
        let witnessed_id = register as u32;
        if witnessed_id != code.id {
            let (name, id) = (excerpt(&code.name), code.id);
            let detail = format!(
                "the ledger has `{name}`+{offset:#x} (id {id}) and the witness has id {witnessed_id}"
            );
            self.disagree(sample, detail);
        }
    }

    fn disagree(&mut self, sample: &Sample, detail: String) {
        self.oracle.disagreed += 1;
        self.first_disagreement.get_or_insert_with(|| format!("{}, {detail}", place(sample)));
    }
}

/// When and where a sample was taken. The time is written as `perf script --ns` writes it.
pub(crate) fn place(sample: &Sample) -> String {
    let (seconds, nanoseconds) = (sample.time_ns / 1_000_000_000, sample.time_ns % 1_000_000_000);
    format!("at time {seconds}.{nanoseconds:09} and address {:#x}", sample.address)
}
