//! The system calls that the standard library lacks.

#![allow(unsafe_code)]

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::{io, ptr};

pub(crate) const SUPPORTED: bool = true;

/// The clock of `perf record -k mono` and of samply.
pub(crate) fn monotonic_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub(crate) fn thread_id() -> u32 {
    // SAFETY: `gettid` takes no arguments and cannot fail. glibc before 2.30 has no wrapper.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// `RLIMIT_FSIZE`, if there is one. A write that starts at or beyond it raises SIGXFSZ.
pub(crate) fn file_size_limit_bytes() -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit) };
    (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur)
}

pub(crate) fn on_fork(
    before: extern "C" fn(),
    in_parent: extern "C" fn(),
    in_child: extern "C" fn(),
) -> io::Result<()> {
    // SAFETY: the handlers are safe functions, which live as long as this library is loaded.
    match unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) } {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(error)),
    }
}

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Options that create a file for this user alone, and follow no symbolic link.
pub(crate) fn private_file_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600).custom_flags(libc::O_NOFOLLOW);
    options
}

pub(crate) fn is_ours(file: &Metadata) -> bool {
    // SAFETY: `geteuid` takes no arguments and cannot fail.
    file.uid() == unsafe { libc::geteuid() }
}

/// Device and inode.
pub(crate) fn file_number(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

/// An executable mapping of a file's first page, which puts the file's name in a recording.
pub(crate) struct Marker {
    address: usize,
}

impl Marker {
    /// The kernel rounds this up to a page.
    const LENGTH_BYTES: usize = 1;

    pub(crate) fn map(file: &File) -> io::Result<Self> {
        let (protection, fd) = (libc::PROT_READ | libc::PROT_EXEC, file.as_raw_fd());
        // SAFETY: the kernel picks an unused address, and nothing ever reads from it.
        let address = unsafe {
            libc::mmap(ptr::null_mut(), Self::LENGTH_BYTES, protection, libc::MAP_PRIVATE, fd, 0)
        };
        if address == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { address: address.addr() })
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and nothing points into it.
        unsafe { libc::munmap(ptr::without_provenance_mut(self.address), Self::LENGTH_BYTES) };
    }
}
