//! The cache's memory, which is never writable and executable at once.
#![allow(unsafe_code)]

use std::ops::Range;
use std::slice;

use dynasmrt::cache_control::synchronize_icache;
use region::{Allocation, Protection};

use crate::Error;

pub(crate) struct Memory {
    allocation: Allocation,
}

// SAFETY: the allocation is plain memory that no thread owns.
unsafe impl Send for Memory {}

impl Memory {
    pub(crate) fn reserve(size_bytes: u32) -> Result<Self, Error> {
        let allocation = region::alloc(size_bytes as usize, Protection::READ_WRITE)
            .map_err(Error::memory("reserve the code cache"))?;
        let mut memory = Self { allocation };
        // A security policy that forbids generated code says so now, while that can be reported.
        memory.protect(Protection::READ_EXECUTE).map_err(Error::memory("make code executable"))?;
        Ok(memory)
    }

    pub(crate) fn range(&self) -> Range<u64> {
        let pointers = self.allocation.as_ptr_range::<u8>();
        pointers.start as u64..pointers.end as u64
    }

    pub(super) fn read(&self, range: &Range<u64>) -> &[u8] {
        // SAFETY: the allocation is readable and this long, and `&self` rules out a `write`.
        let all = unsafe { slice::from_raw_parts(self.allocation.as_ptr(), self.allocation.len()) };
        &all[indices(self.range().start, range)]
    }

    /// The one place where code is published. No thread may be running code in this memory.
    pub(super) fn write(&mut self, edit: impl FnOnce(&mut Editor<'_>)) {
        // The same change succeeded in `reserve`. Frames return into this memory, so a failure
        // leaves no way to go on.
        const REFUSED: &str = "the system refused to change the code cache's protection";
        self.protect(Protection::READ_WRITE).expect(REFUSED);
        let (base, size_bytes) = (self.range().start, self.allocation.len());
        // SAFETY: the allocation is now writable and this long, and `&mut self` is exclusive.
        let bytes = unsafe { slice::from_raw_parts_mut(self.allocation.as_mut_ptr(), size_bytes) };
        let mut editor = Editor { base, bytes, written: Vec::new() };
        edit(&mut editor);
        let written = editor.written;
        self.protect(Protection::READ_EXECUTE).expect(REFUSED);
        for range in &written {
            synchronize_icache(self.read(range));
        }
    }

    fn protect(&mut self, protection: Protection) -> region::Result<()> {
        let (start, size_bytes) = (self.allocation.as_ptr::<u8>(), self.allocation.len());
        // SAFETY: the memory is ours, and `&mut self` means that no reference into it exists.
        unsafe { region::protect(start, size_bytes, protection) }
    }
}

/// The memory while it is writable.
pub(super) struct Editor<'a> {
    base: u64,
    bytes: &'a mut [u8],
    written: Vec<Range<u64>>,
}

impl Editor<'_> {
    pub(super) fn bytes(&mut self, range: &Range<u64>) -> &mut [u8] {
        self.written.push(range.clone());
        &mut self.bytes[indices(self.base, range)]
    }
}

fn indices(base: u64, range: &Range<u64>) -> Range<usize> {
    (range.start - base) as usize..(range.end - base) as usize
}
