//! A deferred file: calls encode into a ring, and a thread empties that into the file.
//!
//! The calls own the bytes from the head onwards, and whoever holds the drain's lock may read those
//! from the tail to the head. So a call that finds the ring full empties it itself, and nothing
//! waits for the thread to be scheduled.

#![allow(unsafe_code)]

use std::io::{self, ErrorKind};
use std::mem;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use super::descriptor::Descriptor;
use super::file::{Layout, MARK_BYTES};
use super::ring_file::{self, CAPACITY_BYTES, Field, RingFile};
use crate::sys;

/// Half of the 10 ms that we promise, which leaves the rest for the scheduler and the write.
const PERIOD: Duration = Duration::from_millis(5);
const PERIOD_WHILE_FAILING: Duration = Duration::from_millis(100);
/// So much makes the thread start early, before a burst can fill the ring.
const EARLY_BYTES: u64 = CAPACITY_BYTES as u64 / 2;

pub(super) struct Ring {
    file: Arc<RingFile>,
    path: PathBuf,
    head: u64,
    shared: Arc<Shared>,
    thread: sys::Thread,
}

#[derive(Default)]
struct Shared {
    drain: Mutex<Drain>,
    /// The header's is only a mirror, so that nothing written to the file can give us its bytes.
    tail: AtomicU64,
    /// The call that takes the head this far rings the alarm. It is 0 while the thread sleeps.
    alarm_at: AtomicU64,
    alarm: (Mutex<Alarm>, Condvar),
    /// The thread has seen that the file is deleted or shared.
    has_news: AtomicBool,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Alarm {
    #[default]
    Silent,
    Event,
    Hurry,
    End,
}

#[derive(Default)]
struct Drain {
    /// `None` once the ring is closed.
    file: Option<Arc<RingFile>>,
    layout: Layout,
}

impl Ring {
    /// For a file that starts with `fingerprint`, and whose next byte is at `position`.
    pub(super) fn start(
        descriptor: &Descriptor,
        layout: Layout,
        position: u64,
        fingerprint: &[u8],
    ) -> io::Result<Self> {
        let target = descriptor.path().ok_or(ErrorKind::NotFound)?.to_owned();
        let (path, identity) = (ring_file::path_beside(&target), descriptor.identity());
        let file = Arc::new(RingFile::create(&path, position, layout.origin(), fingerprint)?);
        let drain = Mutex::new(Drain { file: Some(file.clone()), layout });
        let shared = Arc::new(Shared { drain, tail: position.into(), ..Shared::default() });
        let (own_shared, (report, is_ready)) = (shared.clone(), mpsc::sync_channel(1));
        // Only Linux has tables of descriptors for threads. On Windows, waiting for a new thread
        // would hang under the loader's lock.
        let opened = (!cfg!(target_os = "linux")).then(|| descriptor.duplicate());
        let should_wait = !matches!(opened, Some(Ok(_)));
        let thread = sys::Thread::spawn(move || {
            // The host can close and reuse a descriptor at any moment, but not in a table of our own.
            sys::leave_descriptor_table();
            match opened.unwrap_or_else(|| Descriptor::open(&target, identity)) {
                Ok(descriptor) => {
                    _ = report.send(None);
                    own_shared.run(descriptor);
                }
                Err(error) => _ = report.send(Some(error)),
            }
        });
        let ring =
            thread.map(|thread| Self { file, path: path.clone(), head: position, shared, thread });
        // The host may give up its rights as soon as we return.
        let ring = ring.inspect_err(|_| _ = sys::remove_file(&path))?;
        let Some(error) = should_wait.then(|| is_ready.recv().ok()?).flatten() else {
            return Ok(ring);
        };
        ring.close(true);
        Err(error)
    }

    /// The free bytes at the head, as far as the ring's end.
    #[inline]
    pub(super) fn room(&mut self) -> &mut [u8] {
        let [room, _] = self.file.parts(self.head, self.free_bytes(true));
        // SAFETY: it is in the mapping and outside what a drain reads, and this borrows the only ring.
        unsafe { &mut *room }
    }

    #[inline]
    fn free_bytes(&self, is_for_event: bool) -> usize {
        let used_bytes = (self.head - self.shared.tail.load(Ordering::Acquire)) as usize;
        let room_bytes = CAPACITY_BYTES - if is_for_event { MARK_BYTES as usize } else { 0 };
        // After a signal handler's fork, the ring is the parent's.
        if sys::is_unhandled_fork() { 0 } else { room_bytes.saturating_sub(used_bytes) }
    }

