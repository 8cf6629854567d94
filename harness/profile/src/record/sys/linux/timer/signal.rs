//! The signal handler, and how it finds the state of the thread that it interrupted.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{c_int, c_long, c_void};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{io, mem, ptr};

use super::clock::{self, Alarm};
use super::pace::Pace;
use super::store::Store;
use super::{probe, stack};
use crate::formats::recording::Sample;
use crate::record::config::SamplerConfig;
use crate::record::error::SamplerError;
use crate::record::sys::chosen::arch::Registers;
use crate::record::sys::chosen::failed_to;

const SIGNAL: c_int = libc::SIGPROF;

thread_local! {
    // Constant and without a destructor, so that reading it in the handler runs no lazy setup.
    static FOLLOWED: AtomicPtr<Followed> = const { AtomicPtr::new(ptr::null_mut()) };
}

/// What the handler needs for one thread. Once the alarm is set, only the handler uses the cells.
struct Followed {
    store: Arc<Store>,
    tid: u32,
    /// Empty unless callers or a copy are wanted.
    stack: Range<u64>,
    config: SamplerConfig,
    alarm: Alarm,
    pace: Cell<Pace>,
    cpu_time_at_arming_ns: Cell<u64>,
    sleeps: Cell<c_long>,
}

impl Followed {
    fn arm(&self) {
        self.cpu_time_at_arming_ns.set(clock::now_ns(libc::CLOCK_THREAD_CPUTIME_ID));
        self.alarm.ring_after(self.pace.get().delay_ns());
    }

    fn interrupted(&self, registers: &Registers) {
        if self.store.is_closed() {
            return;
        }
        let time_ns = clock::now_ns(libc::CLOCK_MONOTONIC);
        let cpu_time_ns = clock::now_ns(libc::CLOCK_THREAD_CPUTIME_ID);
        let ran_ns = cpu_time_ns.saturating_sub(self.cpu_time_at_arming_ns.get());
        let sleeps = clock::thread_sleeps();
        let slept = self.sleeps.replace(sleeps) != sleeps;
        let mut pace = self.pace.get();
        if pace.interrupted(ran_ns, slept, registers.digest) {
            let mut callers = [0; Sample::MAX_CALLERS];
            let room = if self.config.capture_callers { &mut callers[..] } else { &mut [] };
            // SAFETY: this is the running thread's own stack, mapped from its stack pointer up.
            let (callers, top) = unsafe {
                let top = stack::top(&self.stack, registers.stack_pointer, self.config.stack_bytes);
                (stack::walk(&self.stack, registers, room), top)
            };
            self.store.push(self.tid, time_ns, registers, callers, top);
            probe::sampled(self.tid, time_ns, registers.instruction_pointer);
        }
        self.pace.set(pace);
        self.arm();
    }
}

extern "C" fn handle(_signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let followed = FOLLOWED.with(|followed| followed.load(Ordering::SeqCst));
    // SAFETY: the kernel passes a valid `siginfo_t` and `ucontext_t` to an SA_SIGINFO handler.
    // `followed` is null or alive: only this thread frees it, after clearing the pointer. The
    // location of errno is always valid.
    unsafe {
        if let Some(followed) = followed.as_ref()
            && (*info).si_code == libc::SI_TIMER
        {
            let errno = *libc::__errno_location();
            followed
                .interrupted(&Registers::of(&(*context.cast::<libc::ucontext_t>()).uc_mcontext));
            *libc::__errno_location() = errno;
        }
    }
}

/// The handler is never removed: a signal still on its way would then end the process.
pub(super) fn install_handler() -> Result<(), SamplerError> {
    let sigaction = |new: Option<&libc::sigaction>| {
        // SAFETY: all zeros is a valid `sigaction`; `new` is null or valid; and `handle` has the
        // signature that SA_SIGINFO calls for, and is async-signal-safe.
        unsafe {
            let mut old: libc::sigaction = mem::zeroed();
            match libc::sigaction(SIGNAL, new.map_or(ptr::null(), ptr::from_ref), &mut old) {
                0 => Ok(old),
                _ => Err(failed_to("install a SIGPROF handler", io::Error::last_os_error())),
            }
        }
    };
    let ours = handle as *const () as libc::sighandler_t;
    let mut action = sigaction(None)?;
    if ![libc::SIG_DFL, libc::SIG_IGN, ours].contains(&action.sa_sigaction) {
        let why = "something else in this process, probably another profiler, handles SIGPROF";
        return Err(SamplerError::Unsupported(why.into()));
    }
    action.sa_sigaction = ours;
    action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
    sigaction(Some(&action)).map(drop)
}

/// The signal mask is inherited, even through `exec`.
fn unblock_signal() {
    // SAFETY: the set is initialised before it is used, and the old mask is not asked for.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, SIGNAL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
    }
}

/// Owns a thread's `Followed`. Being a raw pointer, it cannot leave that thread.
#[derive(Debug)]
pub(crate) struct ThreadTimer(NonNull<Followed>);

impl ThreadTimer {
    pub(super) fn start(store: Arc<Store>, config: &SamplerConfig) -> Result<Self, SamplerError> {
        // SAFETY: the pointer is null or alive, as in `handle`.
        let current = unsafe { FOLLOWED.with(|followed| followed.load(Ordering::SeqCst)).as_ref() };
        if current.is_some_and(|current| current.store.is_of_this_process()) {
            return Err(SamplerError::Unsupported("this thread is being sampled already".into()));
        }
        let stack = match config.capture_callers || config.stack_bytes > 0 {
            true => stack::bounds_of_this_thread()
                .map_err(|error| failed_to("find this thread's stack", error))?,
            false => 0..0,
        };
        let followed = NonNull::from(Box::leak(Box::new(Followed {
            store,
            tid: clock::thread_id(),
            stack,
            config: config.clone(),
            alarm: Alarm::new(SIGNAL, probe::clock())
                .map_err(|error| failed_to("create a timer", error))?,
            pace: Cell::new(Pace::new(config.frequency_hz)),
            cpu_time_at_arming_ns: Cell::new(0),
            sleeps: Cell::new(clock::thread_sleeps()),
        })));
        // Any signal left over from an earlier timer arrives now, while there is no state to find.
        unblock_signal();
        FOLLOWED.with(|current| current.store(followed.as_ptr(), Ordering::SeqCst));
        // SAFETY: it was allocated just above.
        unsafe { followed.as_ref() }.arm();
        Ok(Self(followed))
    }
}

impl Drop for ThreadTimer {
    fn drop(&mut self) {
        // After a fork the thread may have a newer timer, which stays.
        FOLLOWED.with(|current| {
            if current.load(Ordering::SeqCst) == self.0.as_ptr() {
                current.store(ptr::null_mut(), Ordering::SeqCst);
            }
        });
        // SAFETY: the pointer came from a `Box`, and the handler can no longer reach it.
        let followed = unsafe { Box::from_raw(self.0.as_ptr()) };
        if followed.store.is_of_this_process() {
            followed.alarm.delete();
        }
    }
}
