//! Choosing what an agent writes.

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;

use crate::{Agent, Backend, Error};

/// Sets up an [`Agent`]. Start from [`Agent::builder`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    pub(crate) backends: BTreeSet<Backend>,
    pub(crate) dir: Option<PathBuf>,
    pub(crate) jitdump_move_records: bool,
}

impl Builder {
    pub(crate) fn from_env() -> Result<Self, Error> {
        let names = env::var_os("JITPROOF_EMIT").unwrap_or_default();
        let names = names.to_string_lossy();
        let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
        Ok(Self {
            backends: names.map(str::parse).collect::<Result<_, _>>()?,
            dir: env::var_os("JITPROOF_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from),
            ..Self::default()
        })
    }

    /// Switches a back end on. All are off to begin with.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.backends.insert(backend);
        self
    }

    /// The directory for the files, which is created if it is missing. The default is
    /// [`std::env::temp_dir`]. The perf map goes to `/tmp` regardless.
    pub fn dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = Some(dir.into());
        self
    }

    /// Writes a move as the jitdump's MOVE record, instead of a tombstone and a new load.
    ///
    /// This is for testing profilers. After a MOVE record, perf keeps the name on the old range
    /// too and loses the unwind data, and perf 7.2 crashes.
    pub fn jitdump_move_records(mut self, enabled: bool) -> Self {
        self.jitdump_move_records = enabled;
        self
    }

    /// Creates the files. With no back end, it touches nothing and cannot fail.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if a file cannot be created, which includes finding a symbolic link, another
    /// user's file or another live agent's file at its path. [`Error::Unsupported`] if a back end
    /// does not work on this system.
    pub fn build(self) -> Result<Agent, Error> {
        Agent::start(&self)
    }
}
