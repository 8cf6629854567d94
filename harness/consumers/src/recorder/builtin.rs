//! Recording with our own sampler, or with the timer where that is refused.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use jitproof_agent::Backend;
use jitproof_profile::{Event, PerfSampler, Recording, SamplerConfig};

use super::interface::{FREQUENCY_HZ, Launch, Recorded, Recorder, Sampling, WAITING};
use crate::process::Process;
use crate::question::STACK_COPY_BYTES;
use crate::{Failure, Host, Workdir, sys};

/// The recording's name in its folder.
pub(crate) const SAMPLES: &str = "samples.bin";
pub(crate) const BUILTIN: &dyn Recorder = &Builtin;
const TIMER_PREFIX: &str = "samples-";

struct Builtin;

impl Recorder for Builtin {
    fn name(&self) -> &str {
        "builtin"
    }

    fn sampling(&self, host: &Host) -> Sampling {
        if host.refusal.is_some() { Sampling::Timer } else { Sampling::Attached }
    }

    fn record(&self, dir: &Workdir, launch: &Launch) -> Result<Recorded, Failure> {
        let emulator = sys::emulator().into_iter().flatten().map(Into::into);
        let words: Vec<_> = emulator.chain(launch.words()).collect();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(launch.env.iter().cloned()).stdin(Stdio::piped());
        let mut vm = Process::start("the VM", &mut command, dir.path, dir.time_limit())?;

        let sampler_failed = |error| format!("the sampler failed: {error}");
        let (mut sampler, mut recording) = (None, Recording::default());
        if self.sampling(dir.host) == Sampling::Attached {
            let config = attached_config(dir.host.event, &launch.backends);
            sampler = Some(PerfSampler::attach(vm.pid(), &config).map_err(sampler_failed)?);
            if dir.shows_native_code {
                recording = PerfSampler::describe(vm.pid());
            }
            // If this fails then the VM has died, and waiting will say how.
            _ = vm.take_stdin().map(|mut gate| gate.write_all(b"\n"));
        }
        let _alive = if launch.is_kept_alive {
            vm.wait_until(|| dir.path.join(WAITING).exists().then_some(()))?;
            Some(vm)
        } else {
            vm.wait()?.output()?;
            None
        };
        recording.append(match sampler {
            Some(sampler) => sampler.finish().map_err(sampler_failed)?,
            None => join_recordings(dir.path, TIMER_PREFIX)?,
        });
        recording.write_to(dir.path.join(SAMPLES)).map_err(|error| error.to_string())?;
        let lost_records = recording.lost > 0 && launch.backends.contains(&Backend::Image);
        let Recording { samples, mappings, forks, .. } = recording;
        Ok(Recorded { lost_records, mappings, forks, _alive, ..Recorded::of(samples) })
    }
}

fn attached_config(event: Event, backends: &[Backend]) -> SamplerConfig {
    let mut config = SamplerConfig { capture_mappings: true, ..sampler_config(event) };
    // Stacks that nobody asks for would slow a sampler that suspends threads, or fill the buffer,
    // where the mapping of an image that finds it full is lost.
    if !backends.iter().any(|it| matches!(it, Backend::Journal | Backend::Jitdump)) {
        (config.capture_callers, config.stack_bytes) = (backends.contains(&Backend::PerfMap), 0);
    }
    config
}

/// For samples that have the witness, and both kinds of stack.
pub fn sampler_config(event: Event) -> SamplerConfig {
    SamplerConfig {
        event,
        frequency_hz: FREQUENCY_HZ,
        capture_register: true,
        capture_callers: true,
        stack_bytes: STACK_COPY_BYTES,
        ..Default::default()
    }
}

/// Where a process that samples itself saves that, for each program that it runs.
pub fn timer_samples_name(pid: u32, execs: u32) -> String {
    format!("{TIMER_PREFIX}{pid}-{execs}.bin")
}

/// The recordings in `dir` whose names start with `prefix`, as one.
pub fn join_recordings(dir: &Path, prefix: &str) -> Result<Recording, String> {
    let entries = fs::read_dir(dir).map_err(|error| format!("cannot list the samples: {error}"))?;
    let mut joined = Recording::default();
    for entry in entries.flatten().filter(|it| it.file_name().to_string_lossy().starts_with(prefix))
    {
        joined.append(Recording::read_from(entry.path()).map_err(|error| error.to_string())?);
    }
    Ok(joined)
}
