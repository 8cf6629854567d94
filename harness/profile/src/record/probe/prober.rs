//! Chooses the moments and the threads.

use std::io::Write;
use std::process::{Child, Command};
use std::sync::atomic::AtomicBool;
use std::thread::{sleep, yield_now};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::look::Probe;
use super::snapshot::Snapshot;
use super::walk::Pointers;
use crate::formats::recording::{Recording, Sample, ThreadChange};
use crate::record::end::POLL;
use crate::record::error::SamplerError;
use crate::record::session::{Companion, RecordOptions, Recorded, Target, record_with};
use crate::record::stream::Stream;
use crate::record::switches::Switches;
use crate::record::sys::{self, Registers, Stop, Traced};

const MEAN_GAP: Duration = Duration::from_micros(800);
/// A thread runs for at least this many times as long as it was stopped.
const RUN_PER_STOP: u32 = 3;
/// At this many, every other one is dropped and the gaps are doubled.
const MAX_PROBES: usize = 50_000;
/// How many threads are asked whether they run, in each round.
const THREADS_PER_ROUND: usize = 64;
const SPIN: Duration = Duration::from_micros(200);
const TIME_TO_STOP: Duration = Duration::from_millis(50);

/// [Records](crate::record) a command, and probes its processes that have generated code.
pub fn probe(
    command: Command,
    switches: Option<Switches>,
    frequency_hz: u32,
    out: &mut dyn Write,
    stop: &AtomicBool,
) -> Result<(Recorded, Vec<Probe>), SamplerError> {
    sys::may_trace(None)?;
    let mut prober = Prober { gap: MEAN_GAP, ..Prober::default() };
    let options = RecordOptions { frequency_hz, ..RecordOptions::default() };
    let recorded =
        record_with(Target::Command(command.into(), switches), &options, out, stop, &mut prober);
    sys::wake_promptly(false);
    let mut recorded = recorded?;
    recorded.warnings.extend(prober.refusal.filter(|_| prober.probes.is_empty()));
    Ok((recorded, prober.probes))
}

#[derive(Default)]
struct Prober {
    probes: Vec<Probe>,
    gap: Duration,
    due: Option<Instant>,
    command_pid: u32,
    /// (pid, tid) of those that were last seen to run.
    running: Vec<(u32, u32)>,
    /// By tid, how often each of those had been given a CPU when it was last stopped.
    turns: HashMap<u32, u64>,
    /// Those that did not stop in time, or wait for a transfer. Each is let go as soon as it can be.
    slow: Vec<Traced>,
    refusal: Option<String>,
    /// Those up to this time have been given to the recording as samples.
    given_ns: u64,
}

impl Companion for Prober {
    fn begin(&mut self, pid: u32) -> Result<(), SamplerError> {
        self.command_pid = pid;
        sys::wake_promptly(true);
        sys::may_trace(Some(pid))
    }

    fn pass_time(&mut self, stream: &mut Stream, _: Option<&mut Child>) {
        let until = Instant::now() + POLL;
        self.find_running(&stream.pids_with_generated_code());
        while let due = self.due.unwrap_or_else(Instant::now)
            && due < until
            && !self.running.is_empty()
        {
            self.wait_until(due);
            let (pid, tid) = self.running[fastrand::usize(..self.running.len())];
            let stopped = self.probe(pid, tid, stream).unwrap_or_default();
            let gap = self.gap.max(stopped * RUN_PER_STOP).mul_f64(0.5 + fastrand::f64());
            self.due = Some(Instant::now() + gap);
        }
        self.wait_until(until);
        if self.probes.len() >= MAX_PROBES {
            self.probes.retain(|_| fastrand::bool());
            self.gap *= 2;
        }
    }

    fn is_tracing(&self, pid: u32) -> bool {
        self.slow.iter().any(|it| it.tid() == pid)
    }

