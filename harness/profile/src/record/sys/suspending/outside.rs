//! Samples other processes, and looks out for their new threads and children.

use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, process};

use super::target::{Room, Target};
use super::worker::{Worker, paced, period};
use super::{Process, check_event};
use crate::formats::recording::Recording;
use crate::record::config::SamplerConfig;
use crate::record::error::SamplerError;

/// The shortest and the longest wait between two searches.
const FOR_THREADS: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(100)];
const FOR_CHILDREN: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(500)];

pub(crate) struct Outside<P: Process> {
    config: SamplerConfig,
    /// Processes that have exited stay open, which keeps Windows from using their pids again.
    sampler: Worker<Vec<Target<P>>>,
    /// Listing every process takes milliseconds, so it has a thread of its own.
    _finder: Worker<()>,
    /// What has not been taken, and a time before which nothing more will come.
    seen: Arc<Mutex<(Recording, u64)>>,
}

impl<P: Process> Outside<P> {
    /// Only the first of `pids` must exist.
    pub(crate) fn attach(pids: &[u32], config: &SamplerConfig) -> Result<Self, SamplerError> {
        check_event(config.event)?;
        if pids.contains(&process::id()) {
            let why = "here a process can sample itself only with a `TimerSampler`";
            return Err(SamplerError::Unsupported(why.into()));
        }
        let first = pids.first().map(|&pid| P::open(pid)).transpose()?;
        let others = pids.iter().skip(1).filter_map(|&pid| P::open(pid).ok());
        let targets: Vec<_> = first.into_iter().chain(others).map(Target::of_other).collect();

        let mut known = Vec::from_iter(targets.iter().map(|it| identity(&it.process)));
        let ((to_sampler, children), seen) = (channel(), Arc::<Mutex<(Recording, u64)>>::default());
        let own_seen = Arc::clone(&seen);
        let find = move |(): &mut ()| {
            paced(FOR_CHILDREN, || {
                for child in open_descendants::<P>(&mut known) {
                    _ = to_sampler.send(child);
                }
            })
        };

        let (own_config, mut room, mut next_search) = (config.clone(), Room::new(), Instant::now());
        let sample = move |targets: &mut Vec<Target<P>>| {
            targets.extend(children.try_iter().map(Target::of_other));
            if Instant::now() >= next_search {
                let wait =
                    paced(FOR_THREADS, || targets.iter_mut().for_each(Target::update_threads));
                next_search = Instant::now() + wait;
            }
            targets.iter_mut().for_each(|target| target.sample(&own_config, &mut room));
            let (recording, until_ns) =
                &mut *own_seen.lock().unwrap_or_else(PoisonError::into_inner);
            targets.iter_mut().for_each(|target| target.take(&own_config, recording));
            *until_ns = P::now_ns();
            period(own_config.frequency_hz)
        };
        Ok(Self {
            config: config.clone(),
            sampler: Worker::start::<P>(targets, P::hurry_this_thread, sample)?,
            _finder: Worker::start::<P>((), || {}, find)?,
            seen,
        })
    }

    pub(crate) fn take(&self) -> (Recording, u64) {
        take(&self.seen)
    }

    pub(crate) fn samples_kernel(&self) -> bool {
        false
    }

    pub(crate) fn finish(self) -> Result<Recording, SamplerError> {
        let targets = self.sampler.finish();
        let (mut recording, _) = take(&self.seen);
        for target in targets {
            target.finish(&self.config, &mut recording);
        }
        Ok(recording.sorted())
    }
}

impl<P: Process> fmt::Debug for Outside<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outside").field("config", &self.config).finish_non_exhaustive()
    }
}

fn take(seen: &Mutex<(Recording, u64)>) -> (Recording, u64) {
    let (recording, until_ns) = &mut *seen.lock().unwrap_or_else(PoisonError::into_inner);
    (std::mem::take(recording), *until_ns)
}

fn identity<P: Process>(process: &P) -> (u32, u64) {
    (process.id(), process.start_time())
}

/// Those that are not `known` yet, to which they are added. It has pids and start times.
pub(super) fn open_descendants<P: Process>(known: &mut Vec<(u32, u64)>) -> Vec<P> {
    let (all, mut found, mut next) = (P::list_all(), Vec::new(), 0);
    while let Some(&(parent, parent_start_time)) = known.get(next) {
        for &(pid, _) in all.iter().filter(|it| it.1 == parent && it.0 != process::id()) {
            // An older process is the child of another that once had the parent's pid.
            if known.iter().all(|it| it.0 != pid)
                && let Some(child) =
                    P::open(pid).ok().filter(|it| it.start_time() >= parent_start_time)
            {
                known.push(identity(&child));
                found.push(child);
            }
        }
        next += 1;
    }
    found
}
