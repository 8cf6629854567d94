//! Replays each process's ledger against its samples.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use jitproof_consumers::text::excerpt;
use jitproof_profile::Sample;
use jitproof_vm::Stats;
use jitproof_vm::ledger::{self, Entry};

use super::cache::{Cache, Owner};
use super::paths::Paths;
use super::stays::stays;
use crate::subject::toy::order::PROGRAM;
use crate::truth::{Hit, Names, Place, Stack, Truth};

/// What is known of the program's stacks.
#[derive(Clone, Copy, Default)]
pub(in crate::subject::toy) struct Replay {
    /// A copy may be too small for the frames that are judged.
    pub(in crate::subject::toy) measures_copies: bool,
    /// A copy holds every frame, with the native ones between them.
    pub(in crate::subject::toy) has_whole_copies: bool,
}

/// What all the code caches did.
pub(in crate::subject::toy) fn stats(ledgers: &[Vec<Entry>]) -> Stats {
    let mut all = Stats::default();
    for ledger in ledgers {
        let Some(Entry::End { stats, .. }) = ledger.last() else { continue };
        all.loads += stats.loads;
        all.moves += stats.moves;
        all.frees += stats.frees;
        all.reuses += stats.reuses;
        all.optimisations += stats.optimisations;
        all.deoptimisations += stats.deoptimisations;
    }
    all
}

impl Replay {
    pub(in crate::subject::toy) fn truth(
        self,
        ledgers: &[Vec<Entry>],
        samples: &[Sample],
        needs_witness: bool,
    ) -> Result<Truth, String> {
        let mut truth = Truth { files: [PROGRAM.into()].into(), ..Truth::default() };
        let mut samples: Vec<_> = samples.iter().collect();
        samples.sort_by_key(|sample| sample.time_ns);
        for ledger in ledgers {
            self.add_process(&mut truth, ledger, &mut samples, needs_witness)?;
        }
        // Under a forked child's frames lie its parent's, of which its witness knows nothing.
        let starts = ledgers.iter().filter_map(|ledger| match ledger.first()? {
            Entry::Start { time_ns, pid, .. } => Some((*time_ns, *pid)),
            _ => None,
        });
        let first_pid = starts.min().map(|it| it.1);
        let forked = truth.hits.iter_mut().filter(|hit| Some(hit.place.pid) != first_pid);
        forked.flat_map(|hit| &mut hit.stack).for_each(|stack| stack.outer = None);
        truth.native = samples.into_iter().map(Place::of).collect();
        truth.hits.sort_by_key(|hit| hit.place.time_ns);
        truth.names = Names::of(&truth.stays);
        truth.oracle.disagreed = truth.impossible.len() as u64;
        if let [ledger] = ledgers {
            truth.phases.extend(ledger.iter().filter_map(|entry| match entry {
                Entry::Phase { time_ns, name } => Some((*time_ns, name.clone())),
                _ => None,
            }));
        }
        Ok(truth)
    }

