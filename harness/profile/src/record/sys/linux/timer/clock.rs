//! Clocks and one-shot timers. Reading a clock and arming a timer are safe in a signal handler.
#![allow(unsafe_code)]

use std::{io, mem, ptr};

const NS_PER_SECOND: u64 = 1_000_000_000;

pub(in crate::record::sys) fn now_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec::default();
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * NS_PER_SECOND + time.tv_nsec as u64
}

/// How often this thread has given up its CPU by itself. Being preempted does not count.
pub(super) fn thread_sleeps() -> libc::c_long {
    let mut usage = libc::rusage::default();
    // SAFETY: `usage` is valid for writing. It is a bare system call, so safe in a signal handler.
    unsafe { libc::getrusage(libc::RUSAGE_THREAD, &mut usage) };
    usage.ru_nvcsw
}

pub(super) fn thread_id() -> u32 {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { libc::gettid() as u32 }
}

/// Signals the thread that made it. It has no `Drop`, because a forked child must not delete the
/// copy that it inherits: there, the same id may name another timer.
#[derive(Debug)]
pub(super) struct Alarm(libc::timer_t);

impl Alarm {
    pub(super) fn new(signal: libc::c_int, clock: libc::clockid_t) -> io::Result<Self> {
        // SAFETY: all zeros is a valid `sigevent`.
        let mut event: libc::sigevent = unsafe { mem::zeroed() };
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_notify_thread_id = thread_id() as libc::c_int;
        event.sigev_signo = signal;
        let mut id = ptr::null_mut();
        // SAFETY: both pointers are to live locals.
        match unsafe { libc::timer_create(clock, &mut event, &mut id) } {
            0 => Ok(Self(id)),
            _ => Err(io::Error::last_os_error()),
        }
    }

    pub(super) fn ring_after(&self, delay_ns: u64) {
        let it_value = libc::timespec {
            tv_sec: (delay_ns / NS_PER_SECOND) as _,
            tv_nsec: (delay_ns % NS_PER_SECOND) as _,
        };
        let once = libc::itimerspec { it_interval: libc::timespec::default(), it_value };
        // SAFETY: the timer exists until `delete` consumes it, and `once` is a valid time.
        unsafe { libc::timer_settime(self.0, 0, &once, ptr::null_mut()) };
    }

    pub(super) fn delete(self) {
        // SAFETY: the timer exists, and `self` was the only way to name it.
        unsafe { libc::timer_delete(self.0) };
    }
}
