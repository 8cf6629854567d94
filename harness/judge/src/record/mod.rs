//! Runs a scenario in a child process, under a sampler.

mod child;
mod perf;
mod starts;
mod timer;
mod tool;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fmt, fs};

use jitproof_agent::Backend;
use jitproof_profile::{Event, Fork, Mapping, PerfSampler, Recording, Sample, SamplerConfig};
use jitproof_vm::Fault;
use jitproof_vm::ledger::{self, Entry};

pub use child::enter_if_child;
pub(crate) use child::{CommandLine, PROGRAM};
use child::{Ending, Order, Sampling};
pub(crate) use perf::{PERF_DATA, first_sample_time_ns};
pub(crate) use starts::first_pid;
pub(crate) use tool::{record_by, record_under};

use crate::consumer::{Debugger, Needs, vtune_model};
use crate::error::Failure;
use crate::host::Host;
use crate::process::Process;
use crate::question::STACK_COPY_BYTES;
use crate::scenario::Origin;
use crate::{Error, Scenario};

/// What our own samplers saw, in a recording's folder.
pub(crate) const SAMPLES: &str = "samples.bin";
pub(crate) const FREQUENCY_HZ: u32 = 8000;

/// Who takes the samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Recorder {
    /// The consumer itself. See [`record_under`].
    Own,
    /// Our own sampler, or the timer where that is refused.
    Builtin,
    /// `perf record`, with stacks by frame pointers.
    Perf,
    /// `perf record`, with copies of the stack. It takes one kind of stack or the other.
    PerfDwarf,
    /// The timer, with a debugger that stops at each sample in generated code.
    Debugger(Debugger),
}

impl fmt::Display for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Own => "own",
            Self::Builtin => "builtin",
            Self::Perf => "perf",
            Self::PerfDwarf => "perf-dwarf",
            Self::Debugger(debugger) => debugger.name(),
        })
    }
}

/// One recording to make.
pub(crate) struct Take<'a> {
    pub(crate) scenario: &'a Scenario,
    pub(crate) needs: &'a Needs,
    pub(crate) fault: Option<Fault>,
    pub(crate) deferred: bool,
    /// How many times the scenario's usual length.
    pub(crate) length: u32,
}

/// What a consumer may see of a recording.
pub(crate) struct Recorded<'a> {
    pub(crate) dir: &'a Path,
    pub(crate) pids: Vec<u32>,
    pub(crate) samples: Vec<Sample>,
    /// These two come only from our own sampler, and not from the timer.
    pub(crate) mappings: Vec<Mapping>,
    pub(crate) forks: Vec<Fork>,
    /// The kernel dropped records that need not have been samples.
    pub(crate) lost_records: bool,
}

/// Makes a recording in `dir`, and gives it with the ledger of each process.
pub(crate) fn record<'a>(
    host: &Host,
    take: &Take,
    dir: &'a Path,
) -> Result<(Recorded<'a>, Vec<Vec<Entry>>), Failure> {
    write_program(take, dir)?;
    let sampling = match take.needs.recorder {
        Recorder::Own => return Err("the consumer takes its own samples".to_owned().into()),
        Recorder::Perf | Recorder::PerfDwarf => Sampling::Inherited,
        Recorder::Builtin if host.refusal.is_some() => Sampling::Timer,
        Recorder::Builtin => Sampling::Attached,
        Recorder::Debugger(_) => Sampling::Probes,
    };
    let command_line = Order::new(take, sampling).command_line()?;
    match take.needs.recorder {
        Recorder::Builtin => record_builtin(host, take.needs, &command_line, sampling, dir)?,
        Recorder::Debugger(debugger) => {
            debugger.run(host, &command_line, dir).map_err(Failure::of_consumer)?
        }
        recorder => perf::record(host, recorder, &command_line, dir)?,
    }

    let (pids, ledgers) = read_ledgers(take, dir)?;
    let (mut mappings, mut forks) = Default::default();
    let (samples, lost_records) = match sampling {
        Sampling::Inherited => perf::read_samples(dir)?,
        Sampling::Attached => {
            let recording = Recording::read_from(dir.join(SAMPLES)).map_err(|e| e.to_string())?;
            (mappings, forks) = (recording.mappings, recording.forks);
            (recording.samples, recording.lost > 0 && take.needs.backends.contains(&Backend::Image))
        }
        Sampling::Probes => (join_recordings([dir.join(timer::PROBES)])?.samples, false),
        Sampling::Timer => {
            let recording = join_recordings(pids.iter().map(|&pid| timer::samples_path(dir, pid)))?;
            recording.write_to(dir.join(SAMPLES)).map_err(|error| error.to_string())?;
            (recording.samples, false)
        }
    };
    Ok((Recorded { dir, pids, samples, mappings, forks, lost_records }, ledgers))
}

