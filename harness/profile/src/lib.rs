//! A sampling profiler that names generated code correctly over time.
//!
//! This crate is internal to jitproof. Any release may change its items.
//!
//! Data flows one way, and each of these modules uses only those before it:
//!
//! 1. `formats` turns bytes into records, and `runtime` has what is known of each runtime.
//! 2. `resolve` says what stood at an address of a process at a time, and unwinds stacks.
//! 3. `record` samples a program and streams a recording to disk. See [`record()`].
//! 4. `profile` resolves a recording once into a [`Profile`], which the [views](view) show.

mod formats;
mod profile;
mod record;
mod resolve;
mod runtime;
mod text;

pub use formats::error::{Damage, ReadError};
pub use formats::event::{Event, UnknownEvent};
pub use formats::file::FileError;
pub use formats::magic::RECORDING as RECORDING_MAGIC;
pub use formats::recording::{Fork, MappedFile, Mapping, Recording, Sample, StackCopy};
pub use formats::recover::{Recovery, recover};
pub use profile::{Detail, Inlined, Profile, ProfileOptions, StackFrame, view};
pub use record::{
    PerfSampler, RecordOptions, Recorded, SamplerConfig, SamplerError, Stacks, Switches, Target,
    ThreadGuard, TimerSampler, record, timed,
};
pub use resolve::timeline::{InlineFrame, Resolved, Timeline};
pub use runtime::Purpose;
pub use text::{counted, decoded, demangled, grouped, of_bytes, printable};

/// What a stopped thread shows, and what was announced of it. The judge holds one against the other.
pub mod probe {
    pub use crate::formats::machine::instruction::Instruction;
    pub use crate::formats::machine::step::Flow;
    pub use crate::formats::unwind::{Base, Frame as UnwindRule, InstructionSet};
    pub use crate::profile::{Announcement, Announcements, SavedFile};
    pub use crate::record::{Exit, Pointers, Probe, Walk, probe};
}

/// Finds what in a jitdump, perf map or journal makes a profiler go wrong. `docs/reference/lint.md` is the
/// manual.
///
/// ```
/// use jitproof_profile::lint;
///
/// let report = lint::contents(b"1000 20 fib\n1020 10 f\n", Some("perf-7.map"))?;
/// assert_eq!(report.findings[0].rule.name, "short-name");
/// assert_eq!(report.findings[0].place, lint::Place::Line(2));
/// # Ok::<(), std::io::Error>(())
/// ```
pub mod lint {
    pub use crate::formats::kind::Format;
    pub use crate::formats::lint::findings::{Finding, Place};
    pub use crate::formats::lint::rules::{Rule, Severity};
    pub use crate::formats::lint::{Report, contents, file, to_json};
    pub use crate::profile::lint::with_recording;
}
