//! The system calls of each write: is the descriptor still ours, may the file grow, and append.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, IoSlice, Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::{mem, ptr};

use super::unix::{check_size_limit, with_signals_blocked};
use super::weak::weak_address;

/// A random file position, which tells our descriptor from any that takes its number. We read and
/// write only at given offsets, so it never changes.
///
/// `fstat` would cost a write and more: after one, the kernel takes a precise time for the next write.
pub(crate) struct Tag(u64);

impl Tag {
    pub(crate) fn put_on(mut file: &File) -> io::Result<Self> {
        // Every file system allows 2 GiB.
        let position = (1 << 30) | (RandomState::new().hash_one(file.as_raw_fd()) >> 34);
        file.seek(SeekFrom::Start(position)).map(Self)
    }

    pub(crate) fn is_on(&self, mut file: &File) -> bool {
        file.stream_position().is_ok_and(|position| position == self.0)
    }

    /// One call answers both: `FIONREAD` gives the size less the position.
    #[inline]
    pub(crate) fn is_on_file_of_size(&self, file: &File, size_bytes: u64) -> bool {
        let (mut found, expected): (libc::c_int, _) = (0, size_bytes.wrapping_sub(self.0) as i32);
        // SAFETY: for any kind of file, the request only fills in an integer.
        unsafe { libc::ioctl(file.as_raw_fd(), libc::FIONREAD, &raw mut found) };
        // Most other descriptors give 0.
        found == expected && found != 0
    }
}

/// Linux appends to an `O_APPEND` file whatever the offset, and leaves its position alone.
#[inline]
pub(crate) fn append(file: &File, parts: &[IoSlice<'_>], offset: u64) -> io::Result<usize> {
    // SAFETY: each part is valid for its length, and an `IoSlice` is an `iovec`.
    let count = unsafe {
        match parts {
            [only] => libc::pwrite(file.as_raw_fd(), only.as_ptr().cast(), only.len(), offset as _),
            _ => libc::pwritev(
                file.as_raw_fd(),
                parts.as_ptr().cast(),
                parts.len() as _,
                offset as _,
            ),
        }
    };
    usize::try_from(count).map_err(|_| io::Error::last_os_error())
}

/// Lets `write` grow a file to `size_bytes`, and keeps SIGXFSZ from the host.
///
/// Asking for the limit takes one system call, but another thread could lower it before the write.
/// Blocking the signal takes two, so it is for processes that have had a second thread.
#[inline(always)]
pub(crate) fn within_size_limit<T>(
    size_bytes: u64,
    expects_limit: bool,
    write: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    if is_single_threaded() {
        return check_size_limit(size_bytes).and_then(|()| write());
    }
    if expects_limit {
        check_size_limit(size_bytes)?;
    }
    // SAFETY: zeros are an empty set, and the pointer is to that.
    let signal = unsafe {
        let mut signal = mem::zeroed();
        libc::sigaddset(&raw mut signal, libc::SIGXFSZ);
        signal
    };
    with_signals_blocked(&signal, || {
        write().inspect_err(|error| {
            if error.kind() == io::ErrorKind::FileTooLarge {
                // SAFETY: the pointers are to live values, or may be null.
                unsafe { libc::sigtimedwait(&signal, ptr::null_mut(), &mem::zeroed()) };
            }
        })
    })
}

/// Only glibc 2.32 and later can tell.
#[inline]
fn is_single_threaded() -> bool {
    let flag = weak_address!("__libc_single_threaded");
    // SAFETY: it is a byte that lives for ever, and that only this thread can change while it is 1.
    flag.is_some_and(|flag| unsafe { flag.cast::<u8>().read() } != 0)
}
