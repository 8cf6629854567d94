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

    /// Gives `read` every unread record, and then gives their room back to the kernel. Returns the
    /// bytes that were still free.
    pub(super) fn drain(&mut self, mut read: impl FnMut(&[u8])) -> usize {
        let head = self.control_word(offset_of!(perf_event_mmap_page, data_head));
        let tail = self.control_word(offset_of!(perf_event_mmap_page, data_tail));
        let (from, to) = (tail.load(Ordering::Relaxed), head.load(Ordering::Acquire));
        let unread_bytes = (to.wrapping_sub(from) as usize).min(self.data_bytes);
        let start = from as usize % self.data_bytes;
        let before_wrap = unread_bytes.min(self.data_bytes - start);
        let [first, second] =
            [(start, before_wrap), (0, unread_bytes - before_wrap)].map(|(start, len)| {
                let offset = self.map.len() - self.data_bytes + start;
                // SAFETY: `start + len` is at most `data_bytes`, so the run is inside the mapping. It
                // lies between tail and head, which the kernel leaves alone until the tail moves.
                unsafe { slice::from_raw_parts(self.map.as_ptr().add(offset), len) }
            });
        // Most of a sample's room for its stack is unused, so only a record that wraps is copied.
        let size_at = |offset: usize| {
            Some(usize::from(u16::from_ne_bytes(*first.get(offset + 6..)?.first_chunk()?)).max(8))
        };
        let mut whole_bytes = 0;
        while let Some(size_bytes) =
            size_at(whole_bytes).filter(|it| whole_bytes + it <= first.len())
        {
            whole_bytes += size_bytes;
        }
        let wrapped_bytes =
            size_at(whole_bytes).map_or(0, |it| whole_bytes + it - first.len()).min(second.len());
        read(&first[..whole_bytes]);
        read(&[&first[whole_bytes..], &second[..wrapped_bytes]].concat());
        read(&second[wrapped_bytes..]);
        tail.store(to, Ordering::Release);
        self.data_bytes - unread_bytes
    }

    fn control_word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: `offset` is that of a u64 field of the control page, which is mapped for as
        // long as `self` lives, and which both sides access atomically.
        unsafe { AtomicU64::from_ptr(self.map.as_mut_ptr().add(offset).cast()) }
    }
}
