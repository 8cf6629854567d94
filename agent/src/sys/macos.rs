//! What macOS has beyond [`unix`].

#[path = "unix/mod.rs"]
mod unix;

use std::io;
use std::time::{Duration, SystemTime};

pub(crate) use unix::*;

pub(crate) use super::absent::{
    dlls::*, elf_images::*, gdb::*, leave_descriptor_table, marker::*, tag::*, trace_provider,
};

/// The low half, as samply has it.
pub(crate) fn thread_id() -> u32 {
    let mut id = 0;
    // SAFETY: the pointer is to a live integer, and thread 0 is the caller.
    unsafe { libc::pthread_threadid_np(0, &raw mut id) };
    id as u32
}

pub(crate) fn is_privileged() -> bool {
    // SAFETY: it takes no arguments.
    unsafe { libc::issetugid() != 0 }
}

pub(crate) fn process_start() -> Option<SystemTime> {
    let (pid, size_bytes) = (std::process::id() as i32, size_of::<libc::proc_bsdinfo>() as i32);
    // SAFETY: zeros are valid for the struct, which has the size that the call is told.
    let info = unsafe {
        let mut info: libc::proc_bsdinfo = std::mem::zeroed();
        let filled_bytes =
            libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size_bytes);
        (filled_bytes == size_bytes).then_some(info)?
    };
    Some(
        SystemTime::UNIX_EPOCH
            + Duration::from_micros(info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec),
    )
}

/// SIGXFSZ goes to any thread here, so blocking it in this one would not help.
pub(crate) fn within_size_limit<T>(
    size_bytes: u64,
    _: bool,
    write: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    check_size_limit(size_bytes).and_then(|()| write())
}

#[doc(hidden)]
#[macro_export]
macro_rules! __define_gdb_symbols_here {
    () => {};
}
