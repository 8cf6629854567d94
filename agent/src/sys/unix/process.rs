//! The process's clock, limits, signals, handlers and libraries.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;
use std::{io, mem, ptr};

pub(crate) const IS_SUPPORTED: bool = true;

/// The clock of `perf record -k mono` and of samply. On macOS that is `mach_absolute_time`, from
/// which `CLOCK_MONOTONIC` differs by the time that the machine has slept.
#[inline]
pub(crate) fn monotonic_ns() -> u64 {
    #[cfg(target_os = "macos")]
    return clock_ns(libc::CLOCK_UPTIME_RAW);
    #[cfg(not(target_os = "macos"))]
    return clock_ns(libc::CLOCK_MONOTONIC);
}

#[inline]
pub(crate) fn clock_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(clock, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub(crate) fn page_bytes() -> u64 {
    // SAFETY: it takes no pointers, and the page size is always known.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// `RLIMIT_FSIZE`, if there is one. A write that starts at or beyond it raises SIGXFSZ.
pub(crate) fn file_size_limit_bytes() -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit) };
    (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur)
}

#[inline]
pub(crate) fn check_size_limit(size_bytes: u64) -> io::Result<()> {
    let fits = file_size_limit_bytes().is_none_or(|limit_bytes| size_bytes <= limit_bytes);
    if fits { Ok(()) } else { Err(io::ErrorKind::FileTooLarge.into()) }
}

pub(crate) fn all_signals() -> libc::sigset_t {
    // SAFETY: zeros are a valid set, and the pointer is to that.
    unsafe {
        let mut all = mem::zeroed();
        libc::sigfillset(&raw mut all);
        all
    }
}

#[inline]
pub(crate) fn with_signals_blocked<R>(signals: &libc::sigset_t, act: impl FnOnce() -> R) -> R {
    let mut before = *signals;
    // SAFETY: both pointers are to live sets.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, signals, &raw mut before) };
    let result = act();
    // SAFETY: as above, and the last may be null.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, ptr::null_mut()) };
    result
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
    #[inline]
    pub(crate) fn begin() -> Self {
        const PTHREAD_CANCEL_DISABLE: libc::c_int = if cfg!(target_os = "macos") { 0 } else { 1 };
        Self { earlier_state: replace_cancel_state(PTHREAD_CANCEL_DISABLE) }
    }
}

impl Drop for Uncancellable {
    #[inline]
    fn drop(&mut self) {
        replace_cancel_state(self.earlier_state);
    }
}

#[inline]
fn replace_cancel_state(state: libc::c_int) -> libc::c_int {
    unsafe extern "C" {
        fn pthread_setcancelstate(state: libc::c_int, earlier: *mut libc::c_int) -> libc::c_int;
    }
    let mut earlier = 0;
    // SAFETY: the pointer is to a live integer. A deferred cancellation does not act here.
    unsafe { pthread_setcancelstate(state, &raw mut earlier) };
    earlier
}

/// Runs the handlers when the process exits or this library is unloaded, before any earlier ones.
pub(crate) fn at_exit(handler: extern "C" fn(), last_handler: extern "C" fn()) {
    // SAFETY: each is a safe function, and libc runs it before this library goes.
    [last_handler, handler].into_iter().for_each(|it| _ = unsafe { libc::atexit(it) });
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
