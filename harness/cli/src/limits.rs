//! Turns a limit of the system's into an error, where it would kill the command without a word.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;
/// The VM and its agent deal with the limits themselves.
static IS_ON: AtomicBool = AtomicBool::new(false);

/// From now on, running out of memory exits with status 2, and a file that is too large is a failed write.
pub(crate) fn report_from_now_on() {
    IS_ON.store(true, Relaxed);
    // Unlike ignoring the signal, a handler is not passed on to a recorded command.
    #[cfg(unix)]
    let _ = signal_hook::flag::register(
        signal_hook::consts::SIGXFSZ,
        std::sync::Arc::new(AtomicBool::new(false)),
    );
}

struct Allocator;

fn checked(memory: *mut u8) -> *mut u8 {
    if memory.is_null() && IS_ON.swap(false, Relaxed) {
        _ = io::stderr().write_all(
            b"error: there is not enough memory; raise `ulimit -v`, or read less with --time\n",
        );
        std::process::exit(2);
    }
    memory
}

// SAFETY: each call goes to the system's allocator as it is, and its result comes back as it is.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size_bytes: usize) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.realloc(memory, layout, size_bytes) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}
