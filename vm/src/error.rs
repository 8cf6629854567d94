//! What can go wrong: in a toy program, and in the VM around it.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::syntax::SourceError;

/// A mistake in a toy program, found while compiling or running it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{file}:{line}:{column}: {message}")]
pub struct ProgramError {
    /// The file name that the program was compiled under.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// In characters, counted from 1.
    pub column: u32,
    /// The cause.
    pub message: String,
}

impl ProgramError {
    pub(crate) fn new(file: &str, SourceError { position, message }: SourceError) -> Self {
        Self { file: file.to_owned(), line: position.line, column: position.column, message }
    }
}

/// A failure that is not the toy program's fault.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system refused something that the VM needs.
    #[error("cannot {action}: {cause}")]
    System {
        /// What the VM was trying to do.
        action: &'static str,
        /// The system's answer.
        cause: io::Error,
    },
    /// The program's output could not be written, so the program was stopped.
    #[error("cannot write the program's output: {0}")]
    Output(io::Error),
    /// A ledger could not be written or read.
    #[error("ledger {}: {cause}", path.display())]
    Ledger {
        /// The ledger's file.
        path: PathBuf,
        /// What is wrong with it.
        cause: io::Error,
    },
    /// The agent could not start a back end, or refused an event.
    #[error(transparent)]
    Agent(#[from] jitproof_agent::Error),
    /// The `image` back end was asked for with memory that it cannot map its files over.
    #[error("the image back end needs the memory layout `private`, not `{0}`")]
    ImageNeedsPrivateMemory(crate::MemoryLayout),
    /// The options need a [`Feature`](crate::Feature) that this platform lacks, for this reason.
    #[error("{0}")]
    Unsupported(&'static str),
    /// The code cache is larger than this processor's branches can span.
    #[error("on this processor the code cache's limit is {limit_mib}m, as far as a branch reaches")]
    CacheOutOfReach {
        /// The largest size that works.
        limit_mib: u32,
    },
    /// A tier that generates code was asked for on a platform that has none.
    #[error("this platform has no JIT; use the interpreter tier")]
    NoJit,
}

impl Error {
    pub(crate) fn system(action: &'static str) -> impl Fn(io::Error) -> Self {
        move |cause| Self::System { action, cause }
    }

    pub(crate) fn memory(action: &'static str) -> impl Fn(region::Error) -> Self {
        move |cause| Self::System { action, cause: io::Error::other(cause) }
    }
}
