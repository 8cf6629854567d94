//! The one place that chooses an operating system. Each choice has the items of `unsupported.rs`.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[path = "linux/mod.rs"]
mod chosen;
#[cfg(all(windows, target_arch = "x86_64"))]
#[path = "windows/mod.rs"]
mod chosen;
#[cfg(all(target_os = "macos", target_arch = "aarch64"))]
#[path = "macos/mod.rs"]
mod chosen;
#[cfg(not(any(
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")),
    all(windows, target_arch = "x86_64"),
    all(target_os = "macos", target_arch = "aarch64"),
)))]
#[path = "unsupported.rs"]
mod chosen;

#[cfg(any(windows, target_os = "macos", test))]
#[cfg_attr(test, allow(dead_code, unused_imports, reason = "Linux only tests it"))]
mod suspending;

mod stop;
mod watch;

pub(crate) use self::chosen::*;
pub(crate) use self::stop::{Registers, Stop};
pub(crate) use self::watch::{ReadBuffer, ReadMemory, Watch};

/// Only on Linux is a file opened for each thread, are stacks unwound from copies, and do runtimes get switches.
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod without_perf_events {
    pub(crate) fn raise_open_file_limit() {}

    pub(crate) fn read_memory(_pid: u32, _address: u64, _into: &mut [u8]) -> usize {
        0
    }

    pub(crate) fn set_mode(_: &std::path::Path, _mode: u32) -> std::io::Result<()> {
        Ok(())
    }

    pub(crate) fn may_run_code_from(_folder: &std::path::Path) -> bool {
        false
    }

    pub(crate) fn stack_bytes_to_unwind() -> u32 {
        0
    }
}
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub(crate) use self::without_perf_events::*;

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod without_ptrace;
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub(crate) use self::without_ptrace::*;