    /// Adds whole events that have been written to the [`room`](Self::room).
    #[inline]
    pub(super) fn commit(&mut self, size_bytes: usize) -> bool {
        if sys::is_unhandled_fork() {
            return false;
        }
        self.head += size_bytes as u64;
        self.file.prefetch(self.head, size_bytes);
        self.file.field(Field::Head).store(self.head, Ordering::Release);
        if self.head >= self.shared.alarm_at.load(Ordering::Relaxed) {
            self.wake();
        }
        true
    }

    #[cold]
    fn wake(&self) {
        let is_asleep = self.shared.alarm_at.load(Ordering::Relaxed) == 0;
        let next = if is_asleep { self.head + EARLY_BYTES } else { u64::MAX };
        self.shared.alarm_at.store(next, Ordering::Relaxed);
        self.shared.ring_alarm(if is_asleep { Alarm::Event } else { Alarm::Hurry });
    }

    /// Takes all of `bytes` or none. It fails only if the ring is full and cannot be emptied.
    pub(super) fn append(
        &mut self,
        descriptor: &mut Descriptor,
        bytes: &[u8],
        is_event: bool,
    ) -> io::Result<()> {
        if bytes.len() > self.free_bytes(is_event) {
            let mut drain = self.shared.drain()?;
            drain.empty(&self.shared, descriptor)?;
            if bytes.len() > CAPACITY_BYTES - MARK_BYTES as usize {
                let file = drain.layout.locate(descriptor, self.head)?;
                drain.layout.append(file, self.head, [bytes], true)?;
                // These bytes were never in the ring, so it starts again behind them. A crash
                // between two of the stores finds it damaged, but empty.
                self.head += bytes.len() as u64;
                for field in [Field::Tail, Field::AppendEnd, Field::Head] {
                    self.file.field(field).store(self.head, Ordering::Release);
                }
                self.shared.tail.store(self.head, Ordering::Release);
                return Ok(());
            }
        }
        if bytes.len() > self.free_bytes(is_event) {
            return Err(ErrorKind::Interrupted.into());
        }
        // SAFETY: as in `room`.
        let [first, second] =
            self.file.parts(self.head, bytes.len()).map(|part| unsafe { &mut *part });
        first.copy_from_slice(&bytes[..first.len()]);
        second.copy_from_slice(&bytes[first.len()..]);
        if self.commit(bytes.len()) { Ok(()) } else { Err(ErrorKind::Interrupted.into()) }
    }

    /// Fills `bytes` from `position`, if that is still in the ring. If not, it is in the file.
    pub(super) fn read(&self, position: u64, bytes: &mut [u8]) -> bool {
        let is_here = self.unwritten().contains(&position) && bytes.len() <= CAPACITY_BYTES;
        if is_here {
            // SAFETY: both parts are in the mapping, and only a borrower of this ring writes there.
            let [first, second] =
                self.file.parts(position, bytes.len()).map(|part| unsafe { &*part });
            bytes[..first.len()].copy_from_slice(first);
            bytes[first.len()..].copy_from_slice(second);
        }
        is_here
    }

    /// The positions that are not in the file yet.
    pub(super) fn unwritten(&self) -> std::ops::Range<u64> {
        self.shared.tail.load(Ordering::Acquire)..self.head
    }

    pub(super) fn empty(&self, descriptor: &mut Descriptor) -> io::Result<()> {
        self.shared.drain()?.empty(&self.shared, descriptor)
    }

    /// The file's layout is the drain's for as long as there is a ring.
    pub(super) fn layout(&self) -> Option<Layout> {
        self.shared.drain().ok().map(|drain| drain.layout)
    }

    #[inline]
    pub(super) fn has_news(&self) -> bool {
        self.shared.has_news.load(Ordering::Relaxed) || self.is_asked_to_stop()
    }

    pub(super) fn clear_news(&self) {
        self.shared.has_news.store(false, Ordering::Relaxed);
    }

    /// See [`ring_file::take_over`].
    #[inline]
    pub(super) fn is_asked_to_stop(&self) -> bool {
        self.file.field(Field::Stop).load(Ordering::Relaxed) as u32 != 0
    }

    /// A ring that is not removed stays for `recover`.
    pub(super) fn close(self, should_remove: bool) {
        lock(&self.shared.drain).file = None;
        self.shared.ring_alarm(Alarm::End);
        self.thread.join();
        // On Windows, a mapped file keeps its name.
        drop(self.file);
        if should_remove {
            let _ = sys::remove_file(&self.path);
        }
    }

