//! The one place that chooses an operating system.

mod arch;
#[cfg(unix)]
#[path = "unix.rs"]
mod imp;
#[cfg(windows)]
#[path = "windows.rs"]
mod imp;
mod signals;

pub(crate) use arch::{ARGUMENTS, WITNESS};
pub use imp::{
    CORES_PER_RECORDING, FALLBACK, IS_LINUX, SAMPLING, SET_TEMPORARY_FOLDER, children_cpu_time,
    emulator, exec, is_own_file, process_cpu_time, sampler_slowness, thread_cpu_time,
};
pub(crate) use imp::{Group, is_root, locked_bytes_per_cpu, path_from_bytes, symlink};
pub(crate) use signals::SignalDeferral;
pub use signals::{CaughtSignals, interrupted};
