//! A thread that does something again and again until it is stopped.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fmt, panic};

use super::Process;
use crate::record::error::SamplerError;

/// How long being stopped can take.
const LONGEST_SLEEP: Duration = Duration::from_millis(20);

/// Dropping it stops it.
pub(super) struct Worker<T> {
    is_stopping: Arc<AtomicBool>,
    thread: Option<JoinHandle<T>>,
}

impl<T: Send + 'static> Worker<T> {
    /// `step` gives the time to wait before the next.
    pub(super) fn start<P: Process>(
        mut state: T,
        prepare: fn(),
        mut step: impl FnMut(&mut T) -> Duration + Send + 'static,
    ) -> Result<Self, SamplerError> {
        let is_stopping = Arc::new(AtomicBool::new(false));
        let stop = Arc::clone(&is_stopping);
        let work = move || {
            prepare();
            while !stop.load(Relaxed) {
                let mut wait = step(&mut state);
                while !wait.is_zero() && !stop.load(Relaxed) {
                    P::sleep(wait.min(LONGEST_SLEEP));
                    wait = wait.saturating_sub(LONGEST_SLEEP);
                }
            }
            state
        };
        let thread = thread::Builder::new().name("sampler".into()).spawn(work);
        let failed =
            |error| SamplerError::Io { action: "start the sampler's thread".into(), error };
        Ok(Self { is_stopping, thread: Some(thread.map_err(failed)?) })
    }

    pub(super) fn finish(mut self) -> T {
        self.is_stopping.store(true, Relaxed);
        let thread = self.thread.take().expect("only this and the drop take it");
        thread.join().unwrap_or_else(|it| panic::resume_unwind(it))
    }
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        self.is_stopping.store(true, Relaxed);
        // If the program ended during a step, a thread would stay suspended.
        _ = self.thread.take().map(JoinHandle::join);
    }
}

impl<T> fmt::Debug for Worker<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").finish_non_exhaustive()
    }
}

/// The wait between two rounds of samples.
pub(super) fn period(frequency_hz: u32) -> Duration {
    const SHORTEST: Duration = Duration::from_micros(100);
    (Duration::from_secs(1) / frequency_hz).max(SHORTEST)
}

/// Runs `search`, and gives a wait that keeps it to a small share of the time, within `limits`.
pub(super) fn paced(limits: [Duration; 2], search: impl FnOnce()) -> Duration {
    const WAIT_PER_WORK: u32 = 10;
    let started = Instant::now();
    search();
    (started.elapsed() * WAIT_PER_WORK).clamp(limits[0], limits[1])
}
