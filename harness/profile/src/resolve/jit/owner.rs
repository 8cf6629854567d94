//! Which process of a recording wrote a file. A pid does not settle it: in a container, a process
//! knows itself by another.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::candidate::Candidate;
use crate::formats::file::{base_name, without_deleted};
use crate::formats::kind::{Format, pid_in};
use crate::formats::recording::Mapping;
use crate::resolve::memory::Backing;
use crate::resolve::run::Run;
use crate::resolve::timeline::{Span, Timeline};

/// So many of a process's addresses are enough to tell its file from another's.
const ADDRESSES_TRIED: usize = 4096;

pub(super) struct Owners<'a> {
    run: &'a Run,
    /// The mappings that are named like jitdumps, by those names.
    markers: BTreeMap<&'a str, Vec<&'a Mapping>>,
    /// The processes that may know themselves by a pid.
    pids_by_own_pid: HashMap<u32, Vec<u32>>,
    generated_addresses: OnceCell<BTreeMap<u32, BTreeSet<u64>>>,
}

impl<'a> Owners<'a> {
    pub(super) fn new(run: &'a Run) -> Self {
        let (mut markers, mut inner_pids) = (BTreeMap::<_, Vec<_>>::new(), HashMap::default());
        for mapping in &run.recording.mappings {
            let name =
                str::from_utf8(base_name(without_deleted(&mapping.path))).unwrap_or_default();
            if name.starts_with("jit") && name.ends_with(".dump") {
                markers.entry(name).or_default().push(mapping);
                // One from before the recording may have been inherited, and then has the parent's pid.
                let named = pid_in(name, "jit-", ".dump").filter(|_| mapping.time_ns > 0);
                inner_pids.extend(named.map(|inner_pid| (mapping.pid, inner_pid)));
            }
        }
        let facts = run.recording.context.processes.iter().filter(|it| it.inner_pid != it.pid);
        inner_pids.extend(facts.map(|it| (it.pid, it.inner_pid)));
        let mut pids_by_own_pid = HashMap::<_, Vec<_>>::default();
        for pid in run.processes.pids() {
            let own_pids =
                inner_pids.get(&pid).copied().filter(|&it| it != pid).into_iter().chain([pid]);
            own_pids.for_each(|own_pid| pids_by_own_pid.entry(own_pid).or_default().push(pid));
        }
        Self { run, markers, pids_by_own_pid, generated_addresses: OnceCell::new() }
    }

    pub(super) fn markers(&self) -> impl Iterator<Item = &'a Mapping> {
        self.markers.values().flatten().copied()
    }

    /// The mapping by which its process pointed to a jitdump, which may since have been renamed.
    pub(super) fn marker_of(&self, candidate: &Candidate) -> Option<&'a Mapping> {
        let usual_name = candidate.pid.map(|pid| format!("jit-{pid}.dump"));
        let names = [Some(&candidate.name), usual_name.as_ref()].into_iter().flatten();
        let markers = names.filter_map(|name| self.markers.get(name.as_str())).flatten().copied();
        let may_own = |it: &&Mapping| {
            candidate.format == Format::Jitdump
                && candidate.origin.pid().is_none_or(|pid| pid == it.pid)
        };
        markers.filter(may_own).min_by_key(|mapping| {
            let apart_ns = mapping.time_ns.abs_diff(candidate.first_time.unwrap_or(0));
            (Some(mapping.pid) != candidate.pid, apart_ns)
        })
    }

    /// The processes that it can be of, going by all but its addresses.
    pub(super) fn plausible(&self, candidate: &Candidate) -> Vec<u32> {
        match (
            candidate.origin.pid().or_else(|| Some(self.marker_of(candidate)?.pid)),
            candidate.pid,
        ) {
            (Some(pid), _) => vec![pid],
            (None, own_pid) => own_pid.into_iter().flat_map(|it| self.known_as(it)).collect(),
        }
    }

    fn known_as(&self, own_pid: u32) -> impl Iterator<Item = u32> {
        self.pids_by_own_pid.get(&own_pid).into_iter().flatten().copied()
    }

    /// Of `pids`, the one with the most sampled addresses that the file covers, if any has some.
    pub(super) fn best_covered(&self, timeline: &Timeline, pids: &[u32]) -> Option<u32> {
        let covered = |pid: &u32| {
            let is_covered = |&&address: &&u64| {
                timeline.pids().any(|own_pid| timeline.ever_at(own_pid, address).next().is_some())
            };
            self.generated_addresses().get(pid).map_or(0, |it| it.iter().filter(is_covered).count())
        };
        let counts = pids.iter().map(|pid| (covered(pid), *pid));
        counts.filter(|&(count, _)| count > 0).max().map(|(_, pid)| pid)
    }

    /// The processes with samples outside any program or library.
    pub(super) fn with_generated_code(&self) -> impl Iterator<Item = u32> {
        self.generated_addresses().keys().copied()
    }

    fn generated_addresses(&self) -> &BTreeMap<u32, BTreeSet<u64>> {
        self.generated_addresses.get_or_init(|| {
            let mut by_pid = BTreeMap::<_, BTreeSet<_>>::new();
            self.run.for_each_sample(|sample| {
                let memory = self.run.processes.memory_at(
                    sample.pid,
                    sample.time_ns,
                    sample.address,
                    &mut Span::default(),
                );
                let is_native = memory.is_some_and(|it| matches!(it.backing, Backing::Module(_)));
                if !is_native && !sample.is_in_kernel {
                    let addresses = by_pid.entry(sample.pid).or_default();
                    if addresses.len() < ADDRESSES_TRIED {
                        addresses.insert(sample.address);
                    }
                }
            });
            by_pid
        })
    }

    /// `owner`, and then the children that wrote to the file that they inherited from it.
    pub(super) fn all_of(
        &self,
        candidate: &Candidate,
        timeline: &Timeline,
        owner: u32,
    ) -> Vec<(u32, u32)> {
        let stated = candidate.pid.filter(|&pid| timeline.pids().any(|it| it == pid));
        let own_pid = stated.or(timeline.pids().next()).unwrap_or(0);
        let is_child = |pid: &u32| {
            self.run.processes.ancestry(*pid, u64::MAX).skip(1).any(|it| it.pid == owner)
        };
        let others = timeline.pids().filter(|&pid| pid != own_pid).filter_map(|other| {
            let same = Some(other)
                .filter(|&pid| owner == own_pid && self.run.processes.get(pid).is_some());
            Some((same.or_else(|| self.known_as(other).find(is_child))?, other))
        });
        [(owner, own_pid)].into_iter().chain(others).collect()
    }
}
