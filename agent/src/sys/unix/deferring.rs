//! What deferred files need: a shared mapping, and a thread.

use std::ffi::c_void;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::{io, mem, ptr};

use super::process::{Uncancellable, all_signals, with_signals_blocked};

/// A file's first bytes, writable. Stores reach the file even if the process is killed.
pub(crate) struct SharedMemory {
    address: usize,
    size_bytes: usize,
}

impl SharedMemory {
    pub(crate) fn map(file: &File, size_bytes: usize) -> io::Result<Self> {
        let (protection, fd) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
        // SAFETY: the kernel picks unused addresses.
        match unsafe {
            libc::mmap(ptr::null_mut(), size_bytes, protection, libc::MAP_SHARED, fd, 0)
        } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self { address: start.expose_provenance(), size_bytes }),
        }
    }

    #[inline]
    pub(crate) fn start(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address)
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: we made this mapping, and whatever points into it borrows from us.
        unsafe { libc::munmap(self.start().cast(), self.size_bytes) };
    }
}

/// A thread that takes none of the host's signals. The standard library's would take locks that a
/// fork can have left held.
pub(crate) struct Thread(libc::pthread_t);

impl Thread {
    pub(crate) fn spawn<F: FnOnce() + Send + 'static>(body: F) -> io::Result<Self> {
        extern "C" fn run<F: FnOnce()>(body: *mut c_void) -> *mut c_void {
            let name = c"jitproof-writer".as_ptr();
            // SAFETY: the name is a C string, which is copied.
            unsafe {
                #[cfg(target_os = "macos")]
                libc::pthread_setname_np(name);
                #[cfg(not(target_os = "macos"))]
                libc::prctl(libc::PR_SET_NAME, name);
            }
            // SAFETY: it came from a box below, and only this thread has it.
            let body = unsafe { Box::from_raw(body.cast::<F>()) };
            body();
            ptr::null_mut()
        }
        let body = Box::into_raw(Box::new(body));
        // SAFETY: zeros are valid for these types, and each pointer is to a live value or may be
        // null. The box is taken back only if no thread has it.
        unsafe {
            let mut thread = mem::zeroed();
            // The thread inherits the mask.
            let error = with_signals_blocked(&all_signals(), || {
                libc::pthread_create(&raw mut thread, ptr::null(), run::<F>, body.cast())
            });
            if error != 0 {
                drop(Box::from_raw(body));
                return Err(io::Error::from_raw_os_error(error));
            }
            Ok(Self(thread))
        }
    }

    pub(crate) fn join(self) {
        let _uncancellable = Uncancellable::begin();
        // SAFETY: we started the thread, and this consumes the only handle to it.
        unsafe { libc::pthread_join(self.0, ptr::null_mut()) };
    }
}
