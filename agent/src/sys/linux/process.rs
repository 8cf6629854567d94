//! What the kernel knows of this process.

use std::fs::File;
use std::io::Read;
use std::time::{Duration, SystemTime};

use super::unix::clock_ns;

pub(crate) fn thread_id() -> u32 {
    // SAFETY: `gettid` takes no arguments and cannot fail. glibc before 2.30 has no wrapper.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// Whether it has rights that whoever started it lacks.
pub(crate) fn is_privileged() -> bool {
    // SAFETY: it takes no pointers.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// No later than the time of any file that it has written. An `exec` does not change it.
pub(crate) fn process_start() -> Option<SystemTime> {
    const FIELDS_FROM_STATE_TO_START: usize = 19;
    /// File times can lag by one tick of the kernel.
    const LONGEST_TICK: Duration = Duration::from_millis(10);
    let mut stat = [0; 1024];
    let size_bytes = File::open("/proc/self/stat").and_then(|mut it| it.read(&mut stat)).ok()?;
    let after_name = stat[..size_bytes].rsplit(|&byte| byte == b')').next()?;
    let mut fields = std::str::from_utf8(after_name).ok()?.split_ascii_whitespace();
    let ticks: u64 = fields.nth(FIELDS_FROM_STATE_TO_START)?.parse().ok()?;
    // SAFETY: it takes no pointers.
    let ticks_per_second = unsafe { libc::sysconf(libc::_SC_CLK_TCK) }.max(1) as u64;
    let (now, start_ns) = (SystemTime::now(), ticks * (1_000_000_000 / ticks_per_second));
    let age = Duration::from_nanos(clock_ns(libc::CLOCK_BOOTTIME).saturating_sub(start_ns));
    now.checked_sub(age + LONGEST_TICK)
}

/// Gives this thread an empty table of descriptors, which no other thread can change. Before
/// Linux 5.9 it does nothing.
pub(crate) fn leave_descriptor_table() {
    // SAFETY: the descriptors are closed only in this thread's new copy, and it uses none of them.
    unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) };
}
