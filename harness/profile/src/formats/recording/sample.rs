//! Where one thread was at one moment.

use serde::{Deserialize, Serialize};

/// Where one thread was at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    /// The process.
    pub pid: u32,
    /// The thread.
    pub tid: u32,
    /// The time on `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    /// The instruction pointer.
    pub address: u64,
    /// An index into the recording's events.
    pub(crate) event: u16,
    /// How many of that event the sample stands for; 0 if that is not known.
    pub(crate) period: u64,
    /// If so, its first caller is one past where the thread entered the kernel.
    pub(crate) is_in_kernel: bool,
    /// r15 on x86-64 and x21 on AArch64, when asked for.
    pub register: Option<u64>,
    /// Return addresses, innermost first, when asked for. Subtract one to get an address inside the
    /// call.
    pub callers: Vec<u64>,
    pub(crate) stack_end: StackEnd,
    /// What unwinding needs, when asked for.
    pub stack: Option<StackCopy>,
}

/// What is known of a sample's outermost caller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum StackEnd {
    /// If it has no callers, none were looked for.
    #[default]
    Unstated,
    /// The frame pointers led no further, which they also do in code that keeps none.
    EndOfChain,
    /// Its unwind rules say that it has no caller.
    Root,
    /// It has a caller, which could not be found.
    Cut,
}

/// The top of a thread's stack, and the registers that point into it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackCopy {
    /// Where the thread was when these were read, if that need not be its sample's address; or 0.
    pub instruction_pointer: u64,
    /// The address of the first of the `words`.
    pub stack_pointer: u64,
    /// rbp on x86-64 and x29 on AArch64.
    pub frame_pointer: u64,
    /// x30 on AArch64, and 0 on x86-64.
    pub link_register: u64,
    /// The stack, from its pointer upwards.
    #[serde(with = "words_as_bytes")]
    pub words: Vec<u64>,
}

impl StackCopy {
    pub(crate) fn word(&self, address: u64) -> Option<u64> {
        let offset = address.checked_sub(self.stack_pointer).filter(|at| at.is_multiple_of(8))?;
        self.words.get(usize::try_from(offset / 8).ok()?).copied()
    }
}

impl Sample {
    /// The most that a sampler finds by frame pointers. With the sampled address, this makes the
    /// kernel's default limit of 127.
    pub const MAX_CALLERS: usize = 126;

    /// A sample with no register, callers or stack.
    pub fn new(pid: u32, tid: u32, time_ns: u64, address: u64) -> Self {
        Self { pid, tid, time_ns, address, ..Self::default() }
    }

    /// About how much memory it takes.
    pub(crate) fn size_bytes(&self) -> usize {
        let stack_words = self.stack.as_ref().map_or(0, |stack| stack.words.len());
        size_of::<Self>() + 8 * (self.callers.len() + stack_words)
    }
}

/// One copy for the whole stack. Every machine that can be sampled is little-endian.
mod words_as_bytes {
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(words: &[u64], out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(bytemuck::cast_slice(words))
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(input: D) -> Result<Vec<u64>, D::Error> {
        <&[u8]>::deserialize(input).map(bytemuck::pod_collect_to_vec)
    }
}
