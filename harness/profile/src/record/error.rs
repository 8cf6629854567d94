//! Why sampling failed.

use std::io;
use std::process::Command;

use crate::formats::event::Event;

/// Why a sampler could not start or finish.
#[derive(Debug, thiserror::Error)]
pub enum SamplerError {
    /// The system does not let this process use `perf_event_open`. A
    /// [`TimerSampler`](crate::TimerSampler) needs no permission.
    #[error("perf_event_open is refused: {cause}")]
    Refused {
        /// Why, in plain words.
        cause: String,
        /// See [`SamplerError::fix`].
        fix: Option<String>,
    },
    /// A hardware event was asked for, and no PMU here samples it.
    #[error(
        "`{event}` is a hardware event, and this machine has no PMU (performance counters) that \
         samples it, as is usual in virtual machines; use `cpu-clock`, which needs none"
    )]
    NoPmu {
        /// The event that was asked for.
        event: Event,
    },
    /// This sampler cannot do what was asked. The text says why.
    #[error("{0}")]
    Unsupported(String),
    /// The system failed in some other way.
    #[error("cannot {action}: {error}")]
    Io {
        /// What was being done.
        action: String,
        /// What the system said.
        error: io::Error,
    },
}

impl SamplerError {
    pub(crate) fn cannot_run(command: &Command, error: io::Error) -> Self {
        Self::Io { action: format!("run `{}`", command.get_program().display()), error }
    }

    /// The command that lifts a refusal, if there is one. It is for the user to run.
    pub fn fix(&self) -> Option<&str> {
        match self {
            Self::Refused { fix, .. } => fix.as_deref(),
            _ => None,
        }
    }
}
