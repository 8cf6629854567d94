//! The locks on our files.

use std::fs::File;
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::Storage::FileSystem::{
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFileEx,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

use crate::sys::types::{IN_USE_BYTE, TURN_BYTE};

/// Until the file is closed, however the process ends. It waits out [`is_marked_in_use`].
pub(crate) fn mark_in_use(file: &File) {
    lock(file, 0, IN_USE_BYTE);
}

pub(crate) fn is_marked_in_use(file: &File) -> bool {
    let is_free = lock(file, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, IN_USE_BYTE);
    if is_free {
        unlock(file, IN_USE_BYTE);
    }
    !is_free
}

/// The lock of `File::try_lock`, by which `recover` knows that a ring is in use.
pub(crate) fn try_lock_whole(file: &File, is_exclusive: bool) -> bool {
    let flags = LOCKFILE_FAIL_IMMEDIATELY | if is_exclusive { LOCKFILE_EXCLUSIVE_LOCK } else { 0 };
    // SAFETY: as in `lock`.
    unsafe { LockFileEx(file.as_raw_handle(), flags, 0, u32::MAX, u32::MAX, &mut position(0)) != 0 }
}

/// Runs `act` while no other opener of the file does. Where locks do not work, we risk that.
pub(crate) fn in_turn<R>(file: &File, act: impl FnOnce() -> R) -> R {
    lock(file, LOCKFILE_EXCLUSIVE_LOCK, TURN_BYTE);
    let result = act();
    unlock(file, TURN_BYTE);
    result
}

fn lock(file: &File, flags: u32, byte: i64) -> bool {
    // SAFETY: the handle is open and synchronous, so the call is done with the position on return.
    unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut position(byte)) != 0 }
}

fn unlock(file: &File, byte: i64) {
    // SAFETY: as in `lock`.
    unsafe { UnlockFileEx(file.as_raw_handle(), 0, 1, 0, &mut position(byte)) };
}

fn position(byte: i64) -> OVERLAPPED {
    let mut position = OVERLAPPED::default();
    position.Anonymous.Anonymous.Offset = byte as u32;
    position.Anonymous.Anonymous.OffsetHigh = (byte >> 32) as u32;
    position
}
