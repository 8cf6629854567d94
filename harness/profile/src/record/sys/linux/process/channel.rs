//! A pipe, terminal, socket or device of another process, used so that no call waits.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{major, minor};
use rustix::net::sockopt::{Timeout, socket_timeout, socket_type};
use rustix::net::{RecvFlags, SendFlags, SocketType, recv, send};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

/// Enough for a busy peer to empty or fill a buffer.
const TIME_TO_BE_READY: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000 };
/// The numbers of `/dev/zero`, `/dev/random` and `/dev/urandom`.
const ENDLESS_DEVICES: [(u32, u32); 3] = [(1, 5), (1, 8), (1, 9)];
/// `/dev/tty1` and the like, and `/dev/pts`. To open a master again would make another terminal.
const TERMINAL_MAJORS: [u32; 2] = [4, 136];

pub(super) struct Channel {
    file: File,
    is_socket: bool,
    pub(super) is_write: bool,
}

impl Channel {
    pub(super) fn random() -> Option<Self> {
        Some(Self { file: File::open("/dev/urandom").ok()?, is_socket: false, is_write: false })
    }

    /// `None` unless only a signal or an error can make a call on it short.
    pub(super) fn of(
        (pid, tid): (u32, u32),
        descriptor: i32,
        is_write: bool,
        socket_flags: i32,
    ) -> Option<Self> {
        let path = format!("/proc/{tid}/fd/{descriptor}");
        let metadata = fs::metadata(&path).ok()?;
        let (kind, is_socket) = (metadata.file_type(), metadata.file_type().is_socket());
        let device = (major(metadata.rdev()), minor(metadata.rdev()));
        let is_endless = kind.is_char_device() && ENDLESS_DEVICES.contains(&device);
        let is_terminal = kind.is_char_device() && TERMINAL_MAJORS.contains(&device.0);
        let waits_for_all = if is_socket {
            socket_flags & !(libc::MSG_NOSIGNAL | libc::MSG_MORE | libc::MSG_WAITALL) == 0
                && (is_write || socket_flags & libc::MSG_WAITALL != 0)
        } else {
            is_write && (kind.is_fifo() || is_terminal)
        };
        if !(is_endless || waits_for_all && is_blocking(tid, descriptor)?) {
            return None;
        }
        let file = if is_socket {
            blocking_stream(pid, descriptor, is_write)?
        } else {
            // Opened anew, it has flags of its own.
            let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
            File::options().read(!is_write).write(is_write).custom_flags(flags).open(path).ok()?
        };
        Some(Self { file, is_socket, is_write })
    }

    /// Waits a moment. A socket's error is left for its owner, since it is reported only once.
    pub(super) fn is_ready(&self) -> io::Result<bool> {
        let event = if self.is_write { PollFlags::OUT } else { PollFlags::IN };
        let mut polled = [PollFd::new(&self.file, event)];
        let is_ready = poll(&mut polled, Some(&TIME_TO_BE_READY)) == Ok(1);
        if self.is_socket && polled[0].revents().contains(PollFlags::ERR) {
            return Err(io::ErrorKind::ConnectionReset.into());
        }
        Ok(is_ready)
    }

    /// Whether the kernel would send SIGPIPE, to a call that has written a part already.
    pub(super) fn is_broken_pipe(&self, error: &io::Error) -> bool {
        !self.is_socket && error.kind() == io::ErrorKind::BrokenPipe
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.is_socket {
            true => Ok(send(&self.file, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL)?),
            false => self.file.write(bytes),
        }
    }

    pub(super) fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self.is_socket {
            true => Ok(recv(&self.file, into, RecvFlags::DONTWAIT)?.0),
            false => self.file.read(into),
        }
    }
}

/// A pipe of packets does not count.
fn is_blocking(tid: u32, descriptor: i32) -> Option<bool> {
    let facts = fs::read_to_string(format!("/proc/{tid}/fdinfo/{descriptor}")).ok()?;
    let flags = facts.lines().find_map(|line| line.strip_prefix("flags:"))?;
    Some(i32::from_str_radix(flags.trim(), 8).ok()? & (libc::O_NONBLOCK | libc::O_DIRECT) == 0)
}

fn blocking_stream(pid: u32, descriptor: i32, is_write: bool) -> Option<File> {
    let process = pidfd_open(Pid::from_raw(pid.cast_signed())?, PidfdFlags::empty()).ok()?;
    let socket = pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty()).ok()?;
    let timeout = socket_timeout(&socket, if is_write { Timeout::Send } else { Timeout::Recv });
    (socket_type(&socket) == Ok(SocketType::STREAM) && timeout == Ok(None)).then(|| socket.into())
}
