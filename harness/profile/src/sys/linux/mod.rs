//! Sampling on Linux.

mod arch;
mod perf;
mod timer;

use std::io;

pub(crate) use perf::{PerfSampler, paranoid_level};
pub(crate) use timer::{ThreadTimer, TimerSampler};

use crate::SamplerError;

fn failed_to(action: impl Into<String>, error: io::Error) -> SamplerError {
    SamplerError::Io { action: action.into(), error }
}
