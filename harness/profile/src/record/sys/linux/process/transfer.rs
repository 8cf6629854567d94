//! Finishes a `write` or a `read` that a stop has cut short.
//!
//! The kernel ends a long transfer early for a stop, as it does for a signal, and many programs take
//! the count on trust. So the thread stays stopped while the rest is moved from here. Only its count
//! is ever changed, and so it can run on at any moment.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_getfl, major, minor};
use rustix::net::SocketType;
use rustix::net::sockopt::{Timeout, socket_timeout, socket_type};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::super::arch::EndedCall;

/// A pipe that `poll` calls ready takes this much without waiting.
const PIECE_BYTES: usize = libc::PIPE_BUF;
const TIME_PER_TURN: Duration = Duration::from_millis(1);
/// Enough for a busy peer to empty or fill a buffer.
const TIME_TO_BE_READY: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000 };
/// The numbers of `/dev/zero`, `/dev/random` and `/dev/urandom`.
const ENDLESS_DEVICES: [(u32, u32); 3] = [(1, 5), (1, 8), (1, 9)];

pub(super) struct Transfer {
    tid: u32,
    file: File,
    is_write: bool,
    memory: File,
    /// The addresses that are left.
    buffers: VecDeque<Range<u64>>,
    done_bytes: u64,
}

impl Transfer {
    /// `None` if the call is whole, or is of a kind that can be short anyway.
    pub(super) fn rest_of(call: &EndedCall, pid: u32, tid: u32) -> Option<Self> {
        let done_bytes = u64::try_from(call.result).ok().filter(|&it| it > 0)?;
        let memory =
            File::options().read(true).write(true).open(format!("/proc/{tid}/mem")).ok()?;
        let pair_at = |address: u64| {
            let mut words = [[0; 8]; 2];
            memory.read_exact_at(words.as_flattened_mut(), address).ok()?;
            Some(words.map(u64::from_ne_bytes))
        };
        let vectors = |[address, count]: [u64; 2]| {
            (0..count).map(|index| pair_at(address + 16 * index)).collect::<Option<Vec<_>>>()
        };
        let [first, second, third, fourth] = call.arguments;
        let (is_write, buffers, flags) = match call.number {
            libc::SYS_write => (true, vec![[second, third]], 0),
            libc::SYS_writev => (true, vectors([second, third])?, 0),
            libc::SYS_sendto => (true, vec![[second, third]], fourth),
            libc::SYS_sendmsg => (true, vectors(pair_at(second + 16)?)?, third),
            libc::SYS_read => (false, vec![[second, third]], 0),
            libc::SYS_readv => (false, vectors([second, third])?, 0),
            libc::SYS_recvfrom => (false, vec![[second, third]], fourth),
            libc::SYS_getrandom => (false, vec![[first, second]], 0),
            _ => return None,
        };
        let buffers = after(done_bytes, &buffers);
        if buffers.is_empty() {
            return None;
        }
        let file = if call.number == libc::SYS_getrandom {
            File::open("/dev/urandom").ok()?
        } else {
            let process = pidfd_open(Pid::from_raw(pid as i32)?, PidfdFlags::empty()).ok()?;
            pidfd_getfd(process, first as i32, PidfdGetfdFlags::empty()).ok()?.into()
        };
        let is_cut = waits_for_all(&file, is_write, flags as i32).ok()?;
        is_cut.then_some(Self { tid, file, is_write, memory, buffers, done_bytes })
    }

    /// Moves what needs little waiting, and tells `set_count` of each piece. Gives whether the thread
    /// has more to wait for. After an error it has not: it meets that itself, in its next call.
    pub(super) fn advance(&mut self, set_count: impl Fn(u64) -> io::Result<()>) -> bool {
        let began = Instant::now();
        while !self.buffers.is_empty() {
            if began.elapsed() > TIME_PER_TURN || !self.is_ready() {
                return has_signal(self.tid) == Some(false);
            }
            if self.move_piece().and_then(|()| set_count(self.done_bytes)).is_err() {
                break;
            }
        }
        false
    }

    fn is_ready(&self) -> bool {
        let event = if self.is_write { PollFlags::OUT } else { PollFlags::IN };
        poll(&mut [PollFd::new(&self.file, event)], Some(&TIME_TO_BE_READY)) == Ok(1)
    }

    fn move_piece(&mut self) -> io::Result<()> {
        let (buffer, mut piece) = (&mut self.buffers[0], [0; PIECE_BYTES]);
        let piece = &mut piece[..PIECE_BYTES.min((buffer.end - buffer.start) as usize)];
        let moved_bytes = if self.is_write {
            self.memory.read_exact_at(piece, buffer.start)?;
            self.file.write(piece)?
        } else {
            let read_bytes = self.file.read(piece)?;
            self.memory.write_all_at(&piece[..read_bytes], buffer.start)?;
            read_bytes
        } as u64;
        if moved_bytes == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.done_bytes += moved_bytes;
        buffer.start += moved_bytes;
        self.buffers.pop_front_if(|it| it.is_empty());
        Ok(())
    }
}

/// Each of `buffers` is an address and a size.
fn after(mut done_bytes: u64, buffers: &[[u64; 2]]) -> VecDeque<Range<u64>> {
    let left = buffers.iter().map(|&[address, size_bytes]| {
        let skipped_bytes = done_bytes.min(size_bytes);
        done_bytes -= skipped_bytes;
        address + skipped_bytes..address.saturating_add(size_bytes)
    });
    left.filter(|it| !it.is_empty()).collect()
}

/// Whether only a signal or an error can make the count short.
fn waits_for_all(file: &File, is_write: bool, socket_flags: i32) -> io::Result<bool> {
    let metadata = file.metadata()?;
    let kind = metadata.file_type();
    let device = (major(metadata.rdev()), minor(metadata.rdev()));
    if kind.is_char_device() && ENDLESS_DEVICES.contains(&device) {
        return Ok(true);
    }
    if fcntl_getfl(file)?.contains(OFlags::NONBLOCK) {
        return Ok(false);
    }
    if !kind.is_socket() {
        return Ok(is_write && (kind.is_fifo() || file.is_terminal()));
    }
    let timeout = if is_write { Timeout::Send } else { Timeout::Recv };
    Ok(socket_flags & !(libc::MSG_NOSIGNAL | libc::MSG_MORE | libc::MSG_WAITALL) == 0
        && (is_write || socket_flags & libc::MSG_WAITALL != 0)
        && socket_type(file)? == SocketType::STREAM
        && socket_timeout(file, timeout)?.is_none())
}

/// Whether a signal waits that would have ended the call. Those that it ignores wait too, as it is
/// traced.
fn has_signal(tid: u32) -> Option<bool> {
    let status = fs::read(format!("/proc/{tid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let set = |key| {
        let digits = status.lines().find_map(|line| line.strip_prefix(key))?;
        u64::from_str_radix(digits.trim(), 16).ok()
    };
    let harmless = [libc::SIGCHLD, libc::SIGCONT, libc::SIGURG, libc::SIGWINCH];
    let harmless = harmless.iter().map(|signal| 1 << (signal - 1)).sum::<u64>() & !set("SigCgt:")?;
    Some((set("SigPnd:")? | set("ShdPnd:")?) & !(set("SigBlk:")? | set("SigIgn:")? | harmless) != 0)
}
