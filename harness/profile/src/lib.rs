//! A sampling profiler that names generated code correctly over time.
//!
//! This crate is internal to jitproof. Any release may change its items.
//!
//! A sampler ([`PerfSampler`], or [`TimerSampler`] where `perf_event_open` is refused) makes a
//! [`Recording`]. A [`Timeline`] reads what the JIT announced, and says which code stood at a
//! sample's address at the sample's time. The samplers need Linux, Windows or macOS.
//! [`record()`] and [`Profile`] do all of that for any program, and the [views](view) show the result.
//! [`lint`] says what perf and samply will get wrong in a JIT's files.

mod by_index;
mod jit;
pub mod lint;
mod naming;
mod native;
mod profile;
mod read;
mod record;
mod recording;
mod recover;
mod run;
mod sampler;
mod sys;
mod text;
mod timeline;
pub mod view;

pub use profile::{FileError, Profile, ProfileOptions};
pub use read::{Damage, ReadError};
pub use record::{RecordOptions, Recorded, Target, record};
pub use recording::{Fork, Lineage, Mapping, Moment, Recording, RecordingError, Sample, StackCopy};
pub use recover::{Recovery, recover};
pub use sampler::{
    Event, PerfSampler, SamplerConfig, SamplerError, ThreadGuard, TimerSampler, UnknownEvent,
};
pub use text::{grouped, printable};
pub use timeline::{InlineFrame, Resolved, Timeline};
