//! What the files of a recording say together.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::timing::Timing;
use crate::formats::Damage;
use crate::formats::kind::Format;
use crate::resolve::lineage::Moment;
use crate::resolve::memory::Backing;
use crate::resolve::processes::{Memory, Processes};
use crate::resolve::timeline::{Resolved, Span, Timeline};

/// One file, read and matched with the recording.
pub(crate) struct JitFile {
    pub(crate) format: Format,
    pub(crate) timing: Timing,
    /// Whether its process mapped it, which is how perf and samply find a jitdump.
    pub(crate) is_mapped: bool,
    /// A process of the recording, and the pid that the file has for it. The first wrote the file.
    pub(crate) owners: Vec<(u32, u32)>,
    /// A time in the life that wrote it, if that is known.
    pub(crate) life_ns: Option<u64>,
    pub(crate) timeline: Timeline,
    pub(crate) damage: Vec<Damage>,
}

/// What is known of an address at a time.
#[derive(Clone, Copy)]
pub(crate) enum Found<'a> {
    Code(Resolved<'a>),
    /// Only files without usable times cover it: those of this process.
    Untimed(Moment),
    Nothing,
}

#[derive(Default)]
pub(crate) struct Announced {
    pub(crate) files: Vec<JitFile>,
    /// For each process, an index into `files` and the pid that it has there.
    files_by_pid: HashMap<u32, Vec<(usize, u32)>>,
    /// For a process that has forked: it and its descendants, of those that have files.
    families: RefCell<HashMap<u32, Rc<[u32]>>>,
}

impl Announced {
    pub(crate) fn new(files: Vec<JitFile>) -> Self {
        let mut files_by_pid = HashMap::<_, Vec<_>>::default();
        for (index, file) in files.iter().enumerate() {
            for &(pid, own_pid) in &file.owners {
                files_by_pid.entry(pid).or_default().push((index, own_pid));
            }
        }
        Self { files, files_by_pid, ..Self::default() }
    }

