//! Records a command or a running process, from start to end.

use std::io::{self, Write};
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::config::SamplerConfig;
use super::end::{POLL, end_all};
use super::error::SamplerError;
use super::poller::Poller;
use super::sampler::PerfSampler;
use super::stream::Stream;
use super::switches::Switches;
use super::sys::{self, Watch, Watched};
use crate::formats::event::Event;
use crate::formats::recording::Recording;

/// What to record.
#[derive(Debug)]
pub enum Target {
    /// A command, from its first instruction until it exits; and any switches that it has been given.
    Command(Box<Command>, Option<Switches>),
    /// A process that is running, with its descendants, until it exits.
    Process(u32),
}

/// How a sample's callers are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stacks {
    /// They are not.
    None,
    /// It costs least, and fails in code that keeps none.
    FramePointers,
    /// By unwind rules, in a copy of the stack that is then dropped.
    Unwound,
}

/// How to record.
#[derive(Clone, Debug)]
pub struct RecordOptions {
    /// Each is sampled on its own. The default is `cpu-clock` alone.
    pub events: Vec<Event>,
    /// Samples per second of a running thread, for each event. The default is 4,000.
    pub frequency_hz: u32,
    /// By default, none.
    pub stacks: Stacks,
    /// Stops after this long, as if told to.
    pub duration: Option<Duration>,
}

impl Default for RecordOptions {
    fn default() -> Self {
        let SamplerConfig { event, frequency_hz, .. } = SamplerConfig::default();
        Self { events: vec![event], frequency_hz, stacks: Stacks::None, duration: None }
    }
}

/// What [`record`] did.
#[derive(Debug)]
pub struct Recorded {
    /// How many samples were written.
    pub samples: u64,
    /// The paths of the jitdumps, maps and journals that were copied.
    pub jit_files: Vec<String>,
    /// What each of these processes had in the buffer of a JIT file when it ended. Only the recording has that.
    pub unflushed: Vec<(u32, Vec<u8>)>,
    /// How the command ended, if it did so before recording was stopped.
    pub exit_status: Option<ExitStatus>,
    /// What could not be kept, and what was left running.
    pub warnings: Vec<String>,
    /// Why writing stopped early. What was written before can be read.
    pub write_error: Option<io::Error>,
    /// No sampler was permitted, so its forks and mappings are only those that lasted a while.
    pub was_polled: bool,
}

/// What else is done while the target runs.
pub(super) trait Companion {
    /// Otherwise a command's processes are polled where they may not be sampled.
    const NEEDS_SAMPLES: bool = false;

    /// A command's process has been made, and has not yet run its program.
    fn begin(&mut self, _pid: u32) -> Result<(), SamplerError> {
        Ok(())
    }

    fn pass_time(&mut self, stream: &mut Stream, child: Option<&mut Child>);

    /// If so, to wait for the process could take a stop for its exit.
    fn is_tracing(&self, _pid: u32) -> bool {
        false
    }

    fn add_to_polled(&mut self, _polled: &mut Recording) {}

    /// No more time will pass, though the target may run on.
    fn end(&mut self) {}
}

struct CodeWatcher;

impl Companion for CodeWatcher {
    const NEEDS_SAMPLES: bool = true;

    fn pass_time(&mut self, stream: &mut Stream, _: Option<&mut Child>) {
        stream.wait(POLL);
    }
}

/// Samples `target`, its threads and its children until it exits or `stop` is set, and writes the
/// recording to `out` as it goes. A command that is running then is asked to end, with its
/// descendants. A process that was running already is left alone.
pub fn record(
    target: Target,
    options: &RecordOptions,
    out: &mut dyn Write,
    stop: &AtomicBool,
) -> Result<Recorded, SamplerError> {
    record_with(target, options, out, stop, &mut CodeWatcher)
}

