//! What the processes of a recording announced: their files, and what those say together.

mod candidate;
mod find;
mod owner;
mod timing;

use foldhash::HashMap;

pub(crate) use self::candidate::{Candidate, Origin};
pub(crate) use self::find::{Search, is_named_like_jit_file, load};
pub(crate) use self::timing::Timing;
use crate::read::kind::Format;
use crate::run::Processes;
use crate::{Resolved, Timeline};

/// One file, read and matched with the recording.
pub(crate) struct JitFile {
    pub(crate) format: Format,
    pub(crate) timing: Timing,
    /// Whether its process mapped it, which is how perf and samply find a jitdump.
    pub(crate) is_mapped: bool,
    /// A process of the recording, and the pid that the file has for it. The first wrote the file.
    pub(crate) owners: Vec<(u32, u32)>,
    pub(crate) timeline: Timeline,
}

/// What is known of an address at a time.
#[derive(Clone, Copy)]
pub(crate) enum Found<'a> {
    Code(Resolved<'a>),
    /// Only files without usable times cover it: those of this process.
    Untimed {
        pid: u32,
    },
    Nothing,
}

#[derive(Default)]
pub(crate) struct Announced {
    pub(crate) files: Vec<JitFile>,
    /// For each process, an index into `files` and the pid that it has there.
    files_by_pid: HashMap<u32, Vec<(usize, u32)>>,
}

impl Announced {
    pub(crate) fn new(files: Vec<JitFile>) -> Self {
        let mut files_by_pid = HashMap::<_, Vec<_>>::default();
        for (index, file) in files.iter().enumerate() {
            for &(pid, own_pid) in &file.owners {
                files_by_pid.entry(pid).or_default().push((index, own_pid));
            }
        }
        Self { files, files_by_pid }
    }

    /// A forked child has its parent's code, wherever it has announced nothing itself.
    pub(crate) fn find(
        &self,
        processes: &Processes,
        pid: u32,
        time_ns: u64,
        address: u64,
    ) -> Found<'_> {
        let mut ancestry = processes.ancestry(pid, time_ns).peekable();
        while let Some(moment) = ancestry.next() {
            let since_ns = moment.announces_since_ns();
            let timed = || self.files_of(moment.pid, true);
            let codes = timed().filter_map(|(file, pid)| {
                let code = file.timeline.resolve(pid, moment.time_ns, address)?;
                Some((file.format, code)).filter(|_| code.loaded_ns() >= since_ns)
            });
            let best =
                codes.max_by_key(|(format, code)| (*format == Format::Journal, code.loaded_ns()));
            if let Some((_, code)) = best {
                return Found::Code(code);
            }
            let is_untimed = self.untimed(moment.pid, address).next().is_some();
            if !is_untimed && ancestry.peek().is_none() {
                break;
            }
            // The code has gone, and any other name for it is stale.
            let mut announced =
                timed().flat_map(|(file, pid)| file.timeline.announcements(pid, address));
            if announced.any(|it| (since_ns..=moment.time_ns).contains(&it.time_ns)) {
                break;
            }
            if is_untimed {
                return Found::Untimed { pid: moment.pid };
            }
        }
        Found::Nothing
    }

    /// All code that the files without times have at an address.
    pub(crate) fn untimed(&self, pid: u32, address: u64) -> impl Iterator<Item = Resolved<'_>> {
        let files = self.files_of(pid, false);
        files
            .flat_map(move |(file, pid)| file.timeline.announcements(pid, address))
            .filter_map(|it| it.code)
    }

    pub(crate) fn has_files_of(&self, pid: u32) -> bool {
        self.files_by_pid.contains_key(&pid)
    }

    fn files_of(&self, pid: u32, is_timed: bool) -> impl Iterator<Item = (&JitFile, u32)> {
        let files = self.files_by_pid.get(&pid).into_iter().flatten();
        let files = files.map(|&(index, own_pid)| (&self.files[index], own_pid));
        files.filter(move |(file, _)| file.timing.is_usable() == is_timed)
    }
}