    fn add_to_polled(&mut self, polled: &mut Recording) {
        // It is not known which of the two programs those met.
        for exec in
            polled.context.threads.iter().filter(|it| matches!(it.change, ThreadChange::Exec(_)))
        {
            self.probes.retain(|it| it.sample.pid != exec.pid || it.sample.time_ns < exec.time_ns);
        }
        let new = self.probes.iter().rev().take_while(|it| it.sample.time_ns > self.given_ns);
        polled.samples.extend(new.map(|it| it.sample.clone()));
        self.given_ns = sys::now_ns();
    }

    fn end(&mut self) {
        self.release_slow_until(Instant::now() + TIME_TO_STOP);
        self.slow.iter_mut().for_each(Traced::hurry);
        self.release_slow_until(Instant::now());
    }
}

impl Prober {
    fn find_running(&mut self, pids: &[u32]) {
        let threads =
            pids.iter().flat_map(|&pid| sys::tids_of(pid).into_iter().map(move |tid| (pid, tid)));
        let mut asked = fastrand::choose_multiple(threads, THREADS_PER_ROUND);
        asked.extend(self.running.iter().filter(|it| pids.contains(&it.0)).take(THREADS_PER_ROUND));
        asked.sort_unstable();
        asked.dedup();
        asked.retain(|&(pid, tid)| sys::is_on_cpu(pid, tid));
        fastrand::shuffle(&mut asked);
        self.turns.retain(|tid, _| asked.iter().any(|it| it.1 == *tid));
        self.running = asked;
    }

    /// Gives how long the thread was stopped.
    fn probe(&mut self, pid: u32, tid: u32, stream: &Stream) -> Option<Duration> {
        // One that waits is left alone, since a stop would wake it.
        if self.is_tracing(tid) || !sys::is_on_cpu(pid, tid) {
            return None;
        }
        // On a busy machine it may not have run since its last probe, which would then count twice.
        if sys::turns_on_cpu(pid, tid).is_some_and(|turns| self.turns.get(&tid) == Some(&turns)) {
            return None;
        }
        let refuse =
            |error| self.refusal = Some(format!("process {pid} cannot be traced: {error}"));
        let mut traced = Traced::interrupt(pid, tid, self.command_pid).map_err(refuse).ok()?;
        let (asked, mut stopped_for) = (Instant::now(), None);
        while asked.elapsed() < TIME_TO_STOP {
            match traced.poll() {
                Stop::Done(stopped) => {
                    stopped_for = self.look(pid, tid, stopped.registers(), stream);
                    break;
                }
                Stop::Gone => return None,
                Stop::Pending if asked.elapsed() < SPIN => yield_now(),
                Stop::Pending => sleep(SPIN / 4),
            }
        }
        self.slow.push(traced);
        self.release_slow_until(Instant::now());
        stopped_for
    }

    fn look(
        &mut self,
        pid: u32,
        tid: u32,
        registers: Option<Registers>,
        stream: &Stream,
    ) -> Option<Duration> {
        let (began, registers) = (Instant::now(), registers?);
        let mut sample = Sample::new(pid, tid, sys::now_ns(), registers.instruction_pointer);
        sample.register = Some(registers.captured);
        let pointers = Pointers {
            stack: Some(registers.stack_pointer),
            frame: Some(registers.frame_pointer),
            link: Some(registers.link_register),
        };
        let read = |address, bytes: &mut [u8]| sys::read_memory(tid, address, bytes);
        let is_native = |address| stream.is_native(pid, address);
        self.probes.push(Probe::take(sample, pointers, &mut Snapshot::new(&read), is_native));
        self.turns.extend(sys::turns_on_cpu(pid, tid).map(|turns| (tid, turns)));
        Some(began.elapsed())
    }

    fn wait_until(&mut self, moment: Instant) {
        self.release_slow_until(moment);
        sleep(moment.saturating_duration_since(Instant::now()));
    }

    /// Tries at least once.
    fn release_slow_until(&mut self, moment: Instant) {
        loop {
            self.slow.retain_mut(|traced| !matches!(traced.poll(), Stop::Gone));
            if self.slow.is_empty() || Instant::now() >= moment {
                return;
            }
            sleep(SPIN / 4);
        }
    }
}
