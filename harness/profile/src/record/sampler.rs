//! The samplers' public face. `sys` does the work.

use std::marker::PhantomData;

use super::config::SamplerConfig;
use super::error::SamplerError;
use super::sys;
use crate::formats::event::Event;
use crate::formats::recording::Recording;

/// Samples a process from outside, through `perf_event_open`.
///
/// An ordinary user may sample user space at `perf_event_paranoid` 2.
/// Dropping the sampler stops it and discards its samples.
#[derive(Debug)]
pub struct PerfSampler(sys::PerfSampler);

impl PerfSampler {
    /// Finds out whether this process may sample `event`.
    pub fn probe(event: Event) -> Result<(), SamplerError> {
        sys::PerfSampler::probe(event)
    }

    /// The value of `kernel.perf_event_paranoid`, where there is one to read.
    pub fn paranoid_level() -> Option<i32> {
        sys::paranoid_level()
    }

    /// Starts sampling every thread of `pid`, and the threads and processes that they go on to
    /// start. To miss nothing, have the process wait until this returns.
    pub fn attach(pid: u32, config: &SamplerConfig) -> Result<Self, SamplerError> {
        Self::attach_all(&[pid], config)
    }

    /// A recording of what `pid` has mapped now. A sampler that attaches sees only what comes later.
    pub fn describe(pid: u32) -> Recording {
        let mut present = Recording::default();
        sys::describe_running(pid, &mut present);
        present
    }

    /// Only the first of `pids` must exist.
    pub(crate) fn attach_all(pids: &[u32], config: &SamplerConfig) -> Result<Self, SamplerError> {
        config.check()?;
        sys::PerfSampler::attach(pids, config).map(Self)
    }

    /// What it has seen since the last call, and a time before which nothing more will come.
    pub(crate) fn take(&self) -> (Recording, u64) {
        self.0.take()
    }

    pub(crate) fn samples_kernel(&self) -> bool {
        self.0.samples_kernel()
    }

    /// Stops sampling, and gives what has not been taken. The process may have exited or may still run.
    pub fn finish(self) -> Result<Recording, SamplerError> {
        self.0.finish()
    }
}

/// Samples threads of this process with a timer signal (`SIGPROF`), which needs no permission.
///
/// A forked child is not sampled until it calls [`follow_current_thread`] again. From then on it
/// has a recording of its own.
///
/// [`follow_current_thread`]: Self::follow_current_thread
#[derive(Debug)]
pub struct TimerSampler(sys::TimerSampler);

impl TimerSampler {
    /// Sets room aside for samples and installs the signal handler, which stays for the life of
    /// the process. No thread is sampled yet. Only clock events are taken.
    pub fn start(config: &SamplerConfig) -> Result<Self, SamplerError> {
        config.check()?;
        if !config.event.is_clock() {
            return Err(SamplerError::Unsupported(format!(
                "`{}` needs perf_event_open; a timer signal can sample only `cpu-clock` and \
                 `task-clock`",
                config.event
            )));
        }
        if config.capture_mappings {
            return Err(SamplerError::Unsupported(
                "recording mappings needs perf_event_open".into(),
            ));
        }
        sys::TimerSampler::start(config).map(Self)
    }

    /// Samples the calling thread until the guard is dropped. A thread that is being followed
    /// already is an error; a guard inherited through `fork` does not count, and does nothing.
    pub fn follow_current_thread(&self) -> Result<ThreadGuard, SamplerError> {
        Ok(ThreadGuard { _timer: self.0.follow_current_thread()?, _not_send: PhantomData })
    }

    /// From now on, each sample at one of `addresses` calls the empty C function
    /// `jitproof_probe(tid, time_ns, address)` from the signal handler. A debugger that breaks there
    /// finds the sampled code just beyond the signal's frame. Threads that are followed from now on
    /// are sampled at most once in each of the scheduler's ticks.
    pub fn probe_in(&self, addresses: std::ops::Range<u64>) {
        self.0.probe_in(addresses);
    }

    /// Stops sampling in this process, and returns this process's samples.
    pub fn finish(&self) -> Recording {
        self.0.finish()
    }
}

/// Keeps a thread sampled by a [`TimerSampler`]. It stays on that thread: it is not `Send`.
#[derive(Debug)]
#[must_use = "the thread is sampled only while the guard lives"]
pub struct ThreadGuard {
    _timer: sys::ThreadTimer,
    _not_send: PhantomData<*const ()>,
}
