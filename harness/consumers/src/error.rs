//! What stops a check. Trouble with one cell does not: that is the verdict `error`.

use std::fmt::Display;
use std::io;
use std::path::Path;

use jitproof_profile::SamplerError;

/// Why a check gave no report.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user's program has a mistake.
    #[error(transparent)]
    Program(Box<dyn std::error::Error + Send + Sync>),
    /// A name, pattern or setting is not one that can be used. The text says which.
    #[error("{0}")]
    Usage(String),
    /// A scenario, a consumer file, a file of expectations or a report to merge is malformed.
    #[error("{file}: {message}")]
    Data {
        /// The file.
        file: String,
        /// What is wrong with it.
        message: String,
    },
    /// The event cannot be sampled here.
    #[error(transparent)]
    Sampler(#[from] SamplerError),
    /// The operating system refused something.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was being done.
        action: String,
        /// The system's answer.
        cause: io::Error,
    },
    /// A signal asked the process to end. It does so once every check has cleaned up.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// For `map_err`: "cannot `verb` `path`: cause".
    pub fn at(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self + use<> {
        let action = format!("{verb} {}", path.display());
        move |cause| Self::Io { action, cause }
    }

    /// What is wrong with the file at `path`.
    pub fn in_file(path: &Path, message: impl Into<String>) -> Self {
        Self::Data { file: path.display().to_string(), message: message.into() }
    }

    /// `name` is none of `choices`.
    pub fn unknown(what: &str, name: &str, choices: &[impl Display]) -> Self {
        let choices: Vec<_> = choices.iter().map(ToString::to_string).collect();
        Self::Usage(format!("unknown {what} {name:?}; choose from {}", choices.join(", ")))
    }
}

/// Why one step of a check did not give its result.
#[derive(Debug)]
pub enum Failure {
    /// The cells that need the step are `error`, for this reason. The check goes on.
    Cell(String),
    /// The same, in a recording that the consumer made. Its expectations may cover that.
    Consumer(String),
    /// The whole check ends.
    Check(Error),
}

impl Failure {
    pub(crate) fn of_consumer(self) -> Self {
        match self {
            Self::Cell(reason) => Self::Consumer(reason),
            other => other,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Check(error)
    }
}

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self::Cell(reason)
    }
}