pub(super) fn record_with<C: Companion>(
    mut target: Target,
    options: &RecordOptions,
    out: &mut dyn Write,
    stop: &AtomicBool,
    companion: &mut C,
) -> Result<Recorded, SamplerError> {
    let mut events = Vec::new();
    for event in &options.events {
        events.extend(Some(*event).filter(|event| !events.contains(event)));
    }
    if events.is_empty() {
        return Err(SamplerError::Unsupported("there is no event to sample".into()));
    }
    let switches =
        if let Target::Command(_, switches) = &mut target { switches.take() } else { None };
    let stream = Stream::new(out, &events, options.stacks == Stacks::Unwound, switches.as_ref());
    let mut stream = stream
        .map_err(|error| SamplerError::Io { action: "write to the recording".into(), error })?;
    let attach = |pids: &[u32]| {
        // The command has been forked by now, and keeps the limit that it was given.
        sys::raise_open_file_limit();
        let attach_one = |(index, &event)| {
            PerfSampler::attach_all(pids, &sampler_config(options, event, index == 0))
        };
        events.iter().enumerate().map(attach_one).collect::<Result<Vec<_>, _>>()
    };
    let (mut warnings, mut poller) = (Vec::new(), None);
    let (pid, mut child, mut samplers) =
        match target {
            Target::Command(mut command, _) => {
                let (child, samplers) = sys::spawn_sampled(&mut command, |pid| {
                    stream.follow_command(pid);
                    let samplers = attach(&[pid]).or_else(|error| {
                        poller = (!C::NEEDS_SAMPLES).then(|| Poller::new(pid));
                        poller.as_ref().map(|_| Vec::new()).ok_or(error)
                    })?;
                    companion.begin(pid).map(|()| samplers)
                })?;
                (child.id(), Some(child), samplers)
            }
            Target::Process(pid) => {
                // A JIT file that is large already would hold up the first samples.
                sys::raise_open_file_limit();
                stream.follow_running(&sys::with_descendants(pid));
                let pids = sys::with_descendants(pid);
                let (samplers, mut present) = (attach(&pids)?, Recording::default());
                pids.iter().for_each(|&pid| sys::describe_running(pid, &mut present));
                stream.add_present(present);
                let out_of_reach = pids.iter().filter(|&&pid| Watched::new(pid).is_out_of_reach());
                warnings.extend(out_of_reach.map(|pid| {
                    format!("process {pid} is left out, as this user may not sample it")
                }));
                (pid, None, samplers)
            }
        };
    let without_kernel = events
        .iter()
        .zip(&samplers)
        .filter(|(event, it)| event.is_hardware() && !it.samples_kernel());
    warnings.extend(without_kernel.map(|(event, _)| {
        format!("`{event}` leaves out the kernel, which only root may sample here, unless you run `sudo sysctl kernel.perf_event_paranoid=1`")
    }));

    let (started, mut exit_status, mut is_behind) = (Instant::now(), None, false);
    while !stop.load(Ordering::Relaxed)
        && options.duration.is_none_or(|limit| started.elapsed() < limit)
    {
        if !is_behind {
            companion.pass_time(&mut stream, child.as_mut());
        }
        let untraced = child.as_mut().filter(|_| !companion.is_tracing(pid));
        exit_status = untraced.and_then(|child| child.try_wait().ok().flatten());
        if exit_status.is_some()
            || child.is_none() && (stream.has_failed() || !sys::is_running(pid))
        {
            break;
        }
        // With a full disk the command runs on, though nothing more is sampled.
        if stream.has_failed() {
            samplers.clear();
        }
        let polled = poller.iter_mut().map(|poller| {
            let (mut recording, until_ns) = poller.take();
            companion.add_to_polled(&mut recording);
            (recording, until_ns)
        });
        let taken = samplers.iter().map(PerfSampler::take).chain(polled).zip(0..);
        let taken = taken.map(|((recording, until_ns), event)| {
            stream.add(recording, event);
            until_ns
        });
        is_behind = taken.min().is_some_and(|until_ns| stream.advance(until_ns));
    }
    companion.end();
    for (sampler, event) in samplers.into_iter().zip(0..) {
        match sampler.finish() {
            Ok(recording) => stream.add(recording, event),
            Err(error) => warnings.push(format!("the samples end early: {error}")),
        }
    }
    stream.advance(sys::now_ns());

    let was_stopped = stop.load(Ordering::Relaxed);
    warnings.extend(match &mut child {
        Some(child) if exit_status.is_none() => {
            let left = end_all(child, was_stopped, || stream.running_pids());
            Vec::from_iter(left.iter().map(|pid| {
                format!(
                    "process {pid} is still running, though it was asked to end; end it yourself"
                )
            }))
        }
        Some(_) => Vec::from_iter(
            stream
                .running_pids()
                .iter()
                .map(|pid| format!("process {pid} is still running, though the command has ended")),
        ),
        None => Vec::new(),
    });
    let has_survivors = !stream.running_pids().is_empty();
    let mut written = stream.finish();
    warnings.extend(switches.filter(|_| has_survivors).map(|switches| {
        format!(
            "{} stays, as the variables of those processes name it; remove it once they have ended",
            switches.leave_library().display()
        )
    }));
    written.warnings.extend(warnings);
    Ok(Recorded {
        samples: written.samples,
        jit_files: written.jit_files,
        unflushed: written.unflushed,
        exit_status: exit_status.filter(|_| !was_stopped),
        warnings: written.warnings,
        write_error: written.error,
        was_polled: poller.is_some(),
    })
}

fn sampler_config(options: &RecordOptions, event: Event, is_first: bool) -> SamplerConfig {
    SamplerConfig {
        event,
        frequency_hz: options.frequency_hz,
        capture_callers: options.stacks != Stacks::None,
        stack_bytes: if options.stacks == Stacks::Unwound {
            sys::stack_bytes_to_unwind()
        } else {
            0
        },
        capture_mappings: is_first,
        counts_kernel: true,
        ..Default::default()
    }
}
