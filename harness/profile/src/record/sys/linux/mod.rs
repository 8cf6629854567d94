//! Sampling on Linux.

mod arch;
mod clocks;
mod perf;
mod process;
mod timer;

use std::io;

pub(crate) use arch::cpu_ticks;
pub(crate) use clocks::now_ns;
pub(crate) use perf::{PerfSampler, paranoid_level, raise_open_file_limit, stack_bytes_to_unwind};
pub(crate) use process::{
    Watched, ask_to_end, describe_running, is_running, read_memory, spawn_sampled, with_descendants,
};
pub(crate) use timer::{ThreadTimer, TimerSampler};

use crate::record::sampler::error::SamplerError;

fn failed_to(action: impl Into<String>, error: io::Error) -> SamplerError {
    SamplerError::Io { action: action.into(), error }
}
