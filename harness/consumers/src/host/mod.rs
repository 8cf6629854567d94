//! What this machine has and permits, and how to get what it lacks.

pub(crate) mod distribution;
mod lack;
mod perf;
mod tools;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use jitproof_profile::{Event, PerfSampler, SamplerError};

pub use lack::{BEFORE_FIX, Lack, Obstacle};
pub(crate) use perf::Perf;
pub use tools::Tool;
pub(crate) use tools::{Tools, find_program, isolate, version_in};

use crate::workspace::Workspace;
use crate::{Error, process};

/// The machine, as one check finds it, and the check's folder on it.
pub struct Host {
    /// Why another process cannot be sampled, if it cannot.
    pub refusal: Option<Lack>,
    pub(crate) event: Event,
    pub(crate) tools: Tools,
    perf: OnceLock<Result<Perf, Obstacle>>,
}

impl Host {
    /// Fails if nothing here can sample `event`. The files are kept in a new folder of `keep_in`.
    pub fn survey(event: Event, keep_in: Option<&Path>) -> Result<Self, Error> {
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
        let tools = Tools { workspace, time_limit, chosen: Vec::new() };
        Ok(Self { refusal, event, tools, perf: OnceLock::new() })
    }

    /// The same machine and folder, with `chosen` in place of the usual tools. Of two with one
    /// name, the first counts.
    pub fn with(&self, chosen: Vec<Tool>) -> Self {
        let tools = Tools { chosen, ..self.tools.clone() };
        Self { refusal: self.refusal.clone(), event: self.event, tools, perf: OnceLock::new() }
    }

    /// The check's folder.
    pub fn workspace(&self) -> &Workspace {
        &self.tools.workspace
    }

    pub(crate) fn perf(&self) -> Result<&Perf, Obstacle> {
        let find = || Perf::find(&self.tools, self.refusal.as_ref());
        self.perf.get_or_init(find).as_ref().map_err(Obstacle::clone)
    }
}

/// The platform's name in a report.
pub fn platform() -> String {
    format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH)
}
