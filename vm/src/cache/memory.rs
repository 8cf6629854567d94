//! The cache's memory, in each of the layouts that real engines use.
#![allow(unsafe_code)]

use std::ops::Range;
use std::{io, ptr, slice};

use jitproof_agent::DllMemory;
use region::{Allocation, Protection};

use crate::sys::{self, SharedMemory, WriteSwitch};
use crate::threads::Parked;
use crate::{Error, MemoryLayout};

const RESERVE: &str = "reserve the code cache";
const RWX: Protection = Protection::READ_WRITE_EXECUTE;

pub(crate) struct Memory {
    backing: Backing,
    /// Where the code runs. It is always readable.
    pages: *mut [u8],
    access: Access,
    /// A field, so that a test can see what no emulator would miss.
    flush: fn(&[u8]),
}

enum Backing {
    Private(#[expect(dead_code, reason = "it is unmapped on drop")] Allocation),
    Shared(SharedMemory),
    Dll(DllMemory),
}

/// What it takes to write.
#[derive(Clone, Copy)]
enum Access {
    /// A change of the pages' protection.
    Reprotect,
    /// A change for the writing thread alone.
    Switch(WriteSwitch),
    /// Nothing: the same bytes can always be written here.
    View(*mut u8),
}

// SAFETY: the pages are plain memory that no thread owns.
unsafe impl Send for Memory {}

impl Memory {
    pub(crate) fn reserve(
        size_bytes: u32,
        layout: MemoryLayout,
        address: Option<usize>,
    ) -> Result<Self, Error> {
        let size_bytes = size_bytes as usize;
        match layout {
            MemoryLayout::Private => match sys::WRITE_SWITCH {
                // On Apple's processors, `region` takes this protection for `MAP_JIT`.
                Some(switch) => Self::private(address, size_bytes, RWX, |_| Access::Switch(switch)),
                None => Self::private(address, size_bytes, Protection::READ_WRITE, |_| {
                    Access::Reprotect
                }),
            },
            MemoryLayout::Rwx => Self::private(address, size_bytes, RWX, Access::View),
            MemoryLayout::Shared | MemoryLayout::Memfd => {
                let shared = SharedMemory::new(size_bytes, layout == MemoryLayout::Memfd)
                    .map_err(Error::system(RESERVE))?;
                let access = shared.writable_view().map_or(Access::Reprotect, Access::View);
                Self::new(shared.pages(), access, Backing::Shared(shared))
            }
        }
    }

    pub(crate) fn of_dll(dll: DllMemory) -> Result<Self, Error> {
        Self::new(dll.pages(), Access::Reprotect, Backing::Dll(dll))
    }

    fn private(
        address: Option<usize>,
        size_bytes: usize,
        protection: Protection,
        access_at: impl FnOnce(*mut u8) -> Access,
    ) -> Result<Self, Error> {
        let mut allocation = region::alloc_at(
            ptr::without_provenance::<u8>(address.unwrap_or(0)),
            size_bytes,
            protection,
        )
        .map_err(Error::memory(RESERVE))?;
        let pages = ptr::slice_from_raw_parts_mut(allocation.as_mut_ptr(), allocation.len());
        Self::new(pages, access_at(pages.cast()), Backing::Private(allocation))
    }

    fn new(pages: *mut [u8], access: Access, backing: Backing) -> Result<Self, Error> {
        let mut memory = Self { backing, pages, access, flush: sys::flush_instructions };
        // A security policy that forbids generated code says so now, while that can be reported.
        memory.set_writing(false).map_err(Error::memory("make code executable"))?;
        Ok(memory)
    }

    pub(crate) fn range(&self) -> Range<u64> {
        let start = self.pages.addr() as u64;
        start..start + self.pages.len() as u64
    }

    /// Whether a write makes perf forget all code. It takes each change of protection for a new
    /// mapping, and knows to overlook that only in private memory and in memory files.
    pub(super) fn writing_hides_code(&self) -> bool {
        matches!((&self.backing, self.access), (Backing::Shared(_), Access::Reprotect))
    }

    /// In a forked child, stops sharing pages with the parent. True if that emptied the memory.
    pub(super) fn unshare(&mut self) -> io::Result<bool> {
        match &mut self.backing {
            Backing::Private(_) | Backing::Dll(_) => Ok(false),
            Backing::Shared(shared) => shared.renew().map(|()| true),
        }
    }

