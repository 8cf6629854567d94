//! What one setup does in its turn.

use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{fs, io, process};

use jitproof_agent::{Agent, Backend, Builder, Code, CodeRange};
use jitproof_consumers::{Error, Workspace, sys};

use crate::subject::toy::trials::Trial;

pub(super) const LOADS: usize = 10_000;
pub(super) const LOAD_BYTES: usize = 256;

#[derive(Clone, Debug, Default)]
pub(super) struct Setup {
    pub(super) backends: Vec<Backend>,
    pub(super) deferred: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Turn {
    pub(super) median_ns: u64,
    pub(super) p99_ns: u64,
    pub(super) max_ns: u64,
    pub(super) cpu_ns_per_event: f64,
    pub(super) bytes_per_event: f64,
    pub(super) steady_seconds: f64,
    pub(super) storm_seconds: f64,
}

pub(super) struct Workloads {
    names: Vec<String>,
    steady: Trial,
    storm: Trial,
}

impl Workloads {
    pub(super) fn new() -> Result<Self, Error> {
        Ok(Self {
            names: (0..LOADS).map(|index| format!("module::function[{index}]")).collect(),
            steady: Trial::steady().map_err(cannot_measure)?,
            storm: Trial::storm().map_err(cannot_measure)?,
        })
    }

    pub(super) fn take_turn(&self, setup: &Setup, workspace: &Workspace) -> Result<Turn, Error> {
        let files = || Ok::<_, Error>(Files { dir: workspace.scratch()?, setup });
        let mut times_ns = self.time_each_load(&files()?)?;
        times_ns.sort_unstable();
        let (cpu_ns_per_event, bytes_per_event) = self.cost_of_each_load(&files()?)?;
        Ok(Turn {
            median_ns: times_ns[LOADS / 2],
            p99_ns: times_ns[LOADS * 99 / 100],
            max_ns: times_ns[LOADS - 1],
            cpu_ns_per_event,
            bytes_per_event,
            steady_seconds: files()?.seconds_to_run(&self.steady)?,
            storm_seconds: files()?.seconds_to_run(&self.storm)?,
        })
    }

    fn load(&self, agent: &Agent, index: usize) -> Result<(), Error> {
        let ranges = [CodeRange::new(((1 + index) * LOAD_BYTES) as u64, &[0x90; LOAD_BYTES])];
        agent.load(&Code::new(&self.names[index], &ranges)).map(drop).map_err(cannot_measure)
    }

    fn time_each_load(&self, files: &Files<'_>) -> Result<Vec<u64>, Error> {
        let (agent, mut times_ns) = (files.agent()?, vec![1; LOADS]);
        for (index, time_ns) in times_ns.iter_mut().enumerate() {
            let start = Instant::now();
            self.load(&agent, index)?;
            *time_ns = start.elapsed().as_nanos() as u64;
        }
        flush(&agent).map(|()| times_ns)
    }

    /// The CPU time of all threads until the last byte is written, and the bytes.
    fn cost_of_each_load(&self, files: &Files<'_>) -> Result<(f64, f64), Error> {
        let agent = files.agent()?;
        let (bytes_before, cpu_before) = (files.size_bytes(), sys::process_cpu_time());
        (0..LOADS).try_for_each(|index| self.load(&agent, index))?;
        flush(&agent)?;
        let cpu_ns = (sys::process_cpu_time() - cpu_before).as_nanos() as f64;
        let added_bytes = files.size_bytes().saturating_sub(bytes_before) as f64;
        Ok((cpu_ns / LOADS as f64, added_bytes / LOADS as f64))
    }
}

/// A failure would make the agent look cheap, or one mode look like the other.
fn flush(agent: &Agent) -> Result<(), Error> {
    agent.stats().last_failure.map_or(Ok(()), |failure| Err(cannot_measure(failure)))
}

fn cannot_measure(cause: impl ToString) -> Error {
    Error::Io { action: "measure the agent".into(), cause: io::Error::other(cause.to_string()) }
}

/// Those of one agent, which go when this does.
struct Files<'a> {
    dir: tempfile::TempDir,
    setup: &'a Setup,
}

impl Files<'_> {
    fn agent(&self) -> Result<Agent, Error> {
        let builder = Agent::builder().dir(self.dir.path()).deferred(self.setup.deferred);
        let builder = self.setup.backends.iter().copied().fold(builder, Builder::backend);
        builder.build().map_err(cannot_measure)
    }

    fn seconds_to_run(&self, trial: &Trial) -> Result<f64, Error> {
        let Setup { backends, deferred } = self.setup;
        trial.seconds(backends, *deferred, self.dir.path()).map_err(cannot_measure)
    }

    /// The perf map is outside the folder.
    fn perf_map(&self) -> Option<PathBuf> {
        let map = self.setup.backends.iter().find(|&&it| it == Backend::PerfMap);
        map?.path(self.dir.path(), process::id())
    }

    fn size_bytes(&self) -> u64 {
        let size_bytes = |path: &Path| {
            fs::File::open(path).and_then(|it| it.metadata()).map_or(0, |it| it.len())
        };
        let inside = fs::read_dir(&self.dir).into_iter().flatten().flatten().map(|it| it.path());
        inside.chain(self.perf_map()).map(|path| size_bytes(&path)).sum()
    }
}

impl Drop for Files<'_> {
    fn drop(&mut self) {
        let paths =
            self.perf_map().into_iter().flat_map(|it| [it.with_added_extension("ring"), it]);
        let own = paths.filter(|it| it.symlink_metadata().is_ok_and(|it| sys::is_own_file(&it)));
        own.for_each(|path| _ = fs::remove_file(path));
    }
}
