//! Forking.
#![allow(unsafe_code)]

use std::io;
pub(crate) use std::os::unix::net::UnixStream as Channel;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::process::{Pid, WaitOptions, waitpid};

pub(crate) struct Forked(Pid);

pub(crate) fn channel_pair() -> io::Result<(Channel, Channel)> {
    Channel::pair()
}

/// Gives the child in the parent, and `None` in the child, which must end with [`exit_forked`].
pub(crate) fn fork() -> io::Result<Option<Forked>> {
    // SAFETY: the child has only this thread. It goes on to use the allocator, which the C library
    // makes ready, and the VM's own locks, which no other thread holds when the VM forks.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid).map(Forked)),
    }
}

/// Exits without running what the parent meant to run at its own exit.
pub(crate) fn exit_forked(code: i32) -> ! {
    // SAFETY: it has no precondition.
    unsafe { libc::_exit(code) }
}

impl Forked {
    pub(crate) fn wait(self) -> io::Result<ExitStatus> {
        let status = rustix::io::retry_on_intr(|| waitpid(Some(self.0), WaitOptions::empty()))?;
        Ok(ExitStatus::from_raw(status.map_or(0, |(_, status)| status.as_raw())))
    }
}
