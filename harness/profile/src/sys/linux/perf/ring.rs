//! The buffer that the kernel writes one CPU's records to.
#![allow(unsafe_code)]

use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, slice};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page;

use super::counter::Counter;
use super::host::page_bytes;

/// A control page, then `data_bytes` of records.
#[derive(Debug)]
pub(super) struct Ring {
    map: MmapRaw,
    data_bytes: usize,
}

impl Ring {
    /// The kernel takes only a power of two of pages as `data_bytes`.
    pub(super) fn map(counter: &Counter, data_bytes: usize) -> io::Result<Self> {
        let map = MmapOptions::new().len(page_bytes() + data_bytes).map_raw(counter.file())?;
        Ok(Self { map, data_bytes })
    }

    /// Appends every unread record to `out`, and gives their room back to the kernel. Returns the
    /// bytes that were still free.
    pub(super) fn drain_into(&mut self, out: &mut Vec<u8>) -> usize {
        let head = self.control_word(offset_of!(perf_event_mmap_page, data_head));
        let tail = self.control_word(offset_of!(perf_event_mmap_page, data_tail));
        let (from, to) = (tail.load(Ordering::Relaxed), head.load(Ordering::Acquire));
        let unread_bytes = (to.wrapping_sub(from) as usize).min(self.data_bytes);
        let start = from as usize % self.data_bytes;
        let before_wrap = unread_bytes.min(self.data_bytes - start);
        for (start, len) in [(start, before_wrap), (0, unread_bytes - before_wrap)] {
            let offset = self.map.len() - self.data_bytes + start;
            // SAFETY: `start + len` is at most `data_bytes`, so the run is inside the mapping. It
            // lies between tail and head, which the kernel leaves alone until the tail moves.
            out.extend_from_slice(unsafe {
                slice::from_raw_parts(self.map.as_ptr().add(offset), len)
            });
        }
        tail.store(to, Ordering::Release);
        self.data_bytes - unread_bytes
    }

    fn control_word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: `offset` is that of a u64 field of the control page, which is mapped for as
        // long as `self` lives, and which both sides access atomically.
        unsafe { AtomicU64::from_ptr(self.map.as_mut_ptr().add(offset).cast()) }
    }
}
