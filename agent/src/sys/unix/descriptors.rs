//! The numbers of our descriptors, and the locks on them.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

use libc::{c_int, c_short};

use crate::sys::types::{IN_USE_BYTE, TURN_BYTE};

// libc gives these the type of their field on macOS only.
const SHARED: c_short = libc::F_RDLCK as _;
const EXCLUSIVE: c_short = libc::F_WRLCK as _;
const UNLOCKED: c_short = libc::F_UNLCK as _;

/// The same file under a higher number. A host writes to 1 and 2 even when they are not its own,
/// and may count on getting the next few.
pub(crate) fn renumber_high(file: File) -> File {
    // The smaller one is for a process with a low `RLIMIT_NOFILE`.
    for lowest in [32, 3].into_iter().filter(|&lowest| lowest > file.as_raw_fd()) {
        // SAFETY: it takes no pointers.
        let number = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, lowest) };
        if number >= 0 {
            // SAFETY: the descriptor is new, so nothing else owns it.
            return unsafe { File::from_raw_fd(number) };
        }
    }
    file
}

/// Returns whether a file of the host's is open to read and write.
pub(crate) fn prepare_to_append(file: &File) -> bool {
    // SAFETY: none of the calls takes a pointer.
    unsafe {
        let flags = libc::fcntl(file.as_raw_fd(), libc::F_GETFL);
        flags & libc::O_ACCMODE == libc::O_RDWR
            && libc::fcntl(file.as_raw_fd(), libc::F_SETFL, flags | libc::O_APPEND) == 0
            && libc::fcntl(file.as_raw_fd(), libc::F_SETFD, libc::FD_CLOEXEC) == 0
    }
}

/// The lock of `File::try_lock`, by which `recover` knows that a ring is in use.
pub(crate) fn try_lock_whole(file: &File, is_exclusive: bool) -> bool {
    let kind = if is_exclusive { libc::LOCK_EX } else { libc::LOCK_SH };
    // SAFETY: it takes no pointers.
    unsafe { libc::flock(file.as_raw_fd(), kind | libc::LOCK_NB) == 0 }
}

/// Until the file is closed, however the process ends. Where locks do not work, it does nothing.
pub(crate) fn mark_in_use(file: &File) {
    let _ = lock(file, libc::F_OFD_SETLK, SHARED, IN_USE_BYTE);
}

pub(crate) fn is_marked_in_use(file: &File) -> bool {
    lock(file, libc::F_OFD_GETLK, EXCLUSIVE, IN_USE_BYTE).is_ok_and(|it| it != UNLOCKED)
}

/// Runs `act` while no other opener of the file does. Where locks do not work, we risk that.
pub(crate) fn in_turn<R>(file: &File, act: impl FnOnce() -> R) -> R {
    let _ = lock(file, libc::F_OFD_SETLKW, EXCLUSIVE, TURN_BYTE);
    let result = act();
    let _ = lock(file, libc::F_OFD_SETLK, UNLOCKED, TURN_BYTE);
    result
}

/// Returns the kind of lock that the command has left in its request.
fn lock(file: &File, command: c_int, kind: c_short, byte: i64) -> io::Result<c_short> {
    let (l_type, l_whence) = (kind, libc::SEEK_SET as c_short);
    let mut request = libc::flock { l_type, l_whence, l_start: byte, l_len: 1, l_pid: 0 };
    // SAFETY: each of the locking commands takes a pointer to a live `flock`.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut request) } {
        0 => Ok(request.l_type),
        _ => Err(io::Error::last_os_error()),
    }
}