    /// Takes the samples that are in its code cache out of `samples`.
    fn add_process(
        self,
        truth: &mut Truth,
        ledger: &[Entry],
        samples: &mut Vec<&Sample>,
        needs_witness: bool,
    ) -> Result<(), String> {
        let [
            Entry::Start { pid, time_ns: start_ns, cache: bounds, witness, .. },
            changes @ ..,
            Entry::End { time_ns: end_ns, .. },
        ] = ledger
        else {
            return Err("the VM's ledger is cut short".into());
        };
        let (mut cache, paths) = (Cache::new(changes), Paths::new(changes));
        truth.stays.extend(stays(*pid, bounds.start, changes, *end_ns, &paths));

        // The process may run another program before or after, with other code at these addresses.
        let lifetime_ns = start_ns.unwrap_or(0)..=*end_ns;
        let is_in_cache = |it: &mut &Sample| {
            it.pid == *pid && bounds.contains(&it.address) && lifetime_ns.contains(&it.time_ns)
        };
        let file: Arc<str> = PROGRAM.into();
        for sample in samples.extract_if(.., is_in_cache) {
            cache.advance_to(sample.time_ns)?;
            let place = Place::of(sample);
            let Some(owner) = cache.owner(sample.address) else {
                truth.impossible.push((place, "no code was at that address".into()));
                continue;
            };
            let mut stack = match sample.register {
                _ if !witness => None,
                None if needs_witness => return Err("a sample lacks the witness register".into()),
                None => None,
                Some(register) => match cross_examine(truth, &owner, register, &paths) {
                    Ok(stack) => stack,
                    Err(why) => {
                        truth.impossible.push((place, why));
                        continue;
                    }
                },
            };
            let Owner { code, offset, loaded_at_ns, is_cold } = owner;
            let is_frameless = code.frameless.iter().any(|offsets| covers(offsets, offset));
            if let Some(stack) = &mut stack {
                let mut beyond = sample.callers.iter().skip(stack.frames.len().saturating_sub(1));
                stack.has_stray_callers =
                    beyond.any(|address| bounds.contains(&address.wrapping_sub(1)));
                stack.is_whole_in_copy = self.has_whole_copies;
                if self.measures_copies {
                    stack.frames_in_copy = frames_in_copy(sample, stack.frames.len(), is_frameless);
                }
            }
            let line = code.lines.iter().rfind(|entry| u64::from(entry.offset) <= offset);
            truth.hits.push(Hit {
                place,
                cache_offset: sample.address - bounds.start,
                code: paths.code(code.id).clone(),
                line: line.map(|entry| (file.clone(), entry.line)),
                inlined: inlined(code, line.and_then(|entry| entry.inline)),
                is_frameless,
                is_cold,
                age_ns: sample.time_ns - loaded_at_ns,
                phase: cache.phase.clone(),
                stack,
            });
        }
        Ok(())
    }
}

/// Takes the stack from the witness, and holds the witness against the ledger.
fn cross_examine(
    truth: &mut Truth,
    &Owner { code, offset, .. }: &Owner,
    register: u64,
    paths: &Paths,
) -> Result<Option<Stack>, String> {
    let hand_over = code.hand_overs.iter().find(|over| covers(&over.offsets, offset));
    let stack = paths.stack(code.id, register, hand_over.map(|over| over.holder));
    let witnessed_id = if hand_over.is_some() {
        truth.oracle.exempt += 1;
        // Just after a call has returned, the witness's path still names this code.
        stack.as_ref().map_or(code.id, |stack| stack.frames.first().map_or(0, |top| top.id))
    } else {
        truth.oracle.witnessed += 1;
        register as u32
    };
    if witnessed_id == code.id {
        return Ok(stack);
    }
    let (name, id) = (excerpt(&code.name), code.id);
    Err(format!(
        "the ledger has `{name}`+{offset:#x} (id {id}) and the witness has id {witnessed_id}"
    ))
}

fn inlined(code: &ledger::Code, innermost: Option<u32>) -> Vec<(String, u32)> {
    let call = |index: Option<u32>| code.inlines.get(index? as usize);
    let chain =
        iter::successors(call(innermost), |inner| call(inner.parent)).take(code.inlines.len());
    let mut chain: Vec<_> = chain.map(|call| (call.name.clone(), call.call_line)).collect();
    chain.reverse();
    chain
}

/// For [`Stack::frames_in_copy`]. Every caller must keep a frame pointer.
fn frames_in_copy(sample: &Sample, depth: usize, is_frameless: bool) -> Option<usize> {
    let copy = sample.stack.as_ref()?;
    let record = |address: u64| {
        let index = usize::try_from(address.checked_sub(copy.stack_pointer)? / 8).ok()?;
        copy.words.get(index..)?.first_chunk().map(|&[next, _return_address]| next)
    };
    let records = iter::successors(record(copy.frame_pointer), |&next| record(next));
    let reached = 1 + usize::from(is_frameless) + records.take(depth).count();
    (reached < depth).then_some(reached)
}

fn covers(offsets: &Range<u32>, offset: u64) -> bool {
    u32::try_from(offset).is_ok_and(|offset| offsets.contains(&offset))
}
