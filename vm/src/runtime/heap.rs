//! Memory for arrays and records. Nothing is collected, so every tier meets the limit at the same
//! allocation.
#![allow(unsafe_code)]

use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use region::{Allocation, Protection};

use crate::Error;
use crate::threads::Context;

const WORD_BYTES: u64 = 8;
/// A thread takes a chunk at a time, so that small allocations need no atomic instruction. Its chunks
/// double up to this size: what it leaves of its last one is lost.
const MAX_CHUNK_BYTES: u64 = 256 << 10;

pub(crate) struct Heap {
    memory: Allocation,
    used_bytes: AtomicU64,
}

// SAFETY: the allocation is plain memory that no thread owns, and is only seen as atomics.
unsafe impl Sync for Heap {}

impl Heap {
    pub(crate) const LIMIT_BYTES: u64 = 1 << 30;

    pub(crate) fn reserve() -> Result<Self, Error> {
        let memory = region::alloc(Self::LIMIT_BYTES as usize, Protection::READ_WRITE)
            .map_err(Error::memory("reserve the heap"))?;
        Ok(Self { memory, used_bytes: AtomicU64::new(0) })
    }

    /// The address of `words` unused words, or `None` at the limit.
    pub(super) fn allocate(&self, context: &Context, words: u64) -> Option<u64> {
        let bytes = words.checked_mul(WORD_BYTES)?;
        let mut start = context.heap_cursor.load(Relaxed);
        if context.heap_end.load(Relaxed) - start < bytes {
            if bytes > MAX_CHUNK_BYTES / 8 {
                return self.take(bytes);
            }
            let chunk_bytes = (2 * context.chunk_bytes.load(Relaxed)).clamp(bytes, MAX_CHUNK_BYTES);
            start = self.take(chunk_bytes)?;
            context.chunk_bytes.store(chunk_bytes, Relaxed);
            context.heap_end.store(start + chunk_bytes, Relaxed);
        }
        context.heap_cursor.store(start + bytes, Relaxed);
        Some(start)
    }

    fn take(&self, bytes: u64) -> Option<u64> {
        let grow = |used: u64| used.checked_add(bytes).filter(|&used| used <= Self::LIMIT_BYTES);
        let offset = self.used_bytes.fetch_update(Relaxed, Relaxed, grow).ok()?;
        Some(self.memory.as_ptr::<u8>() as u64 + offset)
    }

    /// Forgets every object. `context` is that of the only thread left.
    pub(super) fn clear(&self, context: &Context) {
        self.used_bytes.store(0, Relaxed);
        context.heap_cursor.store(0, Relaxed);
        context.heap_end.store(0, Relaxed);
        context.chunk_bytes.store(0, Relaxed);
    }

    /// The word at `address`, and all that follow it.
    pub(super) fn object(&self, address: u64) -> (&AtomicU64, &[AtomicU64]) {
        let base = self.memory.as_ptr::<AtomicU64>();
        // SAFETY: the allocation is page-aligned, zeroed, this long, and lives as long as `self`.
        let words =
            unsafe { slice::from_raw_parts(base, (Self::LIMIT_BYTES / WORD_BYTES) as usize) };
        let index = ((address - base as u64) / WORD_BYTES) as usize;
        (&words[index], &words[index + 1..])
    }
}
