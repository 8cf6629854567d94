//! Loads and moves, each held against the code that was there before.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use crate::formats::by_index::ByIndex;
use crate::formats::lint::findings::{Findings, Place};
use crate::formats::lint::names::Quoted;
use crate::formats::lint::rules;
use crate::formats::marks::TOMBSTONE;

#[derive(Clone)]
pub(super) struct Code {
    pub(super) pid: u32,
    pub(super) index: u64,
    pub(super) range: Range<u64>,
    pub(super) name: Rc<[u8]>,
}

struct Live {
    code: Code,
    /// Where perf's mapping ends: past the code, if that has unwind data.
    mapping_end: u64,
}

#[derive(Default)]
pub(super) struct Memory {
    /// By pid and index, at the latest address.
    loaded: ByIndex<Code>,
    /// By pid and start. There is no unload, so code is live until any of it is covered.
    live: BTreeMap<(u32, u64), Live>,
    /// Whether code was loaded over other code that had no tombstone.
    frees_silently: bool,
    /// Empty, and kept for its allocation.
    spare: Vec<u64>,
}

#[derive(Default)]
struct Evicted {
    /// The name of one code that was there.
    covered: Option<Rc<[u8]>>,
    /// The name and `mapping_end` of the nearest code that is left below.
    before: Option<(Rc<[u8]>, u64)>,
}

impl Memory {
    /// `mapped_bytes` is the `mapped_size` of its unwind data.
    pub(super) fn load(
        &mut self,
        code: Code,
        mapped_bytes: u64,
        place: Place,
        findings: &mut Findings,
    ) {
        let (Code { pid, index, range: Range { start, end }, .. }, name) =
            (code.clone(), Quoted(&code.name));
        let mut add = |rule, message: std::fmt::Arguments<'_>| findings.add(rule, place, message);
        match self.loaded.insert((pid, index), code.clone()) {
            Some(old) if old.name == code.name && size_bytes(&old.range) == end - start => {
                add(
                    &rules::REPEATED_LOAD,
                    format_args!("{name} is loaded again with code index {index}"),
                );
            }
            Some(old) => {
                let old = Quoted(&old.name);
                add(
                    &rules::REPEATED_INDEX,
                    format_args!(
                        "{name} has code index {index}, as {old} had, and perf keeps only the \
                         later for both"
                    ),
                );
            }
            None => {}
        }
        if start == end {
            return match self
                .last_before(pid, start.saturating_add(1))
                .filter(|it| it.code.range.end > start)
            {
                Some(old) => {
                    let old = Quoted(&old.code.name);
                    add(
                        &rules::EMPTY_LOAD_IN_CODE,
                        format_args!(
                            "{name} has size 0 and lies in {old}, which samply then forgets"
                        ),
                    )
                }
                None => add(&rules::EMPTY_CODE, format_args!("{name} has size 0")),
            };
        }

        let Evicted { covered, before } = self.evict(pid, start..end);
        if *code.name == *TOMBSTONE {
            return;
        }
        self.frees_silently = self.frees_silently || covered.is_some_and(|name| name != code.name);
        let mapping_end = match mapped_bytes {
            0 => end,
            _ => {
                start.saturating_add((end - start).next_multiple_of(8)).saturating_add(mapped_bytes)
            }
        };
        if mapping_end > end
            && let Some((_, next)) = self.live.range((pid, end)..(pid, mapping_end)).next()
        {
            let next = Quoted(&next.code.name);
            add(
                &rules::UNWIND_OVERLAP,
                format_args!("perf maps the unwind data of {name} over {next}"),
            );
        }
        if let Some((before, _)) = before.filter(|&(_, mapping_end)| mapping_end > start) {
            let before = Quoted(&before);
            add(
                &rules::UNWIND_COVERED,
                format_args!("{name} lies where perf maps the unwind data of {before}"),
            );
        }
        self.live.insert((pid, start), Live { code, mapping_end });
    }

    pub(super) fn relocate(
        &mut self,
        (pid, index): (u32, u64),
        old_address: u64,
        to: Range<u64>,
        place: Place,
        findings: &mut Findings,
    ) {
        let load_may_be_lost = findings.has_losses();
        let mut add = |rule, message: std::fmt::Arguments<'_>| findings.add(rule, place, message);
        let Some(code) = self.loaded.get_mut((pid, index)) else {
            if load_may_be_lost {
                return;
            }
            return add(
                &rules::UNKNOWN_CODE,
                format_args!("the move is of code index {index}, which no load before it has"),
            );
        };
        let (from, name) = (std::mem::replace(&mut code.range, to.clone()), Quoted(&code.name));
        let (old_bytes, new_bytes) = (size_bytes(&from), size_bytes(&to));
        if old_bytes != new_bytes {
            add(
                &rules::MOVE_MISMATCH,
                format_args!("the move changes the size of {name} from {old_bytes} to {new_bytes}"),
            );
        } else if old_address != from.start {
            add(
                &rules::MOVE_MISMATCH,
                format_args!(
                    "the move is from {old_address:#x}, but {name} is at {:#x}, so samply does \
                     not move it",
                    from.start
                ),
            );
        }
        let code = code.clone();
        if self.live.get(&(pid, from.start)).is_some_and(|live| live.code.index == index) {
            self.live.remove(&(pid, from.start));
        }
        if !to.is_empty() {
            self.evict(pid, to.clone());
            self.live.insert((pid, to.start), Live { code, mapping_end: to.end });
        }
    }

    /// A neighbour under unwind data may be long dead, if the writer is one that does not say.
    pub(super) fn finish(&self, findings: &mut Findings) {
        if self.frees_silently {
            findings.reclassify(&rules::UNWIND_OVERLAP, &rules::UNWIND_OVER_OLD_CODE);
        }
    }

    fn last_before(&self, pid: u32, address: u64) -> Option<&Live> {
        let (_, last) = self.live.range(..(pid, address)).next_back()?;
        (last.code.pid == pid).then_some(last)
    }

    fn evict(&mut self, pid: u32, range: Range<u64>) -> Evicted {
        let (mut evicted, mut starts) = (Evicted::default(), std::mem::take(&mut self.spare));
        let downwards = self.live.range(..(pid, range.end)).rev().map(|(_, live)| live);
        for Live { code, mapping_end } in downwards.take_while(|live| live.code.pid == pid) {
            if code.range.end <= range.start {
                evicted.before = Some((code.name.clone(), *mapping_end));
                break;
            }
            evicted.covered = Some(code.name.clone());
            starts.push(code.range.start);
        }
        starts.drain(..).for_each(|start| _ = self.live.remove(&(pid, start)));
        self.spare = starts;
        evicted
    }
}

fn size_bytes(range: &Range<u64>) -> u64 {
    range.end - range.start
}
