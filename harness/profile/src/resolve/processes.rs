//! The processes of a recording: where each came from, and what it had mapped when.

use std::collections::BTreeMap;
use std::iter;

use foldhash::{HashMap, HashSet};

use super::container::Container;
use super::lineage::{Lineage, Moment};
use super::memory::{Backing, ProgramText};
use super::native::{Location, Module};
use super::timeline::{Overlay, Span};
use crate::formats::recording::{Mapping, ProcessFacts, Recording, ThreadChange, ThreadEvent};

pub(crate) struct Processes {
    pub(crate) lineage: Lineage,
    by_pid: BTreeMap<u32, Process>,
    /// By the index of the recording's mapping.
    mapped: Vec<Mapped>,
    pub(crate) modules: Vec<Module>,
    /// The last that each thread had, by its pid and tid.
    names: HashMap<(u32, u32), Vec<u8>>,
}

#[derive(Default)]
pub(crate) struct Process {
    mappings: Option<Overlay>,
    first_sample_ns: Option<u64>,
    pub(crate) facts: Option<ProcessFacts>,
    pub(crate) container: Option<Container>,
    /// When its last thread ended, if it did while it was recorded.
    pub(crate) exit_ns: Option<u64>,
}

struct Mapped {
    pid: u32,
    time_ns: u64,
    /// An address plus this is an offset in the module.
    shift: u64,
    backing: Backing<usize>,
}

/// The mapping at an address.
#[derive(Clone, Copy)]
pub(crate) struct Memory<'a> {
    /// Who made it: the process itself, or an ancestor.
    pub(crate) pid: u32,
    pub(crate) mapped_ns: u64,
    /// A module comes with the address's offset in it.
    pub(crate) backing: Backing<(&'a Module, u64)>,
}

impl Processes {
    /// Takes what `recording` kept of modules. A file that was changed after `changed_by_ns` of a
    /// mapping's time, on the wall clock, is not the one that was mapped.
    pub(super) fn new(
        recording: &mut Recording,
        first_sample_ns: HashMap<u32, u64>,
        changed_by_ns: impl Fn(u64) -> u64,
    ) -> Self {
        let lineage = Lineage::of(recording);
        let mut by_pid: BTreeMap<_, _> =
            lineage.pids().map(|it| (it, Process::default())).collect();
        let Recording { mappings, context, .. } = recording;
        for (pid, time_ns) in first_sample_ns {
            by_pid.entry(pid).or_default().first_sample_ns = Some(time_ns);
        }
        context.processes.iter().for_each(|&it| by_pid.entry(it.pid).or_default().facts = Some(it));
        let (mut modules, mut module_indexes) = (Vec::new(), HashMap::default());
        let (mut mapped, mut mappings_by_pid) = (Vec::new(), BTreeMap::<u32, Vec<_>>::new());
        let (mut programs, mut looked_for) =
            (HashMap::<_, ProgramText>::default(), HashSet::default());
        for mapping in mappings {
            let life = lineage.moment(mapping.pid, mapping.time_ns);
            if !life.is_forked() {
                programs.entry((life.pid, life.since_ns)).or_default().follow(mapping);
            }
            let &mut Mapping { pid, time_ns, ref addresses, file_offset, ref path, ref file } =
                mapping;
            let (addresses, key) = (addresses.clone(), (path.clone(), file.clone()));
            let process = by_pid.entry(pid).or_default();
            let backing = Backing::of(mapping, || {
                if life.last_ns == u64::MAX && process.facts.is_none() && looked_for.insert(pid) {
                    process.container = Container::of(mapping);
                }
                let index = *module_indexes.entry(key).or_insert_with(|| {
                    modules.push(Module::new(Location::new(mapping, changed_by_ns(time_ns))));
                    modules.len() - 1
                });
                modules[index]
                    .location
                    .roots
                    .extend(process.container.as_ref().map(|it| it.root.clone()));
                index
            });
            let shift = file_offset.wrapping_sub(addresses.start);
            mappings_by_pid.entry(pid).or_default().push((mapped.len(), time_ns, addresses));
            mapped.push(Mapped { pid, time_ns, shift, backing });
        }
        for kept in context.modules.drain(..) {
            if let Some(&index) = module_indexes.get(&(kept.path.clone(), kept.file.clone())) {
                modules[index].add_kept(kept);
            }
        }
        for (pid, mappings) in mappings_by_pid {
            by_pid.entry(pid).or_default().mappings = Some(Overlay::new(mappings.into_iter()));
        }
        let names = follow_threads(&context.threads, &mut by_pid);
        Self { lineage, by_pid, mapped, modules, names }
    }

