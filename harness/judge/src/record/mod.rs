//! Runs a scenario in a child process, under a sampler.

mod child;
mod perf;

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fmt, fs};

use jitproof_profile::{Event, PerfSampler, Recording, Sample, SamplerConfig};
use jitproof_vm::Fault;
use jitproof_vm::ledger::{self, Entry};

pub use child::enter_if_child;
use child::{Ending, Order, Sampling};
pub(crate) use perf::PERF_DATA;

use crate::consumer::Needs;
use crate::error::Failure;
use crate::host::Host;
use crate::process::Process;
use crate::scenario::Origin;
use crate::{Error, Scenario};

const SAMPLES: &str = "samples.bin";
const FREQUENCY_HZ: u32 = 4000;

/// Who takes the samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Recorder {
    /// Our own sampler, or the timer where that is refused.
    Builtin,
    /// `perf record`.
    Perf,
}

impl fmt::Display for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Builtin => "builtin",
            Self::Perf => "perf",
        })
    }
}

/// One recording to make.
pub(crate) struct Take<'a> {
    pub(crate) scenario: &'a Scenario,
    pub(crate) needs: Needs,
    pub(crate) fault: Option<Fault>,
    /// How many times the scenario's usual length.
    pub(crate) length: u32,
}

/// What a consumer may see of a recording.
pub(crate) struct Recorded<'a> {
    pub(crate) dir: &'a Path,
    pub(crate) pids: Vec<u32>,
    pub(crate) samples: Vec<Sample>,
}

/// Makes a recording in `dir`, and gives it with the ledger of each process.
pub(crate) fn record<'a>(
    host: &Host,
    take: &Take,
    dir: &'a Path,
) -> Result<(Recorded<'a>, Vec<Vec<Entry>>), Failure> {
    let program = dir.join(child::PROGRAM);
    fs::write(&program, &take.scenario.source).map_err(Error::at("write", &program))?;
    let sampling = match take.needs.recorder {
        Recorder::Perf => Sampling::Inherited,
        Recorder::Builtin if host.refusal.is_some() => Sampling::Timer,
        Recorder::Builtin => Sampling::Attached,
    };
    let command_line = Order::new(take, sampling).command_line()?;
    match take.needs.recorder {
        Recorder::Perf => perf::record(host, &command_line, dir)?,
        Recorder::Builtin => record_builtin(host, &command_line, sampling, dir)?,
    }

    match Ending::take_from(dir)? {
        Ending::Finished => {}
        Ending::Mistake(error) if take.scenario.origin == Origin::User => {
            return Err(Error::Program(error).into());
        }
        Ending::Mistake(error) => return Err(format!("the scenario failed: {error}").into()),
        Ending::Failed(why) => return Err(format!("the VM failed: {why}").into()),
    }
    let samples = match take.needs.recorder {
        Recorder::Perf => perf::read_samples(dir)?,
        Recorder::Builtin => {
            Recording::read_from(dir.join(SAMPLES)).map_err(|error| error.to_string())?.samples
        }
    };
    let (mut pids, mut ledgers) = (Vec::new(), Vec::new());
    for (pid, path) in ledger::find(dir).map_err(Error::at("read", dir))? {
        pids.push(pid);
        ledgers.push(ledger::read(&path).map_err(|error| error.to_string())?);
    }
    Ok((Recorded { dir, pids, samples }, ledgers))
}

fn record_builtin(
    host: &Host,
    command_line: &child::CommandLine,
    sampling: Sampling,
    dir: &Path,
) -> Result<(), Failure> {
    let mut command = Command::new(&command_line.program);
    command.args(&command_line.args).stdin(Stdio::piped());
    let mut vm = Process::start("the VM", &mut command, dir, host.time_limit)?;
    if sampling == Sampling::Timer {
        vm.wait()?.output()?;
        return Ok(());
    }

    let sampler_failed = |error| format!("the sampler failed: {error}");
    let sampler =
        PerfSampler::attach(vm.pid(), &sampler_config(host.event)).map_err(sampler_failed)?;
    // If this fails then the VM has died, and waiting will say how.
    _ = vm.take_stdin().map(|mut gate| gate.write_all(b"\n"));
    vm.wait()?.output()?;
    let recording = sampler.finish().map_err(sampler_failed)?;
    Ok(recording.write_to(dir.join(SAMPLES)).map_err(|error| error.to_string())?)
}

fn sampler_config(event: Event) -> SamplerConfig {
    let mut config = SamplerConfig::default();
    config.event = event;
    config.frequency_hz = FREQUENCY_HZ;
    config.capture_register = true;
    config
}
