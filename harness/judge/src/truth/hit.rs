//! The truth about one sample.

use std::sync::Arc;

use jitproof_consumers::SampleKey;
use jitproof_consumers::text::excerpt;
use jitproof_profile::Sample;

/// A piece of generated code, wherever it stands.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Code {
    /// Unique in its process.
    pub(crate) id: u32,
    pub(crate) name: String,
    /// False if it was kept from profilers on purpose.
    pub(crate) is_announced: bool,
}

/// When and where a sample was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) time_ns: u64,
    pub(crate) address: u64,
}

/// A sample in generated code.
#[derive(Debug)]
pub(crate) struct Hit {
    pub(crate) place: Place,
    /// How far into the code cache it is.
    pub(crate) cache_offset: u64,
    pub(crate) code: Arc<Code>,
    /// The file's base name and the line, in the innermost function. Stubs have none.
    pub(crate) line: Option<(Arc<str>, u32)>,
    /// (callee, line of the call), outermost first.
    pub(crate) inlined: Vec<(String, u32)>,
    /// The frame pointer is still, or again, the caller's.
    pub(crate) is_frameless: bool,
    /// In a range of the code other than its first.
    pub(crate) is_cold: bool,
    /// The time since the code was loaded.
    pub(crate) age_ns: u64,
    pub(crate) phase: Option<Arc<str>>,
    pub(crate) stack: Option<Stack>,
}

/// The generated frames of a stack, innermost first.
#[derive(Debug, Default)]
pub(crate) struct Stack {
    /// From the running code to the first native frame.
    pub(crate) frames: Vec<Arc<Code>>,
    /// Those beyond that, if they are known.
    pub(crate) outer: Option<Vec<Arc<Code>>>,
    /// Unwinding must find `outer` too.
    pub(crate) is_whole_in_copy: bool,
    /// How many of `frames` the copy of the stack reaches, if that is known to be too few.
    pub(crate) frames_in_copy: Option<usize>,
    /// Frame pointers lead into generated code beyond `frames`. Native code need not keep them, so
    /// that may be anywhere.
    pub(crate) has_stray_callers: bool,
}

impl Place {
    pub(crate) fn of(sample: &Sample) -> Self {
        Self { pid: sample.pid, tid: sample.tid, time_ns: sample.time_ns, address: sample.address }
    }

    pub(crate) fn key(self) -> SampleKey {
        (self.tid, self.time_ns)
    }
}

/// The time is written as `perf script --ns` writes it.
impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (seconds, nanoseconds) = (self.time_ns / 1_000_000_000, self.time_ns % 1_000_000_000);
        write!(f, "time {seconds}.{nanoseconds:09}, address {:#x}", self.address)
    }
}

impl Code {
    /// The name that a profiler can know it by.
    pub(crate) fn known_name(&self) -> Option<&str> {
        self.is_announced.then_some(&self.name)
    }
}

/// [`Hit::inlined`], as words.
pub(crate) fn inlining(calls: &[(String, u32)]) -> String {
    let call = |(name, line): &(String, u32)| format!("`{}` inlined at line {line}", excerpt(name));
    match calls {
        [] => "nothing inlined".into(),
        _ => calls.iter().map(call).collect::<Vec<_>>().join(", and in that "),
    }
}
