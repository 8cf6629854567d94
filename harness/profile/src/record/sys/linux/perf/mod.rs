//! The sampler on `perf_event_open`.
//!
//! The kernel lets an event be inherited by new threads only if it is tied to a CPU. So there is a
//! counter for each thread and CPU, and the counters of one CPU share a ring.

mod budget;
mod counter;
mod diagnose;
mod host;
mod kernel_time;
mod records;
mod ring;

use std::collections::BTreeSet;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem};

pub(crate) use budget::stack_bytes_to_unwind;
pub(super) use host::threads_of;
pub(crate) use host::{paranoid_level, raise_open_file_limit};

use self::counter::Counter;
use self::kernel_time::KernelTime;
use self::ring::Ring;
use super::clocks::now_ns;
use super::failed_to;
use crate::formats::event::Event;
use crate::formats::recording::{Recording, Sample};
use crate::record::config::SamplerConfig;
use crate::record::error::SamplerError;

const ATTACH_ATTEMPTS: usize = 8;

#[derive(Debug)]
pub(crate) struct PerfSampler {
    /// The reader stops when this is dropped.
    keep_reading: Sender<()>,
    seen: Arc<Mutex<Seen>>,
    reader: JoinHandle<Result<(), SamplerError>>,
    samples_kernel: bool,
}

/// What has not been taken.
#[derive(Debug, Default)]
struct Seen {
    recording: Recording,
    size_bytes: usize,
    /// Nothing more will come from before it.
    until_ns: u64,
    is_taken_from: bool,
}

impl Seen {
    fn add(&mut self, mut new: Recording, until_ns: u64) {
        new.shed(if self.is_taken_from { self.size_bytes } else { 0 });
        self.size_bytes += new.samples.iter().map(Sample::size_bytes).sum::<usize>();
        self.recording.append(new);
        self.until_ns = until_ns;
    }
}

fn lock(seen: &Mutex<Seen>) -> MutexGuard<'_, Seen> {
    seen.lock().unwrap_or_else(PoisonError::into_inner)
}

impl PerfSampler {
    pub(crate) fn probe(event: Event) -> Result<(), SamplerError> {
        match Counter::open(&SamplerConfig { event, frequency_hz: 1, ..Default::default() }, 0, -1)
        {
            Ok(_) => Ok(()),
            Err(error) => Err(diagnose::Policy::current().explain(event, error)),
        }
    }

    pub(crate) fn attach(pids: &[u32], config: &SamplerConfig) -> Result<Self, SamplerError> {
        Self::probe(config.event)?;
        let allowed_hz = host::max_sample_rate_hz().unwrap_or(u32::MAX).max(1);
        let samples_kernel = config.counts_kernel
            && Counter::open(&SamplerConfig { frequency_hz: 1, ..*config }, 0, -1).is_ok();
        let frequency_hz = config.frequency_hz.min(allowed_hz);
        let mut session = Session::open(
            pids,
            SamplerConfig { frequency_hz, counts_kernel: samples_kernel, ..*config },
        )?;
        if config.counts_kernel && !samples_kernel && config.event.is_clock() {
            session.kernel_time = Some(KernelTime::new(frequency_hz, now_ns()));
        }
        let ((keep_reading, stop), seen) = (mpsc::channel(), Arc::default());
        let own_seen = Arc::clone(&seen);
        let reader = thread::Builder::new()
            .name("perf-sampler".into())
            .spawn(move || session.read_until(&stop, &own_seen))
            .map_err(|error| failed_to("start the thread that reads samples", error))?;
        Ok(Self { keep_reading, seen, reader, samples_kernel })
    }

    pub(crate) fn take(&self) -> (Recording, u64) {
        let mut seen = lock(&self.seen);
        (seen.size_bytes, seen.is_taken_from) = (0, true);
        (mem::take(&mut seen.recording), seen.until_ns)
    }

    pub(crate) fn samples_kernel(&self) -> bool {
        self.samples_kernel
    }

    pub(crate) fn finish(self) -> Result<Recording, SamplerError> {
        drop(self.keep_reading);
        self.reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(mem::take(&mut lock(&self.seen).recording).sorted())
    }
}

struct Session {
    config: SamplerConfig,
    /// No list is empty, and the first counter of each owns the CPU's ring.
    counters_by_cpu: Vec<Vec<Counter>>,
    rings: Vec<Ring>,
    drain_interval: Duration,
    /// A ring has been so full that it may have refused a record.
    was_full: bool,
    reported_lost: u64,
    /// Only if the kernel's time is wanted, and it may not be sampled.
    kernel_time: Option<KernelTime>,
}

