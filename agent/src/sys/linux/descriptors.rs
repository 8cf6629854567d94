//! The numbers of our descriptors, and the locks on them.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

use libc::{c_int, c_short};

/// Locks are on bytes that no file has, so they stop no reader even where they are mandatory.
const IN_USE_BYTE: i64 = i64::MAX - 1;
const TURN_BYTE: i64 = i64::MAX - 3;

/// The same file under a high number. A host takes the low ones first when it has closed all of
/// its descriptors, and writes to 1 and 2 even when they are not its own.
pub(crate) fn renumber_high(file: File) -> File {
    // The smaller ones are for a process with a low `RLIMIT_NOFILE`.
    for lowest in [512, 32, 3].into_iter().filter(|&lowest| lowest > file.as_raw_fd()) {
        // SAFETY: it takes no pointers.
        let number = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, lowest) };
        if number >= 0 {
            // SAFETY: the descriptor is new, so nothing else owns it.
            return unsafe { File::from_raw_fd(number) };
        }
    }
    file
}

/// Until the file is closed, however the process ends. Where locks do not work, it does nothing.
pub(crate) fn mark_in_use(file: &File) {
    let _ = lock(file, libc::F_OFD_SETLK, libc::F_RDLCK, IN_USE_BYTE);
}

pub(crate) fn is_marked_in_use(file: &File) -> bool {
    lock(file, libc::F_OFD_GETLK, libc::F_WRLCK, IN_USE_BYTE).is_ok_and(|it| it != libc::F_UNLCK)
}

/// Runs `act` while no other opener of the file does. Where locks do not work, we risk that.
pub(crate) fn in_turn<R>(file: &File, act: impl FnOnce() -> R) -> R {
    let _ = lock(file, libc::F_OFD_SETLKW, libc::F_WRLCK, TURN_BYTE);
    let result = act();
    let _ = lock(file, libc::F_OFD_SETLK, libc::F_UNLCK, TURN_BYTE);
    result
}

/// Returns the kind of lock that the command has left in its request.
fn lock(file: &File, command: c_int, kind: c_int, byte: i64) -> io::Result<c_int> {
    let (l_type, l_whence) = (kind as c_short, libc::SEEK_SET as c_short);
    let mut request = libc::flock { l_type, l_whence, l_start: byte, l_len: 1, l_pid: 0 };
    // SAFETY: each of the locking commands takes a pointer to a live `flock`.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut request) } {
        0 => Ok(request.l_type.into()),
        _ => Err(io::Error::last_os_error()),
    }
}
