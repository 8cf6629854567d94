//! The ways in which the VM's process samples itself.

use std::error::Error;
use std::path::Path;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, process};

use jitproof_consumers::{PROBES, sampler_config, sys};
use jitproof_profile::{Event, PerfSampler, Sample, SamplerConfig, ThreadGuard, TimerSampler};
use jitproof_vm::{Options, Outcome, Program};

use super::starts::code_cache;

/// A little over the scheduler's usual tick, which is the limit.
const PROBE_FREQUENCY_HZ: u32 = 300;

/// How the run went, and the CPU time that one sample stands for.
type Sampled = Result<(Outcome, f64), Box<dyn Error>>;
/// Where the process with a pid saves its samples.
pub(super) trait FileName: Fn(u32) -> String + Send + Sync + 'static {}
impl<F: Fn(u32) -> String + Send + Sync + 'static> FileName for F {}

fn without_stacks() -> SamplerConfig {
    SamplerConfig { capture_callers: false, stack_bytes: 0, ..sampler_config(Event::CpuClock) }
}

/// Beside a tool's sampler, which may use the timer's signal. So the timer is the second choice.
pub(super) fn with_control(program: &Program, options: Options, name: impl FileName) -> Sampled {
    let attach = || PerfSampler::attach(process::id(), &without_stacks()).ok();
    let Some(sampler) = sys::IS_LINUX.then(attach).flatten() else {
        return by_timer(program, options, name);
    };
    let outcome = jitproof_vm::run(program, options, &mut io::sink())?;
    let recording = sampler.finish()?;
    recording.write_to(name(process::id()))?;
    Ok((outcome, usual_gap(&recording.samples).as_secs_f64()))
}

/// Between two samples of a thread. The kernel may sample more slowly than it was asked to.
fn usual_gap(samples: &[Sample]) -> Duration {
    let mut keys: Vec<_> = samples.iter().map(|sample| (sample.tid, sample.time_ns)).collect();
    keys.sort_unstable();
    let pairs = keys.array_windows().filter(|[a, b]| a.0 == b.0);
    let mut gaps_ns: Vec<_> = pairs.map(|[a, b]| b.1 - a.1).collect();
    gaps_ns.sort_unstable();
    Duration::from_nanos(gaps_ns.get(gaps_ns.len() / 2).copied().unwrap_or(0))
}

struct Timer {
    sampler: TimerSampler,
    name: Box<dyn FileName>,
    /// The process in which a thread last started.
    pid: AtomicU32,
    /// That of the threads that were followed.
    cpu_ns: AtomicU64,
    first_error: OnceLock<String>,
}

impl Timer {
    /// Gives the number of samples.
    fn save(&self) -> Result<usize, Box<dyn Error>> {
        if let Some(error) = self.first_error.get() {
            return Err(error.as_str().into());
        }
        let recording = self.sampler.finish();
        recording.write_to((self.name)(process::id()))?;
        Ok(recording.samples.len())
    }
}

/// Lives as long as a thread runs toy code.
struct Followed {
    _guard: Option<ThreadGuard>,
    timer: Arc<Timer>,
    /// It is the first thread of a forked child, which exits without returning from the VM.
    saves: bool,
}

impl Drop for Followed {
    fn drop(&mut self) {
        self.timer.cpu_ns.fetch_add(sys::thread_cpu_time().as_nanos() as u64, SeqCst);
        // The parent finds the file missing.
        if let Some(Err(error)) = self.saves.then(|| self.timer.save()) {
            eprintln!("{error}");
        }
    }
}

/// Each process samples itself, and saves its own samples.
pub(super) fn by_timer(program: &Program, mut options: Options, name: impl FileName) -> Sampled {
    let timer = Arc::new(Timer {
        sampler: TimerSampler::start(&sampler_config(Event::CpuClock))?,
        name: Box::new(name),
        pid: process::id().into(),
        cpu_ns: 0.into(),
        first_error: OnceLock::new(),
    });
    options.thread_hook = Some(Arc::new({
        let timer = timer.clone();
        move || {
            let saves = timer.pid.swap(process::id(), SeqCst) != process::id();
            let guard = timer.sampler.follow_current_thread();
            let _guard = guard.map_err(|error| timer.first_error.set(error.to_string())).ok();
            Box::new(Followed { _guard, timer: timer.clone(), saves })
        }
    }));
    let outcome = jitproof_vm::run(program, options, &mut io::sink())?;
    let samples = timer.save()?.max(1);
    Ok((outcome, timer.cpu_ns.load(SeqCst) as f64 / 1e9 / samples as f64))
}

/// Under a debugger, which follows only this process.
pub(super) fn with_probes(
    program: &Program,
    mut options: Options,
) -> Result<Outcome, Box<dyn Error>> {
    let config = SamplerConfig { frequency_hz: PROBE_FREQUENCY_HZ, ..without_stacks() };
    let (sampler, pid) = (Arc::new(TimerSampler::start(&config)?), process::id());
    options.thread_hook = Some(Arc::new({
        let sampler = sampler.clone();
        move || {
            // If either fails there are no stops, and so no verdict.
            let cache = (process::id() == pid).then(|| code_cache(Path::new("."), pid)).flatten();
            Box::new(cache.map(|cache| {
                sampler.probe_in(cache);
                sampler.follow_current_thread()
            }))
        }
    }));
    let outcome = jitproof_vm::run(program, options, &mut io::sink())?;
    sampler.finish().write_to(PROBES)?;
    Ok(outcome)
}
