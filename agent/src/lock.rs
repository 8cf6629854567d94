//! A lock that a `fork` can hold without causing a deadlock.
//!
//! The host's fork handlers can run after ours, and wait for a thread that is about to call us. So
//! a fork only keeps other threads out for a while. The child's value is whole unless one of them
//! was inside at the very moment of the copy, and then the child never gets the lock.

#![allow(unsafe_code)]

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{hint, thread};

use crate::sys;

const ONE_FORK: u64 = 1 << 32;
const MAX_PATIENCE_MS: u32 = 256;
const LOST: u64 = u64::MAX;

thread_local! {
    /// 0 until it is first needed.
    static THREAD_ID: Cell<u32> = const { Cell::new(0) };
    static IS_FORKING: Cell<bool> = const { Cell::new(false) };
}

#[inline]
fn thread_id() -> u32 {
    if THREAD_ID.get() == 0 {
        THREAD_ID.set(sys::thread_id());
    }
    THREAD_ID.get()
}

pub(crate) struct Lock<T> {
    /// The holder's thread id or 0, plus `ONE_FORK` for each fork that is under way.
    state: AtomicU64,
    /// How long a fork keeps others out. It halves after a fork in which it has run out, so that a
    /// host whose handlers do wait for our callers soon forks at full speed, and doubles otherwise.
    patience_ms: AtomicU32,
    has_patience_run_out: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a `Guard`, and `state` admits one of those at a time.
unsafe impl<T: Send> Sync for Lock<T> {}

pub(crate) struct Guard<'a, T> {
    lock: &'a Lock<T>,
    state_after: u64,
    pub(crate) thread_id: u32,
    _value: PhantomData<&'a mut T>,
}

impl<T> Lock<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self {
            state: AtomicU64::new(0),
            patience_ms: AtomicU32::new(MAX_PATIENCE_MS),
            has_patience_run_out: AtomicBool::new(false),
            value: UnsafeCell::new(value),
        }
    }

    /// `None` after `timeout`, if the lock is lost, or if this thread has it: then a signal handler
    /// or a callback is asking.
    #[inline]
    pub(crate) fn lock(&self, timeout: Duration) -> Option<Guard<'_, T>> {
        let thread_id = thread_id();
        let state_after = if self.take(0, thread_id) { 0 } else { self.wait(thread_id, timeout)? };
        Some(Guard { lock: self, state_after, thread_id, _value: PhantomData })
    }

    #[inline]
    fn take(&self, state: u64, thread_id: u32) -> bool {
        let held = state | u64::from(thread_id);
        self.state.compare_exchange(state, held, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    /// Waiters poll, so that letting go is a plain store.
    #[cold]
    fn wait(&self, thread_id: u32, timeout: Duration) -> Option<u64> {
        const SPINS: u32 = 200;
        let (_uncancellable, start) = (sys::Uncancellable::begin(), Instant::now());
        let (mut spins, mut fork_seen_at) = (0, None);
        loop {
            let state = self.state.load(Ordering::Relaxed);
            if state == LOST || state as u32 == thread_id || start.elapsed() > timeout {
                return None;
            }
            if state < ONE_FORK {
                fork_seen_at = None;
            }
            let patience_ms = self.patience_ms.load(Ordering::Relaxed);
            let is_kept_out = state >= ONE_FORK
                && !IS_FORKING.get()
                && !self.has_patience_run_out.load(Ordering::Relaxed);
            let waited =
                is_kept_out.then(|| fork_seen_at.get_or_insert_with(Instant::now).elapsed());
            let may_enter = waited.is_none_or(|it| it.as_millis() >= patience_ms.into());
            if may_enter && state as u32 == 0 && self.take(state, thread_id) {
                self.has_patience_run_out.fetch_or(is_kept_out, Ordering::Relaxed);
                return Some(state);
            }
            if spins < SPINS {
                spins += 1;
                hint::spin_loop();
            } else {
                thread::sleep(Duration::from_micros(50));
            }
        }
    }

    pub(crate) fn end_fork_in_parent(&self) {
        if let Some(mut guard) = IS_FORKING.get().then(|| self.lock(Duration::MAX)).flatten() {
            guard.state_after -= ONE_FORK;
            let (old_ms, has_run_out) = (
                self.patience_ms.load(Ordering::Relaxed),
                self.has_patience_run_out.load(Ordering::Relaxed),
            );
            let new_ms =
                if has_run_out { old_ms.div_ceil(2) } else { MAX_PATIENCE_MS.min(2 * old_ms) };
            self.patience_ms.store(new_ms, Ordering::Relaxed);
            IS_FORKING.set(false);
        }
    }

    pub(crate) fn end_fork_in_child(&self) {
        let holder = self.state.load(Ordering::Relaxed) as u32;
        let state = match holder {
            0 => 0,
            // A signal handler has forked, and the call that it interrupted may yet go on.
            _ if holder == THREAD_ID.get() => sys::thread_id().into(),
            _ => LOST,
        };
        THREAD_ID.set(0);
        IS_FORKING.set(false);
        self.state.store(state, Ordering::Relaxed);
    }
}

impl<T> Guard<'_, T> {
    /// Lets go, but keeps other threads out until the fork has ended.
    pub(crate) fn begin_fork(mut self) {
        self.state_after += ONE_FORK;
        self.lock.has_patience_run_out.store(false, Ordering::Relaxed);
        IS_FORKING.set(true);
    }

    /// If so, this may be a child whose host's handler has come before ours.
    #[inline]
    pub(crate) fn is_during_fork(&self) -> bool {
        self.state_after != 0
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: we hold the lock.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: we hold the lock, and this borrows its only guard.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.lock.state.store(self.state_after, Ordering::Release);
    }
}
