//! Samples, and what else a sampler saw.

mod address_space;
mod context;
pub(crate) mod file;
mod lineage;
mod mapped_file;

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

pub use address_space::{Fork, Mapping};
pub(crate) use context::{Clock, Context, KeptFile, KeptSymbols, ThreadName, TickClock};
pub use lineage::{Lineage, Moment};
pub(crate) use mapped_file::{MappedFile, is_same_build, without_build_mark};

use crate::ReadError;

/// Where one thread was at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    /// The process.
    pub pid: u32,
    /// The thread.
    pub tid: u32,
    /// The time on `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    /// The instruction pointer.
    pub address: u64,
    /// r15 on x86-64 and x21 on AArch64, when asked for.
    pub register: Option<u64>,
    /// Return addresses found by frame pointers, innermost first, when asked for. There are at
    /// most [`Sample::MAX_CALLERS`]. Subtract one to get an address inside the call.
    pub callers: Vec<u64>,
    /// What [`Sample::unwind`] needs, when asked for.
    pub stack: Option<StackCopy>,
    /// An index into the recording's events.
    pub(crate) event: u16,
    /// How many of that event the sample stands for; 0 if that is not known.
    pub(crate) period: u64,
}

/// The top of a thread's stack, and the registers that point into it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StackCopy {
    /// The address of the first of the `words`.
    pub stack_pointer: u64,
    /// rbp on x86-64 and x29 on AArch64.
    pub frame_pointer: u64,
    /// x30 on AArch64, and 0 on x86-64.
    pub link_register: u64,
    /// The stack, from its pointer upwards.
    pub words: Vec<u64>,
}

impl StackCopy {
    pub(crate) fn word(&self, address: u64) -> Option<u64> {
        let offset = address.checked_sub(self.stack_pointer).filter(|at| at.is_multiple_of(8))?;
        self.words.get(usize::try_from(offset / 8).ok()?).copied()
    }
}

impl Sample {
    /// Deeper stacks lose their outermost frames. With the sampled address, this makes the
    /// kernel's default limit of 127.
    pub const MAX_CALLERS: usize = 126;

    /// A sample with no register, callers or stack.
    pub fn new(pid: u32, tid: u32, time_ns: u64, address: u64) -> Self {
        let (register, callers, stack) = (None, Vec::new(), None);
        Self { pid, tid, time_ns, address, register, callers, stack, event: 0, period: 0 }
    }

    /// Only perf takes such samples. Their first caller is where the thread entered the kernel.
    pub(crate) fn is_in_kernel(&self) -> bool {
        self.address >> 63 == 1
    }
}

/// What a sampler saw.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recording {
    /// The samples, sorted by time.
    pub samples: Vec<Sample>,
    /// How many more samples, mappings or forks found no room.
    pub lost: u64,
    /// The mappings made while the sampler ran, sorted by time, when asked for.
    pub mappings: Vec<Mapping>,
    /// The forks, likewise.
    pub forks: Vec<Fork>,
    pub(crate) context: Context,
}

/// Why a recording could not be saved or opened.
#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    /// The file could not be read or written.
    #[error("{path:?}: {error}")]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        error: io::Error,
    },
    /// The file is not a whole recording of a version that this crate reads.
    #[error("{path:?}: {error}")]
    Invalid {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        error: ReadError,
    },
}

impl Recording {
    pub(crate) fn sorted(mut self) -> Self {
        self.samples.sort_by_key(|sample| sample.time_ns);
        self.mappings.sort_by_key(|mapping| mapping.time_ns);
        self.forks.sort_by_key(|fork| fork.time_ns);
        self.context.thread_names.sort_by_key(|name| name.time_ns);
        self
    }

    /// What the file of every version starts with.
    pub const MAGIC: &[u8] = file::MAGIC;

    /// Writes the file's bytes.
    pub fn encode(&self, out: impl io::Write) -> io::Result<()> {
        file::encode(self, out)
    }

    /// Saves the recording, replacing any file at `path`.
    pub fn write_to(&self, path: impl AsRef<Path>) -> Result<(), RecordingError> {
        let path = path.as_ref();
        File::create(path)
            .and_then(|file| self.encode(BufWriter::new(file)))
            .map_err(|error| RecordingError::Io { path: path.into(), error })
    }

    /// Opens a saved recording. One that is cut short is an error, never a smaller recording.
    pub fn read_from(path: impl AsRef<Path>) -> Result<Self, RecordingError> {
        let path = path.as_ref();
        let bytes =
            fs::read(path).map_err(|error| RecordingError::Io { path: path.into(), error })?;
        file::decode_whole(&bytes)
            .map_err(|error| RecordingError::Invalid { path: path.into(), error })
    }
}
