//! What this machine has and permits, and how to get what it lacks.

pub(crate) mod distribution;
mod doctor;
mod perf;
mod tools;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jitproof_profile::{Event, PerfSampler, SamplerError};

pub use doctor::{Diagnosis, Finding, diagnose};
pub(crate) use perf::Perf;
pub use tools::Tool;
pub(crate) use tools::{find_program, run as run_tool, version_in};

use crate::error::Failure;
use crate::workspace::Workspace;
use crate::{Error, consumer, process};

/// What stands between a problem and its command, when a [`Lack`] is one line.
pub(crate) const BEFORE_FIX: &str = "; to fix it: ";

/// Something that is not installed or not permitted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lack {
    /// What is wrong.
    pub problem: String,
    /// The command that puts it right, if there is one. It is for the user to run.
    pub fix: Option<String>,
}

impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problem)?;
        self.fix.iter().try_for_each(|fix| write!(f, "{BEFORE_FIX}{fix}"))
    }
}

impl From<SamplerError> for Lack {
    fn from(error: SamplerError) -> Self {
        Self { problem: error.to_string(), fix: error.fix().map(str::to_owned) }
    }
}

/// Why a consumer cannot be judged.
#[derive(Clone, Debug)]
pub(crate) enum Obstacle {
    /// Its cells are `skipped`.
    Lack(Lack),
    /// It is there and hangs, say. Its cells are `error`.
    Broken(String),
}

impl From<Obstacle> for Failure {
    fn from(obstacle: Obstacle) -> Self {
        Self::Cell(match obstacle {
            Obstacle::Lack(lack) => lack.to_string(),
            Obstacle::Broken(reason) => reason,
        })
    }
}

/// The machine, as one check finds it, and the check's folder on it.
pub(crate) struct Host {
    pub(crate) workspace: Arc<Workspace>,
    pub(crate) event: Event,
    pub(crate) time_limit: Duration,
    /// Why another process cannot be sampled, if it cannot.
    pub(crate) refusal: Option<Lack>,
    /// The programs that the user chose over those on `PATH`.
    tools: BTreeMap<String, PathBuf>,
    perf: OnceLock<Result<Perf, Obstacle>>,
}

impl Host {
    /// Fails if nothing here can sample `event`.
    pub(crate) fn survey(event: Event, keep_in: Option<&Path>) -> Result<Self, Error> {
        let refusal = match PerfSampler::probe(event) {
            Ok(()) => None,
            Err(error @ SamplerError::Refused { .. }) if !event.is_clock() => {
                let lack = Lack::from(error);
                return Err(Error::Usage(format!("`{event}` needs perf_event_open, and {lack}")));
            }
            Err(error) if event.is_clock() => Some(error.into()),
            Err(error) => return Err(error.into()),
        };
        let time_limit = process::time_limit()?;
        let workspace = Arc::new(Workspace::create(keep_in)?);
        let tools = BTreeMap::new();
        Ok(Self { workspace, event, time_limit, refusal, tools, perf: OnceLock::new() })
    }

    pub(crate) fn perf(&self) -> Result<&Perf, Obstacle> {
        self.perf.get_or_init(|| Perf::find(self)).as_ref().map_err(Obstacle::clone)
    }
}

/// The consumers whose cells would be `skipped` here, and why. It records nothing, so it is quick.
pub fn unavailable_consumers() -> Result<Vec<(&'static str, Lack)>, Error> {
    let host = Host::survey(Event::default(), None)?;
    let lacks = consumer::distinct().filter_map(|consumer| match consumer.version_here(&host) {
        Err(Obstacle::Lack(lack)) => Some((consumer.info().name, lack)),
        _ => None,
    });
    Ok(lacks.collect())
}

/// The platform's name in a report.
pub(crate) fn platform() -> String {
    format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH)
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