    /// All of the memory, if it is private and writable only during a [`write`](Self::write).
    pub(super) fn private_pages(&self) -> Option<&[u8]> {
        let private =
            matches!((&self.backing, self.access), (Backing::Private(_), Access::Reprotect));
        private.then(|| self.read(&self.range()))
    }

    pub(super) fn dll(&self) -> Option<&DllMemory> {
        if let Backing::Dll(dll) = &self.backing { Some(dll) } else { None }
    }

    pub(super) fn read(&self, range: &Range<u64>) -> &[u8] {
        // SAFETY: the pages are mapped and readable, and `&self` rules out a `write`.
        let all = unsafe { &*self.pages };
        &all[indices(self.range().start, range)]
    }

    /// The one place where code is published: only an [`Editor`] can write, and all that it hands
    /// out is flushed here, at the addresses where it runs. The threads that are parked discard what
    /// they have prefetched as they go on.
    pub(super) fn write(&mut self, _: Parked<'_>, edit: impl FnOnce(&mut Editor<'_>)) {
        // The same change succeeded in `new`. Frames return into this memory, so a failure
        // leaves no way to go on.
        const REFUSED: &str = "the system refused to change the code cache's protection";
        self.set_writing(true).expect(REFUSED);
        let start = if let Access::View(start) = self.access { start } else { self.pages.cast() };
        // SAFETY: this view is now writable and this long, and `&mut self` is exclusive.
        let bytes = unsafe { slice::from_raw_parts_mut(start, self.pages.len()) };
        let mut editor = Editor { base: self.range().start, bytes, written: Vec::new() };
        edit(&mut editor);
        let written = editor.written;
        self.set_writing(false).expect(REFUSED);
        for range in &written {
            (self.flush)(self.read(range));
        }
    }

    fn set_writing(&mut self, is_writing: bool) -> region::Result<()> {
        match self.access {
            Access::Reprotect => {
                let protection =
                    if is_writing { Protection::READ_WRITE } else { Protection::READ_EXECUTE };
                // SAFETY: the memory is ours, and `&mut self` means that no reference into it exists.
                unsafe { region::protect(self.pages.cast::<u8>(), self.pages.len(), protection) }?;
            }
            Access::Switch(switch) => switch(is_writing),
            Access::View(_) => {}
        }
        Ok(())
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

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::Feature;

    thread_local! {
        static FLUSHED: RefCell<Vec<(u64, Vec<u8>)>> = RefCell::default();
        static STEPS: RefCell<Vec<&'static str>> = RefCell::default();
    }

    #[test]
    fn all_that_is_written_is_then_flushed_where_it_runs() {
        let supported = |&&layout: &&_| Feature::Memory(layout).why_unsupported().is_none();
        for &layout in MemoryLayout::ALL.iter().filter(supported) {
            let mut memory = Memory::reserve(1 << 16, layout, None).unwrap();
            memory.flush = |code| {
                FLUSHED.with_borrow_mut(|all| all.push((code.as_ptr() as u64, code.to_vec())));
            };
            let start = memory.range().start;
            let (near, far) = (start + 16, start + 40_000);
            memory.write(Parked::NONE, |editor| {
                editor.bytes(&(near..near + 4)).fill(1);
                editor.bytes(&(far..far + 8)).fill(2);
            });
            assert_eq!(FLUSHED.take(), [(near, vec![1; 4]), (far, vec![2; 8])], "{layout}");
        }
    }

    #[test]
    fn a_thread_is_switched_to_writing_only_while_it_edits() {
        fn note(step: &'static str) {
            STEPS.with_borrow_mut(|steps| steps.push(step));
        }
        let switch = Access::Switch(|is_writing| note(if is_writing { "write" } else { "run" }));
        let mut memory = Memory::private(None, 1, Protection::READ_WRITE, |_| switch).unwrap();
        memory.flush = |_| note("flush");
        let start = memory.range().start;
        memory.write(Parked::NONE, |editor| {
            editor.bytes(&(start..start + 4)).fill(1);
            note("edit");
        });
        assert_eq!(STEPS.take(), ["run", "write", "edit", "run", "flush"]);
        // macOS refuses to change the protection of `MAP_JIT` memory.
        let protection = region::query(start as *const u8).unwrap().protection();
        assert_eq!(protection, Protection::READ_WRITE);
    }
}
