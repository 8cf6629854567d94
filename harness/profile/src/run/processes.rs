//! The processes of a recording: where each came from, and what it had mapped when.

use std::collections::BTreeMap;
use std::iter;

use foldhash::HashMap;

use crate::native::Module;
use crate::recording::{Context, without_build_mark};
use crate::timeline::Overlay;
use crate::{Lineage, Mapping, Moment, Recording, Sample};

pub(crate) struct Processes {
    lineage: Lineage,
    by_pid: BTreeMap<u32, Process>,
    /// By the index of the recording's mapping.
    mapped: Vec<Mapped>,
    pub(crate) modules: Vec<Module>,
    names_by_tid: HashMap<u32, Vec<u8>>,
}

#[derive(Default)]
struct Process {
    mappings: Option<Overlay>,
    first_sample_ns: Option<u64>,
}

struct Mapped {
    time_ns: u64,
    /// An address plus this is an offset in the module.
    shift: u64,
    backing: Backing<usize>,
}

/// What a mapping is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Backing<M> {
    /// Private anonymous memory.
    Private,
    /// Shared anonymous memory.
    Shared,
    /// A memfd, or another file that holds nothing but generated code.
    MemoryFile,
    Module(M),
}

/// The mapping at an address.
#[derive(Clone, Copy)]
pub(crate) struct Memory<'a> {
    pub(crate) mapped_ns: u64,
    /// A module comes with the address's offset in it.
    pub(crate) backing: Backing<(&'a Module, u64)>,
}

impl Processes {
    /// Takes the symbols that `recording` kept.
    pub(super) fn new(recording: &mut Recording) -> Self {
        let lineage = Lineage::of(recording);
        let mut by_pid: BTreeMap<_, _> =
            lineage.pids().map(|it| (it, Process::default())).collect();
        let context = &mut recording.context;
        let mut kept: HashMap<_, _> =
            context.symbols.drain(..).map(|it| (it.path, it.symbols)).collect();
        let (mut modules, mut module_by_path) = (Vec::new(), HashMap::default());
        let (mut mapped, mut mappings_by_pid) = (Vec::new(), BTreeMap::<u32, Vec<_>>::new());
        for Mapping { pid, time_ns, addresses, file_offset, path } in &recording.mappings {
            let backing = memory_named(path, context).unwrap_or_else(|| {
                Backing::Module(*module_by_path.entry(path).or_insert_with(|| {
                    let build_id = context.build_ids.get(path).cloned();
                    modules.push(Module::new(path.clone(), build_id, kept.remove(path)));
                    modules.len() - 1
                }))
            });
            mappings_by_pid.entry(*pid).or_default().push((
                mapped.len(),
                *time_ns,
                addresses.clone(),
            ));
            let shift = file_offset.wrapping_sub(addresses.start);
            mapped.push(Mapped { time_ns: *time_ns, shift, backing });
        }
        for (pid, mappings) in mappings_by_pid {
            by_pid.entry(pid).or_default().mappings = Some(Overlay::new(mappings.into_iter()));
        }
        let names_by_tid =
            context.thread_names.iter().map(|it| (it.tid, it.name.clone())).collect();
        Self { lineage, by_pid, mapped, modules, names_by_tid }
    }

    pub(super) fn note_sample(&mut self, sample: &Sample) {
        let first_ns = &mut self.by_pid.entry(sample.pid).or_default().first_sample_ns;
        *first_ns = Some(first_ns.map_or(sample.time_ns, |it| it.min(sample.time_ns)));
    }

    pub(crate) fn pids(&self) -> impl Iterator<Item = u32> {
        self.by_pid.keys().copied()
    }

    pub(crate) fn has(&self, pid: u32) -> bool {
        self.by_pid.contains_key(&pid)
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

    pub(crate) fn memory_at(&self, pid: u32, time_ns: u64, address: u64) -> Option<Memory<'_>> {
        let mapped = self.ancestry(pid, time_ns).find_map(|moment| {
            let index =
                self.by_pid.get(&moment.pid)?.mappings.as_ref()?.find(moment.time_ns, address)?;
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
        Some(Memory { mapped_ns: mapped.time_ns, backing })
    }

    /// The last name that it had, or else the one that it inherited.
    pub(crate) fn thread_name(&self, pid: u32, tid: u32) -> &[u8] {
        let tids = iter::once(tid).chain(self.ancestry(pid, u64::MAX).map(|moment| moment.pid));
        tids.filter_map(|tid| self.names_by_tid.get(&tid)).next().map_or(&[], Vec::as_slice)
    }
}

/// `None` for a file that may have symbols.
fn memory_named<M>(path: &[u8], context: &Context) -> Option<Backing<M>> {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|it| path.starts_with(it.as_bytes()));
    if path.is_empty() || starts(&["//anon", "[anon:", "[heap]", "[stack", "/anon_hugepage"]) {
        Some(Backing::Private)
    } else if starts(&["/dev/zero", "/SYSV", "[anon_shmem:"]) {
        Some(Backing::Shared)
    } else {
        // The agent's images are shared, and can be put in `/dev/shm`.
        let is_library = without_build_mark(path).ends_with(b".so");
        let is_shared =
            context.shared_files.contains(path) && !context.build_ids.contains_key(path);
        ((starts(&["/memfd:", "/dev/shm/"]) || is_shared) && !is_library)
            .then_some(Backing::MemoryFile)
    }
}
