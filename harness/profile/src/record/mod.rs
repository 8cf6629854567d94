//! Samples programs, and streams to disk all that it takes to name the samples.

mod announcements;
mod code_bytes;
mod config;
mod end;
mod error;
mod follow;
mod jit_rules;
mod mapped_files;
mod output;
mod poller;
mod probe;
mod process;
mod sampler;
mod session;
mod sources;
mod stream;
mod switches;
mod sys;
mod timed;
mod unwinder;
mod used_module;

pub use self::config::SamplerConfig;
pub use self::error::SamplerError;
pub use self::probe::{Exit, Pointers, Probe, Walk, probe};
pub use self::sampler::{PerfSampler, ThreadGuard, TimerSampler};
pub use self::session::{RecordOptions, Recorded, Stacks, Target, record};
pub use self::switches::Switches;
pub use self::timed::timed;
