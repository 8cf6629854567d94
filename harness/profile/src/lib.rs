//! A sampling profiler that names generated code correctly over time.
//!
//! A sampler ([`PerfSampler`], or [`TimerSampler`] where `perf_event_open` is refused) makes a
//! [`Recording`]. A [`Timeline`] reads what the JIT announced, and says which code stood at a
//! sample's address at the sample's time. The samplers need Linux; the rest works anywhere.
//! [`lint`] says what perf and samply will get wrong in a JIT's files.
//!
//! ```no_run
//! use jitproof_profile::{PerfSampler, SamplerConfig, Timeline};
//!
//! let mut vm = std::process::Command::new("./my-vm").spawn()?;
//! let sampler = PerfSampler::attach(vm.id(), &SamplerConfig::default())?;
//! vm.wait()?;
//! let recording = sampler.finish()?;
//!
//! let mut timeline = Timeline::default();
//! for damage in timeline.add_jitdump(&std::fs::read(format!("jit-{}.dump", vm.id()))?)? {
//!     eprintln!("warning: {damage}");
//! }
//! for sample in &recording.samples {
//!     if let Some(code) = timeline.resolve(sample.pid, sample.time_ns, sample.address) {
//!         println!("{}+{:#x}", code.name().escape_ascii(), code.offset());
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address_space;
pub mod lint;
mod read;
mod recording;
mod sampler;
mod sys;
mod timeline;

pub use address_space::{Fork, Mapping};
pub use read::{Damage, ReadError};
pub use recording::{Recording, RecordingError, Sample, StackCopy};
pub use sampler::{
    Event, PerfSampler, SamplerConfig, SamplerError, ThreadGuard, TimerSampler, UnknownEvent,
};
pub use timeline::{InlineFrame, Resolved, Timeline};
