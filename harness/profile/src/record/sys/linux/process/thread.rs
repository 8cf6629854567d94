//! Acts for a thread of another process. Unlike `/proc/PID/mem`, this heeds its pages' protection.
#![allow(unsafe_code)]

use std::io;

/// Gives how much could be read.
pub(super) fn read(tid: u32, address: u64, into: &mut [u8]) -> io::Result<usize> {
    let [ours, theirs] = places(into.as_mut_ptr(), address, into.len());
    // SAFETY: it writes no more than `into` has.
    count(unsafe { libc::process_vm_readv(tid.cast_signed(), &ours, 1, &theirs, 1, 0) })
}

/// Gives how much could be written.
pub(super) fn write(tid: u32, address: u64, bytes: &[u8]) -> io::Result<usize> {
    let [ours, theirs] = places(bytes.as_ptr().cast_mut(), address, bytes.len());
    // SAFETY: in this process it only reads `bytes`.
    count(unsafe { libc::process_vm_writev(tid.cast_signed(), &ours, 1, &theirs, 1, 0) })
}

pub(super) fn signal(pid: u32, tid: u32, signal: i32) {
    // SAFETY: the call takes no pointer.
    unsafe { libc::syscall(libc::SYS_tgkill, pid, tid, signal) };
}

fn places(ours: *mut u8, theirs: u64, size_bytes: usize) -> [libc::iovec; 2] {
    [ours, theirs as *mut u8].map(|it| libc::iovec { iov_base: it.cast(), iov_len: size_bytes })
}

fn count(result: isize) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}
