//! Finishes a `write` or a `read` that a stop has cut short.
//!
//! The kernel ends a long transfer early for a stop, as it does for a signal, and many programs take
//! the count on trust. So the thread stays stopped while the rest is moved from here. Only its count
//! is ever changed, and so it can run on at any moment.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};
use std::{fs, io};

use super::super::arch::EndedCall;
use super::channel::Channel;
use super::thread;

/// What a pipe holds.
const PIECE_BYTES: u64 = 64 << 10;
const TIME_PER_TURN: Duration = Duration::from_millis(1);
/// A signal to the process passes over a stopped thread, if there is another. It may have been
/// meant to end this call, so such a thread is not held for a peer that does nothing.
const MAX_STALL: Duration = Duration::from_secs(1);

pub(super) struct Transfer {
    pid: u32,
    tid: u32,
    channel: Channel,
    /// The addresses that are left.
    buffers: VecDeque<Range<u64>>,
    done_bytes: u64,
    last_moved: Instant,
}

impl Transfer {
    /// `None` if the call is whole, or is of a kind that can be short anyway.
    pub(super) fn rest_of(call: &EndedCall, pid: u32, tid: u32) -> Option<Self> {
        let done_bytes = u64::try_from(call.result).ok().filter(|&it| it > 0)?;
        let pair_at = |address: u64| {
            let mut words = [[0; 8]; 2];
            let read_bytes = thread::read(tid, address, words.as_flattened_mut()).ok()?;
            (read_bytes == size_of_val(&words)).then(|| words.map(u64::from_ne_bytes))
        };
        let vectors = |[address, count]: [u64; 2]| {
            (0..count).map(|index| pair_at(address + 16 * index)).collect::<Option<Vec<_>>>()
        };
        let [first, second, third, fourth] = call.arguments;
        // A `msghdr` has three pairs: for a name, for the buffers, and for control data.
        let (is_write, buffers, flags) = match call.number {
            libc::SYS_write => (true, vec![[second, third]], 0),
            libc::SYS_writev => (true, vectors([second, third])?, 0),
            libc::SYS_sendto => (true, vec![[second, third]], fourth),
            libc::SYS_sendmsg => (true, vectors(pair_at(second + 16)?)?, third),
            libc::SYS_read => (false, vec![[second, third]], 0),
            libc::SYS_readv => (false, vectors([second, third])?, 0),
            libc::SYS_recvfrom => (false, vec![[second, third]], fourth),
            libc::SYS_recvmsg if pair_at(second + 32)?[0] == 0 => {
                (false, vectors(pair_at(second + 16)?)?, third)
            }
            libc::SYS_getrandom => (false, vec![[first, second]], 0),
            _ => return None,
        };
        let buffers = Some(after(done_bytes, &buffers)).filter(|it| !it.is_empty())?;
        let channel = match call.number {
            libc::SYS_getrandom => Channel::random()?,
            _ => Channel::of((pid, tid), first as i32, is_write, flags as i32)?,
        };
        Some(Self { pid, tid, channel, buffers, done_bytes, last_moved: Instant::now() })
    }

    /// Moves what needs little waiting, and tells `set_count` of each piece. Gives whether the
    /// thread has more to wait for. After an error it has not: it meets that in its next call.
    pub(super) fn advance(&mut self, set_count: impl Fn(u64) -> io::Result<()>) -> bool {
        let began = Instant::now();
        while !self.buffers.is_empty() {
            if began.elapsed() > TIME_PER_TURN {
                return self.may_wait() == Some(true);
            }
            match self.move_piece().and_then(|()| set_count(self.done_bytes)) {
                Ok(()) => self.last_moved = Instant::now(),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    return self.may_wait() == Some(true);
                }
                Err(error) => {
                    if self.channel.is_broken_pipe(&error) {
                        thread::signal(self.pid, self.tid, libc::SIGPIPE);
                    }
                    break;
                }
            }
        }
        false
    }

    fn move_piece(&mut self) -> io::Result<()> {
        if !self.channel.is_ready()? {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let buffer = &mut self.buffers[0];
        let mut piece = vec![0; PIECE_BYTES.min(buffer.end - buffer.start) as usize];
        let moved_bytes = if self.channel.is_write {
            let size_bytes = thread::read(self.tid, buffer.start, &mut piece)?;
            self.channel.write(&piece[..size_bytes])?
        } else {
            let size_bytes = self.channel.read(&mut piece)?;
            thread::write(self.tid, buffer.start, &piece[..size_bytes])?
        } as u64;
        if moved_bytes == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.done_bytes += moved_bytes;
        buffer.start += moved_bytes;
        self.buffers.pop_front_if(|it| it.is_empty());
        Ok(())
    }

    /// Not if a signal waits that would have ended the call. Those that the thread ignores wait
    /// too, as it is traced.
    fn may_wait(&self) -> Option<bool> {
        let status = fs::read(format!("/proc/{}/status", self.tid)).ok()?;
        let status = String::from_utf8_lossy(&status);
        let field = |key| Some(status.lines().find_map(|line| line.strip_prefix(key))?.trim());
        let set = |key| u64::from_str_radix(field(key)?, 16).ok();
        let harmless = [libc::SIGCHLD, libc::SIGCONT, libc::SIGURG, libc::SIGWINCH];
        let harmless = harmless.iter().map(|signal| 1 << (signal - 1)).sum::<u64>();
        let unheeded = set("SigBlk:")? | set("SigIgn:")? | harmless & !set("SigCgt:")?;
        let has_signal = (set("SigPnd:")? | set("ShdPnd:")?) & !unheeded != 0;
        Some(!has_signal && (field("Threads:")? == "1" || self.last_moved.elapsed() < MAX_STALL))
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
