//! What was really running at each sample: the ledger's answer, audited by the witness.
//!
//! This shares no code with the profiler's timeline, where the same mistake would cancel out.

mod cache;
mod hit;
mod paths;
#[cfg(test)]
pub(crate) mod tests;

use std::ops::AddAssign;

use jitproof_profile::Sample;
use jitproof_vm::Stats;
use jitproof_vm::ledger::Entry;
use serde::{Deserialize, Serialize};

use crate::text::{excerpt, grouped};
use cache::Cache;
pub(crate) use hit::Hit;
use paths::Paths;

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
            Entry::Start { pid, time_ns: start_ns, cache: bounds, witness, .. },
            changes @ ..,
            Entry::End { time_ns: end_ns, stats, .. },
        ] = ledger
        else {
            return Err("the VM's ledger is cut short".into());
        };
        self.stats.loads += stats.loads;
        self.stats.moves += stats.moves;
        self.stats.frees += stats.frees;
        self.stats.reuses += stats.reuses;
        self.stats.optimisations += stats.optimisations;
        self.stats.deoptimisations += stats.deoptimisations;
        self.phases_entered.extend(changes.iter().filter_map(|entry| match entry {
            Entry::Phase { name, .. } => Some(name.clone()),
            _ => None,
        }));

        // Under perf the VM starts twice in one process, and the first start's libraries may have
        // stood where the cache does.
        let lifetime_ns = start_ns.unwrap_or(0)..=*end_ns;
        let mut samples: Vec<_> = samples
            .iter()
            .filter(|sample| sample.pid == *pid && bounds.contains(&sample.address))
            .filter(|sample| lifetime_ns.contains(&sample.time_ns))
            .collect();
        samples.sort_by_key(|sample| sample.time_ns);
        let (mut cache, paths) = (Cache::new(changes), Paths::new(changes));
        for sample in samples {
            cache.advance_to(sample.time_ns)?;
            let Some(mut hit) = cache.hit(sample) else {
                self.disagree(sample, "code was running where the ledger has none".into());
                continue;
            };
            if *witness {
                let register = sample.register.ok_or("a sample lacks the witness register")?;
                self.cross_examine(&mut hit, register, &paths);
            }
            self.hits.push(hit);
        }
        Ok(())
    }

    /// Takes the stack from the witness, and holds the witness against the ledger.
    fn cross_examine(&mut self, hit: &mut Hit<'a>, register: u64, paths: &Paths<'a>) {
        let Hit { sample, code, offset, .. } = *hit;
        let hand_over = code.hand_overs.iter().find(|over| hit::covers(&over.offsets, offset));
        hit.stack = paths.stack(code, register, hand_over.map(|over| over.holder));
        let witnessed_id = if hand_over.is_some() {
            self.oracle.exempt += 1;
            // Just after a call has returned, the witness's path still names this code.
            hit.stack.as_ref().map_or(code.id, |stack| stack.first().map_or(0, |top| top.id))
        } else {
            self.oracle.witnessed += 1;
            register as u32
        };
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
