//! Samples programs, and streams to disk all that it takes to name the samples.

mod announcements;
mod code_bytes;
mod end;
mod follow;
mod jit_rules;
mod mapped_files;
mod output;
mod process;
mod sampler;
mod session;
mod sources;
mod stream;
mod switches;
mod sys;
mod unwinder;
mod used_module;

pub use self::sampler::config::SamplerConfig;
pub use self::sampler::error::SamplerError;
pub use self::sampler::{PerfSampler, ThreadGuard, TimerSampler};
pub use self::session::{RecordOptions, Recorded, Stacks, Target, record};
pub use self::switches::Switches;
