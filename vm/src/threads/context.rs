//! The part of a thread's state that generated code reads and writes.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// A witness's slot in [`Context::path_cache`] is this many top bits of it times the factor.
pub(crate) const PATH_CACHE_BITS: u32 = 12;
pub(crate) const PATH_HASH_FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;

/// Other threads touch only `stack_limit`, and `exit_frame` while this thread is stopped.
#[repr(C)]
pub(crate) struct Context {
    /// No frame may start above this address. Calls and loops check it, so setting it to zero
    /// also brings the thread to a safepoint.
    pub stack_limit: AtomicU64,
    /// The frame pointer of the wrapper through which generated code last called the runtime, or
    /// zero if no generated code is on the stack.
    pub exit_frame: AtomicU64,
    /// With the witness on, that of the same wrapper.
    pub exit_witness: AtomicU64,
    /// The unused part of this thread's chunk of the heap.
    pub heap_cursor: AtomicU64,
    pub heap_end: AtomicU64,
    /// The size of the whole chunk.
    pub chunk_bytes: AtomicU64,
    /// Where a loop entry jumps once it has set up its frame.
    pub loop_target: AtomicU64,
    /// Not zero if the last poll by optimised code found the program stopped.
    pub stopped: AtomicU64,
    /// The address of the runtime's `Thread`.
    pub thread: AtomicU64,
    /// Pairs of a witness and the call path that ends with it, shifted as a witness holds it.
    pub path_cache: [[AtomicU64; 2]; 1 << PATH_CACHE_BITS],
}

impl Context {
    pub(crate) fn new(stack_limit: u64) -> Self {
        Self {
            stack_limit: AtomicU64::new(stack_limit),
            exit_frame: AtomicU64::new(0),
            exit_witness: AtomicU64::new(0),
            heap_cursor: AtomicU64::new(0),
            heap_end: AtomicU64::new(0),
            chunk_bytes: AtomicU64::new(0),
            loop_target: AtomicU64::new(0),
            stopped: AtomicU64::new(0),
            thread: AtomicU64::new(0),
            path_cache: [const { [const { AtomicU64::new(0) }; 2] }; 1 << PATH_CACHE_BITS],
        }
    }

    pub(crate) fn cache_path(&self, witness: u64, shifted_path: u64) {
        let slot = witness.wrapping_mul(PATH_HASH_FACTOR) >> (u64::BITS - PATH_CACHE_BITS);
        let [key, value] = &self.path_cache[slot as usize];
        key.store(witness, Relaxed);
        value.store(shifted_path, Relaxed);
    }
}
