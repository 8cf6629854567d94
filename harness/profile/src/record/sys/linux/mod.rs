//! Sampling on Linux.

mod arch;
mod clocks;
mod perf;
mod process;
mod timer;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

pub(crate) use arch::cpu_ticks;
pub(crate) use clocks::now_ns;
pub(crate) use perf::{PerfSampler, paranoid_level, raise_open_file_limit, stack_bytes_to_unwind};
pub(crate) use process::{
    Traced, Watched, ask_to_end, describe_running, is_on_cpu, is_running, may_trace, read_memory,
    spawn_sampled, tids_of, turns_on_cpu, wake_promptly, with_descendants,
};
pub(crate) use timer::{ThreadTimer, TimerSampler};

use crate::record::error::SamplerError;

pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode))
}

pub(crate) fn may_run_code_from(folder: &Path) -> bool {
    rustix::fs::statvfs(folder)
        .is_ok_and(|it| !it.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC))
}

fn failed_to(action: impl Into<String>, error: io::Error) -> SamplerError {
    SamplerError::Io { action: action.into(), error }
}
