//! macOS.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use super::WriteSwitch;
pub(crate) use super::unix::*;
use crate::{Feature, MemoryLayout};

/// For memory that is mapped with `MAP_JIT`, which Apple's processors protect thread by thread.
pub(crate) const WRITE_SWITCH: Option<WriteSwitch> =
    if cfg!(target_arch = "aarch64") { Some(switch_writing) } else { None };

fn switch_writing(is_writing: bool) {
    // SAFETY: it has no precondition. A thread that uses the memory in the other way faults.
    unsafe { libc::pthread_jit_write_protect_np((!is_writing).into()) }
}

pub(crate) fn why_unsupported(feature: Feature) -> Option<&'static str> {
    match feature {
        Feature::Fork => Some("on macOS, a forked process cannot safely start or wait for threads"),
        Feature::Image => Some("on macOS, the agent writes no images"),
        Feature::Memory(MemoryLayout::Private) => None,
        Feature::Memory(_) => Some("on macOS, the VM has only the memory layout `private`"),
    }
}

/// `mach_absolute_time` in nanoseconds, which samply stamps its samples with. `CLOCK_MONOTONIC` is
/// ahead of it by the time that the machine has slept.
pub(crate) fn monotonic_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes one `timespec`, and cannot fail for this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_UPTIME_RAW, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32).as_nanos() as u64
}

pub(super) fn memory_file(_size_bytes: usize) -> io::Result<OwnedFd> {
    Err(io::ErrorKind::Unsupported.into())
}
