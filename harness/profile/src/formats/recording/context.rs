//! What it takes to make sense of samples, later and on another machine.
//!
//! The order of the fields here is their order in the file.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Addresses became executable. A mapping holds until another covers it: its end is not reported.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mapping {
    /// The process.
    pub pid: u32,
    /// The time on `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    /// Where.
    pub addresses: Range<u64>,
    /// The place in the file of the first address.
    pub file_offset: u64,
    /// The file's path; or the kernel's name for other memory, such as `//anon` or `[vdso]`.
    pub path: Vec<u8>,
    /// Which file was at that path.
    pub file: MappedFile,
}

/// Tells apart the files that were at one path, as in two containers or across an upgrade.
/// What is not known is empty, or 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MappedFile {
    pub(crate) build_id: Vec<u8>,
    pub(crate) inode: u64,
    /// On the wall clock.
    pub(crate) modified_ns: u64,
    /// A loader maps privately. A JIT shares a file to write its code through another mapping.
    pub(crate) is_shared: bool,
}

impl MappedFile {
    /// perf cuts a long id, and old versions of it pad a short one with zeros.
    pub(crate) fn has_build_id(&self, id: &[u8]) -> bool {
        self.build_id.iter().zip(id).all(|(a, b)| a == b)
    }
}

/// A process began, with the mappings that its parent had then.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fork {
    /// The new process.
    pub pid: u32,
    /// The process that forked.
    pub parent_pid: u32,
    /// The time on `CLOCK_MONOTONIC`.
    pub time_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Context {
    /// The names of the events, by `Sample::event`.
    pub(crate) events: Vec<String>,
    /// Ours are all on the monotonic one.
    #[serde(skip)]
    pub(crate) clock: Clock,
    pub(crate) ticks: Option<TickClock>,
    /// The wall clock, less the recording's.
    pub(crate) wall_offset_ns: Option<u64>,
    pub(crate) threads: Vec<ThreadEvent>,
    pub(crate) processes: Vec<ProcessFacts>,
    /// Each process whose mappings are only those that its samples met, as on Windows and macOS.
    pub(crate) suspended_pids: Vec<u32>,
    pub(crate) files: Vec<KeptFile>,
    pub(crate) modules: Vec<KeptModule>,
    /// Whether it has all the source text that could be trusted.
    pub(crate) keeps_sources: bool,
    /// It has blocks of its own.
    #[serde(skip)]
    pub(crate) code: Vec<KeptCode>,
}

// The one float, a tick's length, is never NaN.
impl Eq for Context {}

impl Context {
    pub(super) fn append(&mut self, mut later: Self) {
        self.events.append(&mut later.events);
        self.ticks = later.ticks.or(self.ticks);
        self.wall_offset_ns = later.wall_offset_ns.or(self.wall_offset_ns);
        self.threads.append(&mut later.threads);
        self.processes.append(&mut later.processes);
        self.suspended_pids.append(&mut later.suspended_pids);
        self.files.append(&mut later.files);
        self.modules.append(&mut later.modules);
        self.code.append(&mut later.code);
        self.keeps_sources |= later.keeps_sources;
    }
}

/// What the times of samples are on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Clock {
    #[default]
    Monotonic,
    /// The scheduler's, which perf uses unless told otherwise.
    Perf,
    /// Any other, or the samples have no times.
    Other,
}

/// Turns the CPU's ticks into nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TickClock {
    /// This and `time_ns` are one moment.
    pub(crate) ticks: u64,
    pub(crate) time_ns: u64,
    pub(crate) tick_ns: f64,
    /// What `time_ns` is on.
    #[serde(skip)]
    pub(crate) clock: Clock,
}

impl TickClock {
    pub(crate) fn time_ns_at(self, ticks: u64) -> u64 {
        let elapsed_ns = ticks.wrapping_sub(self.ticks).cast_signed() as f64 * self.tick_ns;
        // perf's base is negative where the ticks began before the clock did.
        self.time_ns.cast_signed().saturating_add(elapsed_ns as i64).max(0).cast_unsigned()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ThreadEvent {
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) time_ns: u64,
    pub(crate) change: ThreadChange,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ThreadChange {
    /// It has the name of the thread with this tid, which made it.
    Born(u32),
    Named(Vec<u8>),
    /// It runs a new program, of this name. All of the process's code has gone.
    Exec(Vec<u8>),
    Exited,
}

/// What a process's own view of the system adds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ProcessFacts {
    pub(crate) pid: u32,
    /// The pid that it knows itself by.
    pub(crate) inner_pid: u32,
    /// When it began, even if that was before the recording; 0 if that is not known.
    pub(crate) started_ns: u64,
    /// Its monotonic clock, less the recording's.
    pub(crate) clock_offset_ns: i64,
}

/// A copy of a JIT file, or of source text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct KeptFile {
    pub(crate) pid: u32,
    /// A time at which the process ran the program that the file belongs to, if that is known.
    pub(crate) life_ns: Option<u64>,
    /// As that process saw it.
    pub(crate) path: Vec<u8>,
    pub(crate) is_source: bool,
    /// The number of its contents, which several may share.
    pub(crate) contents: u32,
}

/// Generated code, as it was read from its process. A page is kept whole at first, and then each
/// run of chunks in it that has changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct KeptCode {
    pub(crate) pid: u32,
    /// Or else it is x86-64.
    pub(crate) is_aarch64: bool,
    /// When the page was last seen to be as before; 0 for its first copy.
    pub(crate) unchanged_ns: u64,
    pub(crate) read_ns: u64,
    pub(crate) address: u64,
    pub(crate) bytes: Vec<u8>,
}

impl KeptCode {
    pub(crate) const PAGE_BYTES: u64 = 4096;
    pub(crate) const CHUNK_BYTES: u64 = 256;

    /// What is kept with a sampled page, so that its functions can be followed to both ends.
    pub(crate) fn around(page: u64) -> Range<u64> {
        page.saturating_sub(4 * Self::PAGE_BYTES)..page.saturating_add(3 * Self::PAGE_BYTES)
    }
}

/// What samples needed of a mapped file. Later items add to earlier ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct KeptModule {
    pub(crate) path: Vec<u8>,
    pub(crate) file: MappedFile,
    /// Their offsets in the file, and their names, still mangled.
    pub(crate) symbols: Vec<(Range<u64>, Vec<u8>)>,
    /// An offset, and the functions that are there, innermost first.
    pub(crate) lines: Vec<(u64, Vec<SourceFrame>)>,
    /// The path of a source file, and the text of those of its lines.
    pub(crate) texts: Vec<(Vec<u8>, LineTexts)>,
}

/// Each with its number.
pub(crate) type LineTexts = Vec<(u32, Vec<u8>)>;

/// A place in the source of native code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SourceFrame {
    /// Still mangled. It is empty for the function that has the symbol.
    pub(crate) inlined_name: Vec<u8>,
    pub(crate) file: Vec<u8>,
    /// 0 if there is none.
    pub(crate) line: u32,
}
