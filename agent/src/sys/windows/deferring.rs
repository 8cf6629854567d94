//! What deferred files need: a shared mapping, and a thread.

use std::fs::File;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::{io, ptr, thread};

use windows_sys::Win32::System::Memory::{
    CreateFileMappingW, FILE_MAP_WRITE, MEMORY_MAPPED_VIEW_ADDRESS, MapViewOfFile, PAGE_READWRITE,
    UnmapViewOfFile,
};

use super::process::{check, pin_own_module};

/// A file's first bytes, writable. Stores reach the file even if the process is killed.
pub(crate) struct SharedMemory {
    address: usize,
}

impl SharedMemory {
    pub(crate) fn map(file: &File, size_bytes: usize) -> io::Result<Self> {
        // SAFETY: the file is open, the section's handle is new, and the system picks the addresses.
        unsafe {
            let (file, unnamed) = (file.as_raw_handle(), ptr::null());
            let section = CreateFileMappingW(file, ptr::null(), PAGE_READWRITE, 0, 0, unnamed);
            check((!section.is_null()).into())?;
            let section = OwnedHandle::from_raw_handle(section);
            let view = MapViewOfFile(section.as_raw_handle(), FILE_MAP_WRITE, 0, 0, size_bytes);
            check((!view.Value.is_null()).into())?;
            Ok(Self { address: view.Value.expose_provenance() })
        }
    }

    pub(crate) fn start(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address)
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: we made this view, and whatever points into it borrows from us.
        unsafe { UnmapViewOfFile(MEMORY_MAPPED_VIEW_ADDRESS { Value: self.start().cast() }) };
    }
}

pub(crate) struct Thread;

impl Thread {
    pub(crate) fn spawn(body: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        pin_own_module();
        thread::Builder::new().name("jitproof-writer".into()).spawn(body).map(|_| Self)
    }

    /// Waiting would deadlock under the loader's lock, and the thread's code stays loaded anyway.
    pub(crate) fn join(self) {}
}