fn write_program(take: &Take, dir: &Path) -> Result<(), Error> {
    let program = dir.join(PROGRAM);
    fs::write(&program, take.scenario.source(take.length)).map_err(Error::at("write", &program))
}

/// The pid and the ledger of each process, if the VM ran to its end.
fn read_ledgers(take: &Take, dir: &Path) -> Result<(Vec<u32>, Vec<Vec<Entry>>), Failure> {
    match Ending::take_from(dir)? {
        Ending::Finished => {}
        Ending::Mistake(mut error) => {
            error.file.clone_from(&take.scenario.file_name);
            return Err(match take.scenario.origin {
                Origin::User => Error::Program(error).into(),
                Origin::Suite => format!("the scenario failed: {error}").into(),
            });
        }
        Ending::Failed(why) => return Err(format!("the VM failed: {why}").into()),
    }
    let (mut pids, mut ledgers) = (Vec::new(), Vec::new());
    for (pid, path) in ledger::find(dir).map_err(Error::at("read", dir))? {
        pids.push(pid);
        ledgers.push(ledger::read(&path).map_err(|error| error.to_string())?);
    }
    Ok((pids, ledgers))
}

fn join_recordings(files: impl IntoIterator<Item = PathBuf>) -> Result<Recording, String> {
    let mut joined = Recording::default();
    for file in files {
        joined.append(Recording::read_from(file).map_err(|error| error.to_string())?);
    }
    Ok(joined)
}

fn record_builtin(
    host: &Host,
    needs: &Needs,
    command_line: &child::CommandLine,
    sampling: Sampling,
    dir: &Path,
) -> Result<(), Failure> {
    let emulator = crate::sys::emulator().into_iter().flatten().map(PathBuf::from);
    let words: Vec<_> = emulator.chain([command_line.program.clone()]).collect();
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).args(&command_line.args).stdin(Stdio::piped());
    if needs.backends.contains(&Backend::Vtune) {
        vtune_model::install_collector(&mut command, dir)?;
    }
    let mut vm = Process::start("the VM", &mut command, dir, host.time_limit)?;
    if sampling == Sampling::Timer {
        vm.wait()?.output()?;
        return Ok(());
    }

    let sampler_failed = |error| format!("the sampler failed: {error}");
    let mut config = sampler_config(host.event);
    config.capture_mappings = true;
    if !needs.backends.iter().any(|it| matches!(it, Backend::Journal | Backend::Jitdump)) {
        // Nobody asks for stacks. They would slow a sampler that suspends threads, or fill the
        // buffer, where the mapping of an image that finds it full is lost.
        (config.capture_callers, config.stack_bytes) = (false, 0);
    }
    let sampler = PerfSampler::attach(vm.pid(), &config).map_err(sampler_failed)?;
    // If this fails then the VM has died, and waiting will say how.
    _ = vm.take_stdin().map(|mut gate| gate.write_all(b"\n"));
    vm.wait()?.output()?;
    let recording = sampler.finish().map_err(sampler_failed)?;
    Ok(recording.write_to(dir.join(SAMPLES)).map_err(|error| error.to_string())?)
}

fn sampler_config(event: Event) -> SamplerConfig {
    SamplerConfig {
        event,
        frequency_hz: FREQUENCY_HZ,
        capture_register: true,
        capture_callers: true,
        stack_bytes: STACK_COPY_BYTES,
        ..Default::default()
    }
}