    /// In a forked child, which has no thread and must not keep the ring's lock.
    pub(super) fn leave_to_parent(self) {
        mem::forget(self.shared);
        // SAFETY: this gives up the drain's reference. Nothing can use that again, as the thread is
        // not in this process, and we have just forgotten the only other way to it.
        unsafe { Arc::decrement_strong_count(Arc::as_ptr(&self.file)) };
    }
}

impl Shared {
    fn drain(&self) -> io::Result<MutexGuard<'_, Drain>> {
        // The lock can belong to a thread that is not in this process.
        if sys::is_unhandled_fork() {
            Err(ErrorKind::Interrupted.into())
        } else {
            Ok(lock(&self.drain))
        }
    }

    fn ring_alarm(&self, alarm: Alarm) {
        let mut state = lock(&self.alarm.0);
        *state = if alarm > *state { alarm } else { *state };
        drop(state);
        self.alarm.1.notify_one();
    }

    /// Returns early for an alarm of at least `urgency`.
    fn wait(&self, period: Duration, urgency: Alarm) -> Alarm {
        let waited =
            self.alarm.1.wait_timeout_while(lock(&self.alarm.0), period, |it| *it < urgency);
        mem::take(&mut waited.unwrap_or_else(PoisonError::into_inner).0)
    }

    fn run(&self, mut descriptor: Descriptor) {
        let (mut period, mut urgency, mut idle_rounds) = (PERIOD, Alarm::Hurry, 0);
        loop {
            match self.wait(period, urgency) {
                Alarm::End => return,
                // More events usually follow, and go in the same write.
                Alarm::Event if urgency == Alarm::Event => {
                    (period, urgency, idle_rounds) = (PERIOD, Alarm::Hurry, 0);
                    continue;
                }
                Alarm::Event | Alarm::Hurry => idle_rounds = 0,
                Alarm::Silent => {}
            }
            let mut drain = lock(&self.drain);
            let (tail, was_shared) = (self.tail.load(Ordering::Relaxed), drain.layout.is_shared());
            let is_idle = drain.head().is_none_or(|head| head == tail);
            let is_failing = !is_idle && drain.empty(self, &mut descriptor).is_err();
            if !is_idle
                && (drain.layout.is_deleted(&mut descriptor)
                    || drain.layout.is_shared() != was_shared)
            {
                self.has_news.store(true, Ordering::Relaxed);
            }
            let next_bytes = if is_failing { u64::MAX / 2 } else { EARLY_BYTES };
            let alarm_at = self.tail.load(Ordering::Relaxed) + next_bytes;
            self.alarm_at.store(if is_idle { 0 } else { alarm_at }, Ordering::SeqCst);
            // A call may have missed that store, so one more round comes before the sleep.
            idle_rounds = if is_idle { idle_rounds + 1 } else { 0 };
            (period, urgency) = match idle_rounds {
                2.. => (Duration::MAX, Alarm::Event),
                _ if is_failing => (PERIOD_WHILE_FAILING, Alarm::Hurry),
                _ => (PERIOD, Alarm::Hurry),
            };
        }
    }
}

impl Drain {
    fn head(&self) -> Option<u64> {
        self.file.as_ref().map(|ring| ring.field(Field::Head).load(Ordering::Acquire))
    }

    /// What cannot be written stays in the ring.
    fn empty(&mut self, shared: &Shared, descriptor: &mut Descriptor) -> io::Result<()> {
        let tail = shared.tail.load(Ordering::Relaxed);
        let (Some(head), Some(ring)) = (self.head().filter(|&it| it > tail), &self.file) else {
            return Ok(());
        };
        let set = |field, value| ring.field(field).store(value, Ordering::Release);
        let file = self.layout.locate(descriptor, tail)?;
        set(Field::Origin, self.layout.origin());
        set(Field::AppendEnd, head);
        // SAFETY: both parts are in the mapping, and calls leave them alone until the tail moves.
        let parts = ring.parts(tail, (head - tail) as usize).map(|part| unsafe { &*part });
        self.layout
            .append(file, tail, parts, false)
            .inspect_err(|_| set(Field::AppendEnd, tail))?;
        // The header first, or a crash could leave it naming bytes that have been overwritten.
        set(Field::Tail, head);
        shared.tail.store(head, Ordering::Release);
        Ok(())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
