//! Gives a debugger a place to stop, right after a sample.

use std::hint::black_box;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

static START: AtomicU64 = AtomicU64::new(0);
static END: AtomicU64 = AtomicU64::new(0);

pub(super) fn watch(addresses: Range<u64>) {
    START.store(addresses.start, SeqCst);
    END.store(addresses.end, SeqCst);
}

/// The clock for a thread's timer. A debugger holds a thread for longer than a period. By the wall
/// clock a signal would then be due each time, and GDB would never get past its breakpoint.
pub(super) fn clock() -> libc::clockid_t {
    if END.load(SeqCst) == 0 { libc::CLOCK_MONOTONIC } else { libc::CLOCK_THREAD_CPUTIME_ID }
}

/// Runs in the signal handler.
pub(super) fn sampled(tid: u32, time_ns: u64, address: u64) {
    if (START.load(SeqCst)..END.load(SeqCst)).contains(&address) {
        jitproof_probe(tid.into(), time_ns, address);
    }
}

#[allow(unsafe_code)]
// SAFETY: the name is this project's own, so nothing else in a program has it.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn jitproof_probe(tid: u64, time_ns: u64, address: u64) {
    black_box((tid, time_ns, address));
}
