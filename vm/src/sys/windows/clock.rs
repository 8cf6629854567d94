//! Clocks on Windows.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::sync::LazyLock;
use std::time::Duration;

use windows_sys::Win32::Foundation::{FILETIME, HANDLE};
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThread, GetProcessTimes, GetThreadTimes,
};
use windows_sys::Win32::System::WindowsProgramming::QueryThreadCycleTime;
use windows_sys::core::BOOL;

use crate::sys::ticks;

static TICKS_PER_SECOND: LazyLock<u64> = LazyLock::new(|| {
    let mut frequency = 0;
    // SAFETY: it writes one integer, and cannot fail.
    unsafe { QueryPerformanceFrequency(&raw mut frequency) };
    frequency as u64
});

/// Windows does not tell it. `None` under Wine, which does not count cycles.
static CYCLES_PER_SECOND: LazyLock<Option<u64>> =
    LazyLock::new(|| ticks::cycles_per_second(thread_cycles, monotonic_ns));

/// The clock that profilers stamp their samples with.
pub(crate) fn monotonic_ns() -> u64 {
    let mut count = 0;
    // SAFETY: it writes one integer, and cannot fail.
    unsafe { QueryPerformanceCounter(&raw mut count) };
    ticks::to_ns(count as u64, *TICKS_PER_SECOND)
}

pub(crate) fn thread_cpu_time() -> Duration {
    match CYCLES_PER_SECOND.and_then(|rate| Some(ticks::to_ns(thread_cycles()?, rate))) {
        Some(ns) => Duration::from_nanos(ns),
        None => estimated_thread_time(),
    }
}

fn estimated_thread_time() -> Duration {
    thread_local! {
        static CLOCK: RefCell<ticks::Smoothed> = RefCell::default();
    }
    let charged_ns = || charged_time(GetCurrentThread, GetThreadTimes).as_nanos() as u64;
    Duration::from_nanos(CLOCK.with_borrow_mut(|clock| clock.read(monotonic_ns(), charged_ns)))
}

pub(crate) fn process_cpu_time() -> Duration {
    charged_time(GetCurrentProcess, GetProcessTimes)
}

fn thread_cycles() -> Option<u64> {
    let mut cycles = 0;
    // SAFETY: the handle is always valid, and the call writes one integer.
    (unsafe { QueryThreadCycleTime(GetCurrentThread(), &raw mut cycles) } != 0).then_some(cycles)
}

type Time = *mut FILETIME;

/// Kernel and user time, which advance only at each timer tick.
fn charged_time(
    current: unsafe extern "system" fn() -> HANDLE,
    get_times: unsafe extern "system" fn(HANDLE, Time, Time, Time, Time) -> BOOL,
) -> Duration {
    let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the handle is always valid and has every right, and the call writes these four.
    unsafe {
        get_times(current(), &raw mut created, &raw mut exited, &raw mut kernel, &raw mut user)
    };
    let units =
        |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    Duration::from_nanos(100 * (units(kernel) + units(user)))
}