    /// A forked child has its parent's code, wherever it has announced nothing itself. Narrows
    /// `span` to times at which the answer is the same.
    pub(crate) fn find(
        &self,
        processes: &Processes,
        pid: u32,
        time_ns: u64,
        address: u64,
        span: &mut Span,
    ) -> Found<'_> {
        for (depth, moment) in processes.ancestry(pid, time_ns).enumerate() {
            // An ancestor is always looked at as it was at the fork.
            let span = if depth == 0 { &mut *span } else { &mut Span::default() };
            if let Some(code) = self.own_code(moment, address, span) {
                return Found::Code(code);
            }
            let is_untimed = self.is_untimed(processes, moment, address);
            if !is_untimed && !moment.is_forked() {
                break;
            }
            let mut announced_ns = self.files_of(moment.pid, true).filter_map(|(file, pid)| {
                file.timeline.last_announced_ns(pid, moment.time_ns, address, span)
            });
            // The code has gone, and any other name for it is stale.
            if announced_ns.any(|time_ns| time_ns >= moment.announces_since_ns()) {
                break;
            }
            if is_untimed {
                return Found::Untimed(moment);
            }
        }
        Found::Nothing
    }

    /// The same, for an address in `memory`. Where a fork has left that shared, one process can run
    /// what another announced.
    pub(crate) fn find_in(
        &self,
        processes: &Processes,
        memory: Option<Memory<'_>>,
        (pid, time_ns, address): (u32, u64, u64),
        span: &mut Span,
    ) -> Found<'_> {
        let own = self.find(processes, pid, time_ns, address, span);
        let Some(memory) =
            memory.filter(|it| matches!(it.backing, Backing::Shared | Backing::MemoryFile))
        else {
            return own;
        };
        let has_it = |pid, time_ns| {
            let theirs = processes.memory_at(pid, time_ns, address, &mut Span::default());
            theirs.is_some_and(|it| (it.pid, it.mapped_ns) == (memory.pid, memory.mapped_ns))
        };
        self.family_of(processes, memory.pid).iter().fold(own, |found, &pid| {
            let moment = processes.lineage.moment(pid, time_ns);
            match (
                self.own_code(moment, address, span).filter(|it| has_it(pid, it.loaded_ns())),
                found,
            ) {
                (Some(code), Found::Code(known)) if code.loaded_ns() <= known.loaded_ns() => found,
                (Some(code), _) => Found::Code(code),
                (None, Found::Nothing)
                    if self.is_untimed(processes, moment, address) && has_it(pid, time_ns) =>
                {
                    Found::Untimed(moment)
                }
                (None, _) => found,
            }
        })
    }

    /// A code for each name that the files without times have at an address, and whether it is the
    /// only one of that name.
    pub(crate) fn untimed(
        &self,
        moment: Moment,
        address: u64,
    ) -> impl Iterator<Item = (Resolved<'_>, bool)> {
        self.untimed_files(moment).flat_map(move |(file, pid)| file.timeline.ever_at(pid, address))
    }

    /// All the addresses in a row that such a file gives the name at `address`.
    pub(crate) fn untimed_around(&self, moment: Moment, address: u64) -> Option<Range<u64>> {
        self.untimed_files(moment).find_map(|(file, pid)| file.timeline.ever_around(pid, address))
    }

    fn untimed_files(&self, moment: Moment) -> impl Iterator<Item = (&JitFile, u32)> {
        let files = self.files_of(moment.pid, false);
        files.filter(move |(file, _)| file.life_ns.is_none_or(|it| moment.is_in_life(it)))
    }

    pub(crate) fn has_files_of(&self, pid: u32) -> bool {
        self.files_by_pid.contains_key(&pid)
    }

    fn own_code(&self, moment: Moment, address: u64, span: &mut Span) -> Option<Resolved<'_>> {
        span.narrow(moment.since_ns, moment.last_ns);
        let codes = self.files_of(moment.pid, true).filter_map(|(file, pid)| {
            let code = file.timeline.resolve_within(pid, moment.time_ns, address, span)?;
            Some((file.format, code)).filter(|_| code.loaded_ns() >= moment.announces_since_ns())
        });
        codes
            .max_by_key(|(format, code)| (*format == Format::Journal, code.loaded_ns()))
            .map(|(_, code)| code)
    }

    fn is_untimed(&self, processes: &Processes, moment: Moment, address: u64) -> bool {
        match self.untimed(moment, address).take(2).count() {
            0 => false,
            // A later program may have written the file anew, and then its one name is that program's.
            1 if moment.last_ns < u64::MAX
                && self.files_of(moment.pid, false).all(|(file, _)| file.life_ns.is_none()) =>
            {
                !processes.is_reused_by_later_life(moment, address)
            }
            _ => true,
        }
    }

    fn family_of(&self, processes: &Processes, pid: u32) -> Rc<[u32]> {
        let gather = || {
            let (mut all, mut seen, mut next) = (vec![pid], HashSet::from_iter([pid]), 0);
            while let Some(&parent) = all.get(next) {
                all.extend(
                    processes.lineage.children(parent).iter().filter(|&&it| seen.insert(it)),
                );
                next += 1;
            }
            all.iter().copied().filter(|&it| all.len() > 1 && self.has_files_of(it)).collect()
        };
        self.families.borrow_mut().entry(pid).or_insert_with(gather).clone()
    }

    pub(crate) fn files_of(
        &self,
        pid: u32,
        is_timed: bool,
    ) -> impl Iterator<Item = (&JitFile, u32)> {
        let files = self.files_by_pid.get(&pid).into_iter().flatten();
        let files = files.map(|&(index, own_pid)| (&self.files[index], own_pid));
        files.filter(move |(file, _)| file.timing.is_usable() == is_timed)
    }
}
