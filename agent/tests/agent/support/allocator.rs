//! Counts each thread's use of the heap, and can refuse or interrupt it.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    pub(crate) static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
    pub(crate) static HELD_BYTES: Cell<isize> = const { Cell::new(0) };
    /// Runs once, and is the way to a known point inside a call.
    pub(crate) static BEFORE_NEXT_ALLOCATION: Cell<Option<fn()>> = const { Cell::new(None) };
    static MAX_HELD_BYTES: Cell<isize> = const { Cell::new(isize::MAX) };
}

/// Runs `body` with only so much more heap for this thread.
pub(crate) fn with_memory<R>(free_bytes: isize, body: impl FnOnce() -> R) -> R {
    MAX_HELD_BYTES.set(HELD_BYTES.get() + free_bytes);
    let result = body();
    MAX_HELD_BYTES.set(isize::MAX);
    result
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every request fails or goes to the system allocator unchanged, and counting does not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BEFORE_NEXT_ALLOCATION.take().inspect(|interrupt| interrupt());
        if HELD_BYTES.get() + layout.size() as isize > MAX_HELD_BYTES.get() {
            return std::ptr::null_mut();
        }
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        HELD_BYTES.set(HELD_BYTES.get() + layout.size() as isize);
        // SAFETY: our caller has made the same promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD_BYTES.set(HELD_BYTES.get() - layout.size() as isize);
        // SAFETY: our caller has made the same promises.
        unsafe { System.dealloc(pointer, layout) }
    }
}
