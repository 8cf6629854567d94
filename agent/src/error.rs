//! What can go wrong, and the count of what has.

use std::collections::TryReserveError;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use crate::backend::{Backend, LineTarget};
use crate::code::CodeId;
use crate::memory;

/// A failure to set up an agent, a misuse of one, or a lack of memory.
///
/// A call that returns an error has changed nothing and written nothing, unless that is
/// [`MemoryLost`](Self::MemoryLost).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// No back end has this name.
    #[non_exhaustive]
    UnknownBackend {
        /// The name that was asked for.
        name: String,
    },
    /// No [`LineTarget`] has this name.
    #[non_exhaustive]
    UnknownLineTarget {
        /// The name that was asked for.
        name: String,
    },
    /// An environment variable that switches something on or off is neither `1` nor `0`.
    #[non_exhaustive]
    InvalidSwitch {
        /// The variable.
        variable: &'static str,
        /// What it holds.
        value: String,
    },
    /// The back end does not work on this operating system or processor.
    #[non_exhaustive]
    Unsupported {
        /// The back end that was asked for.
        backend: Backend,
    },
    /// The back end was left out of this build, or lacks something that it needs here.
    #[non_exhaustive]
    Unavailable {
        /// The back end that was asked for.
        backend: Backend,
        /// What is missing.
        reason: String,
    },
    /// The agent was built without [`Builder::standby`](crate::Builder::standby), so it cannot
    /// start a back end later.
    #[non_exhaustive]
    NotOnStandby {
        /// The back end that was asked for.
        backend: Backend,
    },
    /// The memory given to [`Agent::publish`](crate::Agent::publish) is not whole pages.
    #[non_exhaustive]
    UnalignedMemory {
        /// Where it starts.
        address: u64,
        /// How long it is.
        size_bytes: u64,
    },
    /// A file could not be created or written.
    #[non_exhaustive]
    Io {
        /// The file, or its directory.
        path: PathBuf,
        /// Why not. The error's message includes it.
        cause: Arc<io::Error>,
    },
    /// The description of the code contradicts itself, or its load.
    #[non_exhaustive]
    InvalidCode {
        /// Which entry is wrong, and how.
        reason: String,
    },
    /// The code has been freed, by a call or by other code that was put over it, or was loaded by
    /// another agent.
    #[non_exhaustive]
    UnknownCode {
        /// The id that was passed.
        id: CodeId,
    },
    /// There is no memory for the call.
    OutOfMemory,
    /// The memory given to [`Agent::publish_dll`](crate::Agent::publish_dll) is gone, or cannot be
    /// executed. Something else took its addresses between two DLLs, or the system ran out of memory.
    #[non_exhaustive]
    MemoryLost {
        /// Where it started.
        address: u64,
        /// Why it could not be had again. The error's message includes it.
        cause: Arc<io::Error>,
    },
}

// Building a message takes memory too.
impl Error {
    pub(crate) fn io(path: impl Into<PathBuf>, cause: io::Error) -> Self {
        Self::if_free(|| Self::Io { path: path.into(), cause: Arc::new(cause) })
    }

    pub(crate) fn unavailable(backend: Backend, reason: impl fmt::Display) -> Self {
        Self::if_free(|| Self::Unavailable { backend, reason: reason.to_string() })
    }

    #[cold]
    pub(crate) fn invalid_code(reason: impl fmt::Display) -> Self {
        Self::if_free(|| Self::InvalidCode { reason: reason.to_string() })
    }

    #[cfg(feature = "elf")]
    pub(crate) fn invalid_input(what: &str, cause: impl fmt::Display) -> Self {
        Self::invalid_code(format_args!("{what}: {cause}"))
    }

    fn if_free(build: impl FnOnce() -> Self) -> Self {
        memory::ensure_free(0).map_or(Self::OutOfMemory, |()| build())
    }
}

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownBackend { name } => {
                let choices: Vec<_> = Backend::ALL.iter().map(|backend| backend.name()).collect();
                write!(f, "unknown back end {name:?}; the choices are {}", choices.join(", "))
            }
            Self::UnknownLineTarget { name } => {
                let choices: Vec<_> = LineTarget::ALL.iter().map(|target| target.name()).collect();
                write!(f, "unknown line target {name:?}; the choices are {}", choices.join(", "))
            }
            Self::InvalidSwitch { variable, value } => {
                write!(f, "{variable} is {value:?}; set it to 1 or 0")
            }
            Self::Unsupported { backend } => {
                write!(f, "the {backend} back end needs {}", backend.systems())
            }
            Self::Unavailable { backend, reason } => {
                write!(f, "the {backend} back end cannot run: {reason}")
            }
            Self::NotOnStandby { backend } => {
                write!(f, "the {backend} back end cannot start late: the agent is not on standby")
            }
            Self::UnalignedMemory { address, size_bytes } => {
                write!(
                    f,
                    "cannot publish {size_bytes} bytes at {address:#x}: they are not whole pages"
                )
            }
            Self::Io { path, cause } => write!(f, "cannot write {path:?}: {cause}"),
            Self::InvalidCode { reason } => write!(f, "invalid code: {reason}"),
            Self::UnknownCode { id } => {
                write!(f, "code {} has been freed, or was loaded by another agent", id.0)
            }
            Self::MemoryLost { address, cause } => {
                write!(f, "the code memory at {address:#x} has been lost: {cause}")
            }
            Self::OutOfMemory => f.write_str("the agent has run out of memory"),
        }
    }
}

impl std::error::Error for Error {}

/// What an agent has failed to write in this process.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// Events that did not reach a back end when they were announced, counted once for each. They
    /// stay counted when a file is brought up to date. Agents that share a file each count all of its.
    pub dropped_events: u64,
    /// Ranges whose unwind rules perf cannot use, since other code lay too close behind them. See
    /// [`Agent::unwind_gap_bytes`](crate::Agent::unwind_gap_bytes).
    pub unmapped_unwind_tables: u64,
    /// The latest failure to write, or else a mistake in the environment that was passed over.
    pub last_failure: Option<Error>,
}

impl Stats {
    pub(crate) fn note(&mut self, dropped_events: u64, failure: Error) {
        self.dropped_events += dropped_events;
        self.last_failure = Some(failure);
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.dropped_events += other.dropped_events;
        self.unmapped_unwind_tables += other.unmapped_unwind_tables;
        self.add_failure(other.last_failure.as_ref());
    }

    pub(crate) fn add_failure(&mut self, failure: Option<&Error>) {
        if let Some(failure) = failure {
            self.last_failure = Some(Error::if_free(|| failure.clone()));
        }
    }
}