    pub(crate) fn pids(&self) -> impl Iterator<Item = u32> {
        self.by_pid.keys().copied()
    }

    pub(crate) fn get(&self, pid: u32) -> Option<&Process> {
        self.by_pid.get(&pid)
    }

    pub(crate) fn has_mappings(&self) -> bool {
        !self.mapped.is_empty()
    }

    /// The process as it began, if the recording saw that.
    pub(crate) fn birth(&self, pid: u32) -> Option<Moment> {
        let first_ns = self.by_pid.get(&pid)?.first_sample_ns;
        self.lineage.birth(pid).filter(|birth| first_ns.is_none_or(|it| birth.time_ns <= it))
    }

    pub(crate) fn ancestry(&self, pid: u32, time_ns: u64) -> impl Iterator<Item = Moment> {
        self.lineage.ancestry(pid, time_ns)
    }

    /// Narrows `span` to times at which the answer is the same.
    pub(crate) fn memory_at(
        &self,
        pid: u32,
        time_ns: u64,
        address: u64,
        span: &mut Span,
    ) -> Option<Memory<'_>> {
        let mapped = self.ancestry(pid, time_ns).enumerate().find_map(|(depth, moment)| {
            // An ancestor is always looked at as it was at the fork.
            let span = if depth == 0 { &mut *span } else { &mut Span::default() };
            span.narrow(moment.since_ns, moment.last_ns);
            let index = self.by_pid.get(&moment.pid)?.mappings.as_ref()?.find(
                moment.time_ns,
                address,
                span,
            )?;
            // Time 0 is for what a process had when recording began, which may be after its fork.
            let is_first = || {
                self.birth(moment.pid)
                    .is_some_and(|it| it.is_forked() && it.since_ns == moment.since_ns)
            };
            Some(&self.mapped[index])
                .filter(|it| it.time_ns >= moment.since_ns || it.time_ns == 0 && is_first())
        })?;
        let backing = match mapped.backing {
            Backing::Private => Backing::Private,
            Backing::Shared => Backing::Shared,
            Backing::MemoryFile => Backing::MemoryFile,
            Backing::Module(index) => {
                Backing::Module((&self.modules[index], address.wrapping_add(mapped.shift)))
            }
        };
        Some(Memory { pid: mapped.pid, mapped_ns: mapped.time_ns, backing })
    }

    /// Whether a later life of the same pid had generated code at `address` too.
    pub(crate) fn is_reused_by_later_life(&self, moment: Moment, address: u64) -> bool {
        let next = |it: &Moment| Some(self.lineage.moment(it.pid, it.last_ns.checked_add(1)?));
        iter::successors(next(&moment), next).any(|later| {
            let memory = self.memory_at(later.pid, later.last_ns, address, &mut Span::default());
            memory.is_some_and(|it| !matches!(it.backing, Backing::Module(_)))
        })
    }

    /// The last name that it had, or else its process's.
    pub(crate) fn thread_name(&self, pid: u32, tid: u32) -> &[u8] {
        let mains = self.ancestry(pid, u64::MAX).map(|moment| (moment.pid, moment.pid));
        iter::once((pid, tid))
            .chain(mains)
            .find_map(|thread| self.names.get(&thread))
            .map_or(&[], Vec::as_slice)
    }
}

/// Gives the threads' last names, and notes when each process ended.
fn follow_threads(
    events: &[ThreadEvent],
    by_pid: &mut BTreeMap<u32, Process>,
) -> HashMap<(u32, u32), Vec<u8>> {
    let (mut names, mut pid_by_tid) = (HashMap::<_, Vec<u8>>::default(), HashMap::default());
    let mut running = HashMap::<u32, HashSet<u32>>::default();
    for &ThreadEvent { pid, tid, time_ns, ref change } in events {
        let threads = running.entry(pid).or_default();
        let name = match change {
            ThreadChange::Born(maker) => {
                pid_by_tid.get(maker).and_then(|&it| names.get(&(it, *maker))).cloned()
            }
            ThreadChange::Named(name) | ThreadChange::Exec(name) => Some(name.clone()),
            ThreadChange::Exited => None,
        };
        names.extend(name.map(|name| ((pid, tid), name)));
        pid_by_tid.insert(tid, pid);
        if *change == ThreadChange::Exited {
            threads.remove(&tid)
        } else {
            threads.insert(tid)
        };
        if let Some(process) = by_pid.get_mut(&pid) {
            process.exit_ns = threads.is_empty().then_some(time_ns);
        }
    }
    names
}
