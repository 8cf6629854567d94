//! Clocks on Unix.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// The clock that profilers stamp their samples with.
pub(crate) fn monotonic_ns() -> u64 {
    read(ClockId::Monotonic).as_nanos() as u64
}

pub(crate) fn thread_cpu_time() -> Duration {
    read(ClockId::ThreadCPUTime)
}

pub(crate) fn process_cpu_time() -> Duration {
    read(ClockId::ProcessCPUTime)
}

fn read(clock: ClockId) -> Duration {
    let time = clock_gettime(clock);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