impl Session {
    fn open(pids: &[u32], config: SamplerConfig) -> Result<Self, SamplerError> {
        let cpus = host::cpus();
        let counters_by_cpu = open_processes(pids, &cpus, &config)
            .map_err(|error| diagnose::explain_attach(pids[0], error))?;

        let page_bytes = host::page_bytes();
        let map_all = |bytes| counters_by_cpu.iter().map(|cpu| Ring::map(&cpu[0], bytes)).collect();
        let smallest_bytes = budget::smallest_bytes(&config, page_bytes);
        let wanted_bytes =
            budget::wanted_bytes(&config, host::lockable_bytes() / cpus.len()).max(smallest_bytes);
        let (rings, ring_bytes) = budget::largest_that_fits(wanted_bytes, smallest_bytes, map_all)
            .map_err(diagnose::explain_mapping)?;
        for cpu in &counters_by_cpu {
            let shared = cpu[1..].iter().try_for_each(|counter| counter.share_ring_of(&cpu[0]));
            shared.map_err(|error| failed_to("share a sample buffer between threads", error))?;
        }
        let drain_interval = budget::drain_interval(&config, ring_bytes);
        Ok(Self {
            config,
            counters_by_cpu,
            rings,
            drain_interval,
            was_full: false,
            reported_lost: 0,
            kernel_time: None,
        })
    }

    fn read_until(mut self, stop: &Receiver<()>, seen: &Mutex<Seen>) -> Result<(), SamplerError> {
        // Sleeping, unlike `poll`, still works when the thread that owns a ring has exited.
        while stop.recv_timeout(self.drain_interval) == Err(RecvTimeoutError::Timeout) {
            self.drain(seen, false)?;
        }
        let stopped = self.counters().try_for_each(Counter::stop);
        stopped.map_err(|error| failed_to("stop sampling", error))?;
        self.drain(seen, true)
    }

    fn counters(&self) -> impl Iterator<Item = &Counter> {
        self.counters_by_cpu.iter().flatten()
    }

    fn drain(&mut self, seen: &Mutex<Seen>, is_last: bool) -> Result<(), SamplerError> {
        let (until_ns, mut new, mut decoded) = (now_ns(), Recording::default(), Ok(()));
        let is_counted = self.kernel_time.as_ref().is_some_and(|it| is_last || it.is_due(until_ns));
        let counted_ns = is_counted.then(|| self.counters().map(|it| it.count_and_lost()[0]).sum());
        for ring in &mut self.rings {
            let free_bytes = ring.drain(|bytes| {
                decoded = decoded.and(records::decode(bytes, &self.config, &mut new))
            });
            self.was_full |= free_bytes <= records::max_record_bytes(&self.config);
        }
        self.reported_lost += new.lost;
        // A ring reports a loss only with its next record, so the last loss may be missing there.
        // The counters have it, but they also count samples that the kernel drops for other reasons.
        if is_last && self.was_full {
            new.lost += self
                .counters()
                .map(|it| it.count_and_lost()[1])
                .sum::<u64>()
                .saturating_sub(self.reported_lost);
        }
        if let Some(kernel_time) = &mut self.kernel_time {
            // Samples that a full ring has lost, and not yet reported, are no time in the kernel.
            let unreported = || {
                self.counters_by_cpu.iter().flatten().map(|it| it.count_and_lost()[1]).sum::<u64>()
                    > self.reported_lost
            };
            kernel_time.add_to(
                &mut new,
                counted_ns.filter(|_| is_last || !self.was_full || !unreported()),
                until_ns,
            );
        }
        lock(seen).add(new, until_ns);
        decoded.map_err(|why| failed_to("decode the kernel's samples", io::Error::other(why)))
    }
}

/// A thread born while counters are being opened may or may not have inherited them: adding more
/// could count it twice, and adding none could miss it. So then this starts again.
fn open_processes(
    pids: &[u32],
    cpus: &[i32],
    config: &SamplerConfig,
) -> io::Result<Vec<Vec<Counter>>> {
    let no_process = || io::Error::from_raw_os_error(libc::ESRCH);
    let list_threads = || match host::threads_of(pids[0]) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(no_process()),
        Err(error) => Err(error),
        Ok(mut threads) => {
            // A descendant that may not be traced, such as `sudo`, does not cost the others.
            let is_ours = |tid: &i32| std::fs::read_link(format!("/proc/{tid}/cwd")).is_ok();
            threads.extend(
                pids[1..].iter().flat_map(|&pid| host::threads_of(pid)).flatten().filter(is_ours),
            );
            Ok(threads)
        }
    };
    let mut attempts = 0;
    loop {
        attempts += 1;
        let threads = list_threads()?;
        let counters_by_cpu = open_threads(&threads, cpus, config)?;
        let settled = list_threads().map_or(true, |now| now.is_subset(&threads));
        if settled || attempts == ATTACH_ATTEMPTS {
            return if counters_by_cpu.is_empty() {
                Err(no_process())
            } else {
                Ok(counters_by_cpu)
            };
        }
    }
}

fn open_threads(
    threads: &BTreeSet<i32>,
    cpus: &[i32],
    config: &SamplerConfig,
) -> io::Result<Vec<Vec<Counter>>> {
    let mut counters_by_cpu = Vec::new();
    for &cpu in cpus {
        let mut counters = Vec::new();
        for &tid in threads {
            match Counter::open(config, tid, cpu) {
                Ok(counter) => counters.push(counter),
                // The thread has exited, or the CPU is offline.
                Err(error) if matches!(error.raw_os_error(), Some(libc::ESRCH | libc::ENODEV)) => {}
                Err(error) => return Err(error),
            }
        }
        if !counters.is_empty() {
            counters_by_cpu.push(counters);
        }
    }
    Ok(counters_by_cpu)
}
