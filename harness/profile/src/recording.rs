//! Samples, and the file that holds them. `docs/builtin-profiler.md` gives its layout.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::read::cursor::{ByteOrder, Cursor, Malformed};
use crate::read::{Damage, ReadError, check_version};
use crate::{Fork, Mapping};

const FORMAT: &str = "recording";
pub(crate) const MAGIC: &[u8; 8] = b"JITPSAMP";
const VERSION: u32 = 2;
const HAS_REGISTER: u32 = 1;
const HAS_STACK: u32 = 2;

/// Where one thread was at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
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
    /// What [`Timeline::unwind`](crate::Timeline::unwind) needs, when asked for.
    pub stack: Option<StackCopy>,
}

/// The top of a thread's stack, and the registers that point into it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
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
        Self { pid, tid, time_ns, address, register: None, callers: Vec::new(), stack: None }
    }
}

/// What a sampler saw.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recording {
    /// The samples, sorted by time.
    pub samples: Vec<Sample>,
    /// How many more samples, mappings or forks found no room.
    pub lost: u64,
    /// The mappings made while the sampler ran, sorted by time, when asked for.
    pub mappings: Vec<Mapping>,
    /// The forks, likewise.
    pub forks: Vec<Fork>,
}

/// Why a recording could not be saved or opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordingError {
    /// The file could not be read or written.
    #[error("{path:?}: {error}")]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        error: io::Error,
    },
    /// The file is not a whole recording of a version that this crate reads.
    #[error("{path:?}: {error}")]
    #[non_exhaustive]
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
        self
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
        Self::decode(&bytes).map_err(|error| RecordingError::Invalid { path: path.into(), error })
    }

    fn encode(&self, mut out: impl Write) -> io::Result<()> {
        out.write_all(MAGIC)?;
        out.write_all(&VERSION.to_le_bytes())?;
        out.write_all(&self.lost.to_le_bytes())?;
        out.write_all(&(self.samples.len() as u64).to_le_bytes())?;
        for sample in &self.samples {
            let flags = sample.register.map_or(0, |_| HAS_REGISTER)
                | sample.stack.as_ref().map_or(0, |_| HAS_STACK);
            let caller_count = u32::try_from(sample.callers.len()).map_err(io::Error::other)?;
            for field in [sample.pid, sample.tid, flags, caller_count] {
                out.write_all(&field.to_le_bytes())?;
            }
            let fixed = [sample.time_ns, sample.address];
            for field in fixed.iter().chain(&sample.register).chain(&sample.callers) {
                out.write_all(&field.to_le_bytes())?;
            }
            if let Some(StackCopy { stack_pointer, frame_pointer, link_register, words }) =
                &sample.stack
            {
                let fixed = [*stack_pointer, *frame_pointer, *link_register, words.len() as u64];
                for field in fixed.iter().chain(words) {
                    out.write_all(&field.to_le_bytes())?;
                }
            }
        }
        out.write_all(&(self.mappings.len() as u64).to_le_bytes())?;
        self.mappings.iter().try_for_each(|mapping| mapping.encode(&mut out))?;
        out.write_all(&(self.forks.len() as u64).to_le_bytes())?;
        self.forks.iter().try_for_each(|fork| fork.encode(&mut out))?;
        out.flush()
    }

    fn decode(bytes: &[u8]) -> Result<Self, ReadError> {
        let damaged = |offset, why| ReadError::damaged(FORMAT, Damage::new(offset, why));
        let after_magic = bytes.strip_prefix(MAGIC).ok_or(ReadError::wrong_kind(FORMAT, bytes))?;
        let mut cursor = Cursor::new(after_magic, ByteOrder::Little);
        let in_header = |why| damaged(0, why);
        let version = cursor.u32("version").map_err(in_header)?;
        check_version(FORMAT, version, VERSION)?;
        let lost = cursor.u64("lost count").map_err(in_header)?;
        let count = cursor.u64("sample count").map_err(in_header)?;

        let mut samples = Vec::new();
        for _ in 0..count {
            let offset = bytes.len() - cursor.rest().len();
            samples.push(decode_sample(&mut cursor).map_err(|why| damaged(offset, why))?);
        }
        let mut recording = Self { samples, lost, ..Self::default() };
        if version >= 2 {
            let offset = bytes.len() - cursor.rest().len();
            recording.decode_address_space(&mut cursor).map_err(|why| damaged(offset, why))?;
        }
        match cursor.rest().len() {
            0 => Ok(recording.sorted()),
            extra => Err(damaged(bytes.len() - extra, Malformed::Invalid("sample count"))),
        }
    }

    fn decode_address_space(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Malformed> {
        let count = cursor.u64("mapping count")?;
        self.mappings = cursor.list(count, Mapping::decode)?;
        let count = cursor.u64("fork count")?;
        self.forks = cursor.list(count, Fork::decode)?;
        Ok(())
    }
}

fn decode_sample(cursor: &mut Cursor<'_>) -> Result<Sample, Malformed> {
    let (pid, tid) = (cursor.u32("pid")?, cursor.u32("tid")?);
    let (flags, caller_count) = (cursor.u32("flags")?, cursor.u32("caller count")?);
    let mut sample = Sample::new(pid, tid, cursor.u64("time")?, cursor.u64("address")?);
    if flags & !(HAS_REGISTER | HAS_STACK) != 0 {
        return Err(Malformed::Invalid("flags"));
    }
    sample.register = (flags & HAS_REGISTER != 0).then(|| cursor.u64("register")).transpose()?;
    sample.callers = cursor.words(caller_count.into(), "callers")?;
    if flags & HAS_STACK != 0 {
        let mut field = || cursor.u64("stack");
        let (stack_pointer, frame_pointer, link_register) = (field()?, field()?, field()?);
        let words = field().and_then(|count| cursor.words(count, "stack"))?;
        sample.stack = Some(StackCopy { stack_pointer, frame_pointer, link_register, words });
    }
    Ok(sample)
}
