//! How to run a program, and what comes of it.

use std::any::Any;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use jitproof_agent::{Backend, LineTarget};

use crate::choice::named_choice;
use crate::{Fault, MemoryLayout, ProgramError, Stats};

/// Called on each thread before it runs toy code. What it returns is dropped when the thread ends.
///
/// A forked child calls it again, and drops that result just before it exits.
pub type ThreadHook = Arc<dyn Fn() -> Box<dyn Any> + Send + Sync>;

/// How to run a program.
#[derive(Clone, Default)]
pub struct Options {
    /// Which code is compiled, and when.
    pub tier: Tier,
    /// Room for the program's functions. By default 16 MiB, or under [`Repeat::Soak`] a small
    /// size that suits the program.
    pub code_cache: Option<CacheSize>,
    /// How the code cache is mapped.
    pub memory: MemoryLayout,
    /// Where to map a private code cache, over whatever is there. By default the system chooses.
    pub cache_address: Option<usize>,
    /// Whether to leave the code in place, the agent open and on Linux the first thread alive when
    /// the run ends, as a VM does that is still running.
    pub keeps_code: bool,
    /// Whether baseline functions go without frame pointers, so that only unwind data can walk them.
    pub omit_frame_pointers: bool,
    /// Whether generated code keeps its identity in the witness register.
    pub witness: bool,
    /// The agent's back ends.
    pub emit: Vec<Backend>,
    /// Where the back ends write; by default, where the agent chooses.
    pub emit_dir: Option<PathBuf>,
    /// What the back ends' lines point at: the source, or a listing.
    pub line_target: LineTarget,
    /// Whether the jitdump has a MOVE record for a move, in place of a second load.
    pub move_records: bool,
    /// Whether the agent's writes are [deferred](jitproof_agent::Builder::deferred).
    pub deferred: bool,
    /// A mistake to plant between the VM and the agent.
    pub fault: Option<Fault>,
    /// Where to keep the [`ledger`](crate::ledger); by default none is kept.
    pub ledger_dir: Option<PathBuf>,
    /// How often to run `main`.
    pub repeat: Repeat,
    /// Lets an in-process sampler follow the VM's threads.
    pub thread_hook: Option<ThreadHook>,
}

/// Which code is compiled, and when.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tier {
    /// Functions start in the interpreter and go up a tier each time they get hot.
    #[default]
    Auto,
    /// No code is generated, whatever the program orders.
    Interp,
    /// Every function is compiled by the baseline JIT before its first call.
    Baseline,
    /// Every function is compiled by the optimising JIT before its first call. One with over
    /// 10,000 ops, or over 512 values at once, gets baseline code.
    Opt,
}

impl Tier {
    /// Every tier.
    pub const ALL: &[Self] = &[Self::Auto, Self::Interp, Self::Baseline, Self::Opt];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Interp => "interp",
            Self::Baseline => "baseline",
            Self::Opt => "opt",
        }
    }
}

named_choice!(Tier, "tier");

/// The size of a code cache: at most 1 GiB, so that any call fits a 32-bit displacement. On
/// AArch64, [`run`](crate::run) refuses more than 127 MiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheSize(u32);

impl CacheSize {
    pub(crate) const DEFAULT: Self = Self(16 << 20);
    const MAX_BYTES: u32 = 1 << 30;

    /// `None` over the limit.
    pub fn from_bytes(bytes: u64) -> Option<Self> {
        u32::try_from(bytes).ok().filter(|&bytes| bytes <= Self::MAX_BYTES).map(Self)
    }

    /// The size in bytes.
    pub(crate) fn bytes(self) -> u32 {
        self.0
    }
}

impl fmt::Display for CacheSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for CacheSize {
    type Err = String;

    /// Reads a number of bytes, or of KiB or MiB when it ends in `k` or `m`.
    fn from_str(text: &str) -> Result<Self, String> {
        let (digits, unit_bytes) = match text.as_bytes().last() {
            Some(b'k' | b'K') => (&text[..text.len() - 1], 1 << 10),
            Some(b'm' | b'M') => (&text[..text.len() - 1], 1 << 20),
            _ => (text, 1),
        };
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(format!("{text:?} is not a size; write it like 4096, 64k or 2m"));
        }
        let bytes = digits.parse::<u64>().ok().and_then(|count| count.checked_mul(unit_bytes));
        bytes
            .and_then(Self::from_bytes)
            .ok_or_else(|| format!("{text} is over the code cache's limit of 1024m"))
    }
}

/// How often to run `main`. Every run starts with an empty heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// This many times, with every function's code freed in between.
    Times(u32),
    /// Until the process has used this much CPU time, cutting the last run short. Meanwhile idle
    /// code is evicted and running code moved at intervals, so that any program tests a profiler.
    Soak(Duration),
}

impl Default for Repeat {
    fn default() -> Self {
        Self::Times(1)
    }
}

/// What came of a run.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The error that ended the program, if one did.
    pub error: Option<ProgramError>,
    /// What the code cache did.
    pub stats: Stats,
    /// Events that a back end failed to write.
    pub dropped_events: u64,
}
