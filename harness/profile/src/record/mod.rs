//! Records a command or a running process, and keeps all that it takes to name the samples.

mod end;
mod keep;
mod process;
mod symbols;

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use self::end::end_command;
use self::keep::Keeper;
use crate::recording::{Clock, MappedFile, TickClock, without_build_mark};
use crate::{Event, PerfSampler, Recording, SamplerConfig, SamplerError, sys};

const POLL: Duration = Duration::from_millis(5);

/// What to record.
#[derive(Debug)]
pub enum Target {
    /// A command, from its first instruction until it exits.
    Command(Box<Command>),
    /// A process that is running, with its descendants, until it exits.
    Process(u32),
}

/// How to record.
#[derive(Clone, Debug)]
pub struct RecordOptions {
    /// Each is sampled on its own. The default is `cpu-clock` alone.
    pub events: Vec<Event>,
    /// Samples per second of a running thread, for each event. The default is 4,000.
    pub frequency_hz: u32,
    /// Whether to walk each sample's stack.
    pub stacks: bool,
    /// Stops after this long, as if told to.
    pub duration: Option<Duration>,
}

impl Default for RecordOptions {
    fn default() -> Self {
        let SamplerConfig { event, frequency_hz, .. } = SamplerConfig::default();
        Self { events: vec![event], frequency_hz, stacks: false, duration: None }
    }
}

/// What [`record`] made.
#[derive(Debug)]
pub struct Recorded {
    /// With copies of the JIT files, and the symbols of the native code that was sampled.
    pub recording: Recording,
    /// The paths of the jitdumps, maps and journals that were copied.
    pub jit_files: Vec<String>,
    /// How the command ended, if it did so before recording was stopped.
    pub exit_status: Option<ExitStatus>,
    /// What could not be kept, and what did not end when it was asked to.
    pub warnings: Vec<String>,
}

/// Samples `target`, its threads and its children until it exits or `stop` is set. A command that is
/// running then is asked to end, with its descendants. A process that was running already is left alone.
pub fn record(
    target: Target,
    options: &RecordOptions,
    stop: &AtomicBool,
) -> Result<Recorded, SamplerError> {
    let mut events = Vec::new();
    for event in &options.events {
        events.extend(Some(*event).filter(|event| !events.contains(event)));
    }
    if events.is_empty() {
        return Err(SamplerError::Unsupported("there is no event to sample".into()));
    }
    let (first_ticks, mut keeper) = (read_ticks(), Keeper::new(&target));
    let attach = |pids: &[u32]| -> Result<Vec<_>, _> {
        let attach_one = |(index, &event)| {
            let (frequency_hz, capture_callers) = (options.frequency_hz, options.stacks);
            let config = SamplerConfig {
                event,
                frequency_hz,
                capture_callers,
                capture_mappings: index == 0,
                ..Default::default()
            };
            PerfSampler::attach_all(pids, &config)
        };
        events.iter().enumerate().map(attach_one).collect()
    };
    let mut recording = Recording::default();
    let (pids, mut child, samplers) = match target {
        Target::Command(mut command) => {
            let (child, samplers) = sys::spawn_sampled(&mut command, |pid| attach(&[pid]))?;
            (vec![child.id()], Some(child), samplers)
        }
        Target::Process(pid) => {
            let pids = sys::with_descendants(pid);
            let samplers = attach(&pids)?;
            pids.iter().for_each(|&pid| sys::describe_running(pid, &mut recording));
            // A child that never called its agent is named by the files of these.
            keeper.watch(recording.forks.iter().map(|fork| fork.parent_pid));
            (pids, None, samplers)
        }
    };

    let started = Instant::now();
    let mut exit_status = None;
    while !stop.load(Ordering::Relaxed)
        && options.duration.is_none_or(|limit| started.elapsed() < limit)
    {
        keeper.watch(pids.iter().copied().chain(samplers[0].new_processes()));
        exit_status = child.as_mut().and_then(|child| child.try_wait().ok().flatten());
        if exit_status.is_some() || child.is_none() && !sys::is_running(pids[0]) {
            break;
        }
        sleep(POLL);
    }
    for (sampler, event) in samplers.into_iter().zip(0..) {
        merge(&mut recording, sampler.finish()?, event);
    }
    let was_stopped = stop.load(Ordering::Relaxed);
    let left_running = match (&mut child, exit_status) {
        (Some(child), None) => end_command(child, was_stopped),
        _ => Vec::new(),
    };

    if child.is_some() {
        drop_launcher(&mut recording, pids[0]);
    }
    recording.context.events = events.iter().map(Event::to_string).collect();
    recording.context.ticks =
        first_ticks.zip(read_ticks()).and_then(|(first, last)| tick_clock(first, last));
    let (recording, jit_files, mut warnings) = keeper.finish(recording.sorted());
    warnings.extend(left_running.iter().map(|pid| {
        format!("process {pid} is still running, though it was asked to end; end it yourself")
    }));
    Ok(Recorded {
        recording,
        jit_files,
        exit_status: exit_status.filter(|_| !was_stopped),
        warnings,
    })
}

pub(crate) fn cannot_run(command: &Command, error: io::Error) -> SamplerError {
    SamplerError::Io { action: format!("run `{}`", command.get_program().display()), error }
}

fn merge(into: &mut Recording, from: Recording, event: u16) {
    into.samples.extend(from.samples.into_iter().map(|sample| crate::Sample { event, ..sample }));
    into.lost += from.lost;
    for mut mapping in from.mappings {
        let build_id = from.context.build_ids.get(&mapping.path).cloned();
        let is_shared = from.context.shared_files.contains(&mapping.path);
        mapping.path = without_build_mark(&mapping.path).into();
        into.add_mapping(mapping, MappedFile { build_id, is_shared });
    }
    into.forks.extend(from.forks);
    into.context.thread_names.extend(from.context.thread_names);
    into.context.suspended_pids.extend(from.context.suspended_pids);
}

/// Until its `exec`, the command's process was a copy of this one.
fn drop_launcher(recording: &mut Recording, pid: u32) {
    let mut execs = recording.context.thread_names.iter().filter(|it| it.is_exec && it.pid == pid);
    if let Some(exec_ns) = execs.next().map(|exec| exec.time_ns) {
        recording.samples.retain(|sample| sample.time_ns >= exec_ns);
    }
}

/// The CPU's ticks and the clock, at one moment: of some tries, the one that was least interrupted.
fn read_ticks() -> Option<(u64, u64)> {
    let attempt = |_| {
        let (before, time_ns, after) = (sys::cpu_ticks()?, sys::now_ns(), sys::cpu_ticks()?);
        Some((after.wrapping_sub(before), before.midpoint(after), time_ns))
    };
    (0..16).filter_map(attempt).min().map(|(_, ticks, time_ns)| (ticks, time_ns))
}

fn tick_clock(
    (ticks, time_ns): (u64, u64),
    (last_ticks, last_ns): (u64, u64),
) -> Option<TickClock> {
    let tick_ns = last_ns.checked_sub(time_ns)? as f64 / last_ticks.checked_sub(ticks)? as f64;
    tick_ns.is_normal().then_some(TickClock { ticks, time_ns, tick_ns, clock: Clock::Monotonic })
}
