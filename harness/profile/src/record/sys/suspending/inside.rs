//! Samples chosen threads of this process, which needs no permission.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::{fmt, process};

use super::target::{Room, Target};
use super::worker::{Worker, period};
use super::{Process, Thread};
use crate::formats::recording::Recording;
use crate::record::config::SamplerConfig;
use crate::record::error::SamplerError;

type Shared<P> = Arc<Mutex<State<P>>>;

pub(crate) struct Inside<P: Process> {
    pid: u32,
    config: SamplerConfig,
    state: Shared<P>,
    worker: Mutex<Option<Worker<()>>>,
    /// Set only in a forked child. There the worker is gone, and may have left the state locked.
    after_fork: OnceLock<Box<Self>>,
}

enum State<P: Process> {
    Sampling(Box<Target<P>>),
    Finished(Box<Recording>),
}

impl<P: Process> Inside<P> {
    pub(crate) fn start(config: &SamplerConfig) -> Result<Self, SamplerError> {
        let (pid, own_config, mut room) = (process::id(), config.clone(), Room::new());
        let state = Arc::new(Mutex::new(State::Sampling(Target::of_this(P::open(pid)?).into())));
        let shared = Arc::clone(&state);
        let worker = Worker::start::<P>((), P::hurry_this_thread, move |()| {
            if let State::Sampling(target) = &mut *lock(&shared) {
                target.sample(&own_config, &mut room);
            }
            period(own_config.frequency_hz)
        });
        let (config, worker) = (config.clone(), Some(worker?).into());
        Ok(Self { pid, config, state, worker, after_fork: OnceLock::new() })
    }

    pub(crate) fn follow_current_thread(&self) -> Result<Following<P>, SamplerError> {
        if self.pid != process::id() {
            let own = match self.after_fork.get() {
                Some(own) => own,
                None => Self::start(&self.config)
                    .map(|own| self.after_fork.get_or_init(|| own.into()))?,
            };
            return own.follow_current_thread();
        }
        let thread = P::this_thread()?;
        let tid = thread.id();
        if let State::Sampling(target) = &mut *lock(&self.state)
            && !target.follow(thread)
        {
            return Err(SamplerError::Unsupported("this thread is being sampled already".into()));
        }
        Ok(Following { pid: self.pid, tid, state: Arc::clone(&self.state) })
    }

    /// Only a signal handler can give a debugger a place to stop.
    pub(crate) fn probe_in(&self, _: std::ops::Range<u64>) {}

    pub(crate) fn finish(&self) -> Recording {
        if self.pid != process::id() {
            return self.after_fork.get().map_or_else(Recording::default, |own| own.finish());
        }
        drop(lock(&self.worker).take());
        let mut state = lock(&self.state);
        let recording = match std::mem::replace(&mut *state, State::Finished(Box::default())) {
            State::Finished(recording) => *recording,
            State::Sampling(target) => {
                let mut recording = Recording::default();
                target.finish(&self.config, &mut recording);
                recording.sorted()
            }
        };
        *state = State::Finished(recording.clone().into());
        recording
    }
}

impl<P: Process> Drop for Inside<P> {
    fn drop(&mut self) {
        if self.pid != process::id() {
            // A forked child has neither the thread to wait for, nor the handles to close.
            std::mem::forget((self.worker.get_mut().map(Option::take).ok(), self.state.clone()));
        }
    }
}

/// Keeps a thread sampled.
pub(crate) struct Following<P: Process> {
    pid: u32,
    tid: u32,
    state: Shared<P>,
}

impl<P: Process> Drop for Following<P> {
    fn drop(&mut self) {
        if self.pid == process::id()
            && let State::Sampling(target) = &mut *lock(&self.state)
        {
            target.drop_threads(|thread| thread.id() == self.tid);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<P: Process> fmt::Debug for Inside<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inside").field("pid", &self.pid).finish_non_exhaustive()
    }
}

impl<P: Process> fmt::Debug for Following<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Following").field("tid", &self.tid).finish_non_exhaustive()
    }
}
