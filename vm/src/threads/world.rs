//! The program's threads, and how one of them stops all the others.
//!
//! A thread is *running*, and may be anywhere in generated code, or it is *parked* in the runtime,
//! where every generated frame on its stack waits at a known return address. The code cache changes
//! only while all threads are parked.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use dynasmrt::cache_control::prepare_for_execution;

use super::Context;
use crate::Error;
use crate::lock::lock;
use crate::syntax::SourceError;

/// The program must not go on. [`World::take_failure`] says why.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stopped;

pub(crate) type Ran<T> = Result<T, Stopped>;

#[derive(Debug)]
pub(crate) enum Failure {
    Program(SourceError),
    Vm(Error),
}

#[derive(Default)]
pub(crate) struct World {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    members: Vec<Arc<Context>>,
    running: usize,
    /// One thread has the world to itself, or is waiting to.
    stopped: bool,
    halted: bool,
    stir_requested: bool,
    failure: Option<Failure>,
}

impl State {
    /// The only way for a thread to count as running. Code may have changed while it was parked,
    /// and a flush on another core does not reach what this one has already fetched: on AArch64
    /// that takes an `isb`.
    fn start_running(&mut self) {
        self.running += 1;
        prepare_for_execution(&[]);
    }

    fn interrupt_all(&self) {
        for context in &self.members {
            context.stack_limit.store(0, Relaxed);
        }
    }
}

/// Proof that these threads, which are all there are, stay parked for `'s`.
#[derive(Clone, Copy)]
pub(crate) struct Parked<'s>(&'s [Arc<Context>]);

impl<'s> Parked<'s> {
    /// For the time before the first thread starts.
    pub(crate) const NONE: Self = Self(&[]);

    pub(crate) fn contexts(self) -> &'s [Arc<Context>] {
        self.0
    }
}

/// A thread's place in the [`World`], given up on drop.
pub(crate) struct Membership<'a> {
    world: &'a World,
    context: &'a Arc<Context>,
}

impl Drop for Membership<'_> {
    fn drop(&mut self) {
        let mut state = self.world.park();
        state.members.retain(|member| !Arc::ptr_eq(member, self.context));
    }
}

impl World {
    pub(crate) fn join<'a>(&'a self, context: &'a Arc<Context>) -> Membership<'a> {
        let mut state = self.unpark(lock(&self.state));
        state.members.push(Arc::clone(context));
        if state.halted {
            state.interrupt_all();
        }
        Membership { world: self, context }
    }

    /// Answers an interrupt: waits while another thread has stopped the world.
    pub(crate) fn pause(&self, context: &Context, stack_limit: u64) -> Ran<()> {
        let state = self.unpark(self.park());
        if state.halted {
            return Err(Stopped);
        }
        context.stack_limit.store(stack_limit, Relaxed);
        Ok(())
    }

    /// Lets others change the code cache during `work`, which must not touch generated code.
    pub(crate) fn while_parked<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Unpark<'a>(&'a World);
        impl Drop for Unpark<'_> {
            fn drop(&mut self) {
                drop(self.0.unpark(lock(&self.0.state)));
            }
        }
        drop(self.park());
        let _unpark = Unpark(self);
        work()
    }

    /// Runs `change` while every thread is parked, the caller included. It must not use `self`.
    pub(crate) fn stop<R>(&self, change: impl FnOnce(Parked<'_>) -> R) -> R {
        let mut state = self.wait_while(self.park(), |state| state.stopped);
        state.stopped = true;
        if state.running > 0 {
            state.interrupt_all();
        }
        let mut state = self.wait_while(state, |state| state.running > 0);
        let result = change(Parked(&state.members));
        state.stopped = false;
        state.start_running();
        self.changed.notify_all();
        result
    }

    /// Ends the program at each thread's next safepoint.
    pub(crate) fn halt(&self) {
        let mut state = lock(&self.state);
        state.halted = true;
        state.interrupt_all();
    }

    pub(crate) fn is_halted(&self) -> bool {
        lock(&self.state).halted
    }

    /// Halts. Of several failures, the first is kept.
    pub(crate) fn fail(&self, failure: Failure) -> Stopped {
        lock(&self.state).failure.get_or_insert(failure);
        self.halt();
        Stopped
    }

    pub(crate) fn take_failure(&self) -> Option<Failure> {
        lock(&self.state).failure.take()
    }

    /// Has the next thread to reach a safepoint stir the code cache.
    pub(crate) fn request_stir(&self) {
        let mut state = lock(&self.state);
        state.stir_requested = true;
        state.interrupt_all();
    }

    pub(crate) fn take_stir_request(&self) -> bool {
        mem::take(&mut lock(&self.state).stir_requested)
    }

    fn park(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        state.running -= 1;
        if state.stopped {
            self.changed.notify_all();
        }
        state
    }

    fn unpark<'a>(&self, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let mut state = self.wait_while(state, |state| state.stopped);
        state.start_running();
        state
    }

    fn wait_while<'a>(
        &self,
        state: MutexGuard<'a, State>,
        condition: impl FnMut(&mut State) -> bool,
    ) -> MutexGuard<'a, State> {
        self.changed.wait_while(state, condition).unwrap_or_else(PoisonError::into_inner)
    }
}
