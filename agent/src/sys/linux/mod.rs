//! The system calls that the standard library lacks.

#![allow(unsafe_code)]

mod descriptors;
mod gdb_symbols;
mod mapping;

use std::ffi::{CStr, c_void};
use std::fs::{self, DirBuilder, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::ptr::NonNull;

pub(crate) use descriptors::*;
#[cfg(feature = "gdb")]
pub(crate) use gdb_symbols::{call_debugger, gdb_symbols};
pub(crate) use mapping::*;

use super::Writer;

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

/// Holds off `pthread_cancel` for this thread until it is dropped. That takes no system call.
pub(crate) struct Uncancellable {
    earlier_state: libc::c_int,
}

impl Uncancellable {
    pub(crate) fn begin() -> Self {
        const PTHREAD_CANCEL_DISABLE: libc::c_int = 1;
        Self { earlier_state: replace_cancel_state(PTHREAD_CANCEL_DISABLE) }
    }
}

impl Drop for Uncancellable {
    fn drop(&mut self) {
        replace_cancel_state(self.earlier_state);
    }
}

fn replace_cancel_state(state: libc::c_int) -> libc::c_int {
    unsafe extern "C" {
        fn pthread_setcancelstate(state: libc::c_int, earlier: *mut libc::c_int) -> libc::c_int;
    }
    let mut earlier = 0;
    // SAFETY: the pointer is to a live integer. A deferred cancellation does not act here.
    unsafe { pthread_setcancelstate(state, &raw mut earlier) };
    earlier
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

pub(crate) fn is_deleted(file: &Metadata) -> bool {
    file.nlink() == 0
}

/// How a descriptor of this process writes to `file`, if one does. Without `/proc`, none is found.
pub(crate) fn writer_in_this_process(file: &Metadata) -> Option<Writer> {
    let writers = fs::read_dir("/proc/self/fd").ok()?.flatten().filter_map(|entry| {
        let descriptor: libc::c_int = entry.file_name().to_str()?.parse().ok()?;
        fs::metadata(entry.path()).ok().filter(|it| file_number(it) == file_number(file))?;
        // SAFETY: this only reads flags, and fails if the descriptor has been closed meanwhile.
        let flags = unsafe { libc::fcntl(descriptor, libc::F_GETFL) };
        let writes = flags >= 0 && flags & libc::O_ACCMODE != libc::O_RDONLY;
        let appends = flags & libc::O_APPEND != 0;
        writes.then_some(if appends { Writer::Appends } else { Writer::Overwrites })
    });
    writers.max()
}

/// Runs `handler` when the process exits or this library is unloaded, before any that came earlier.
pub(crate) fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a safe function, and libc runs it before this library goes.
    unsafe { libc::atexit(handler) };
}

/// The address of a function in a library, which is loaded for good if it has not been.
pub(crate) fn library_symbol(library: &CStr, name: &CStr) -> Result<NonNull<c_void>, String> {
    // SAFETY: both are C strings. Loading runs the library's constructors, which whoever chose
    // the back end has asked for. `dlerror` gives null or a C string, which is copied at once.
    unsafe {
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
        let symbol = if handle.is_null() { handle } else { libc::dlsym(handle, name.as_ptr()) };
        NonNull::new(symbol).ok_or_else(|| {
            let message = NonNull::new(libc::dlerror()).map(|it| CStr::from_ptr(it.as_ptr()));
            message.unwrap_or(name).to_string_lossy().into_owned()
        })
    }
}
