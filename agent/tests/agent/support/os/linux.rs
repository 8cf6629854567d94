use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::panic::{self, AssertUnwindSafe};
use std::{mem, ptr};

pub(crate) fn thread_id() -> u32 {
    // SAFETY: it takes no arguments.
    unsafe { libc::gettid() }.cast_unsigned()
}

pub(crate) fn monotonic_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) }, 0);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Runs `body` under a file size limit. SIGXFSZ is left fatal.
pub(crate) fn with_file_size_limit<R>(limit_bytes: usize, body: impl FnOnce() -> R) -> R {
    // SAFETY: the pointer is to a live `rlimit`.
    let set = |limit| assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) }, 0);
    let mut usual = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live `rlimit`.
    assert_eq!(unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut usual) }, 0);
    set(libc::rlimit { rlim_cur: limit_bytes as u64, ..usual });
    let result = body();
    set(usual);
    result
}

/// Ends this process if it is still there long after any test should have finished.
pub(crate) fn die_if_deadlocked() {
    const DEADLOCK_SECONDS: u32 = 180;
    // SAFETY: it takes no pointers.
    unsafe { libc::alarm(DEADLOCK_SECONDS) };
}

/// Runs `body` in a forked child, waits for it to succeed, and returns its pid.
pub(crate) fn in_fork(body: impl FnOnce()) -> u32 {
    finish_fork(fork(), body)
}

/// Returns 0 in the child.
pub(crate) fn fork() -> i32 {
    die_if_deadlocked();
    // SAFETY: the child takes only the agent's lock and malloc's, both of which are reset in it.
    let pid = unsafe { libc::fork() };
    assert!(pid >= 0);
    die_if_deadlocked();
    pid
}

/// The rest of [`in_fork`].
pub(crate) fn finish_fork(pid: i32, body: impl FnOnce()) -> u32 {
    if pid == 0 {
        let failed = panic::catch_unwind(AssertUnwindSafe(body)).is_err();
        // SAFETY: it takes no pointers, and runs none of the parent's destructors.
        unsafe { libc::_exit(failed.into()) };
    }
    let mut status = 0;
    // SAFETY: the pointer is to a live integer.
    assert_eq!(unsafe { libc::waitpid(pid, &raw mut status, 0) }, pid);
    assert_eq!(status, 0, "the child's wait status");
    pid.cast_unsigned()
}

/// From here on permissions bind this thread, even if it is root's.
pub(crate) fn drop_capabilities() {
    const VERSION_3: u32 = 0x2008_0522;
    let (mut header, none) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: both pointers are to live arrays with the layouts that this version has.
    assert_eq!(unsafe { libc::syscall(libc::SYS_capset, &raw mut header, &raw const none) }, 0);
}

pub(crate) fn run_as_signal_handler(handler: extern "C" fn(i32)) {
    // SAFETY: the handler is a safe function, and runs here and now.
    unsafe {
        libc::signal(libc::SIGUSR1, handler as usize);
        libc::raise(libc::SIGUSR1);
    }
}

#[allow(dead_code, reason = "the other test program uses it")]
pub(crate) fn kill_self_after(delay_ns: u64) {
    // SAFETY: zeros are valid for these structs, and each pointer is to a live one or may be null.
    unsafe {
        let (mut event, mut when): (libc::sigevent, libc::itimerspec) = mem::zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGKILL);
        when.it_value.tv_nsec = delay_ns.cast_signed();
        let mut timer = ptr::null_mut();
        assert_eq!(libc::timer_create(libc::CLOCK_MONOTONIC, &raw mut event, &raw mut timer), 0);
        assert_eq!(libc::timer_settime(timer, 0, &raw const when, ptr::null_mut()), 0);
    }
}

/// Closes one of the agent's descriptors.
pub(crate) fn close(number: i32) {
    // SAFETY: it takes no pointers, and the agent must bear this.
    assert_eq!(unsafe { libc::close(number) }, 0);
}

pub(crate) fn close_if_open(number: i32) {
    // SAFETY: it takes no pointers, and the caller uses no descriptor afterwards.
    unsafe { libc::close(number) };
}

/// Puts `file` in the place of one of the agent's descriptors.
pub(crate) fn renumber(file: &File, number: i32) -> File {
    // SAFETY: the agent must bear this, and leave the number to the result.
    unsafe {
        assert_eq!(libc::dup2(file.as_raw_fd(), number), number);
        File::from_raw_fd(number)
    }
}
