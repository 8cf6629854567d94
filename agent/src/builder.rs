//! Choosing what an agent writes.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::fs::File;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use crate::backend::{Backend, LineTarget};
use crate::error::Error;
use crate::sys;

/// Sets up an [`Agent`](crate::Agent). Start from [`Agent::builder`](crate::Agent::builder).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    pub(crate) backends: BTreeSet<Backend>,
    pub(crate) files: BTreeMap<Backend, Arc<File>>,
    pub(crate) dir: Option<PathBuf>,
    pub(crate) line_target: LineTarget,
    pub(crate) standby: bool,
    pub(crate) deferred: bool,
    pub(crate) module_name: Option<String>,
    pub(crate) jitdump_move_records: bool,
    /// What was wrong with the environment.
    pub(crate) mistake: Option<Error>,
}

impl Builder {
    /// Starts from what the environment asks for. A variable that is unset or empty asks for nothing.
    ///
    /// | Variable | Sets |
    /// |---|---|
    /// | `JITPROOF_EMIT` | each [`backend`](Self::backend) that it names, separated by commas |
    /// | `JITPROOF_DIR` | [`dir`](Self::dir) |
    /// | `JITPROOF_LINES` | [`line_target`](Self::line_target): `source`, `bytecode` or `ir` |
    /// | `JITPROOF_DEFERRED` | [`deferred`](Self::deferred): `1` or `0` |
    ///
    /// A name or value that means nothing is passed over, so that a typing mistake does not stop the
    /// VM. The agent's [`Stats::last_failure`](crate::Stats::last_failure) then says what it was.
    ///
    /// A program that has gained rights by being started, such as a set-uid one, reads no variable.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`].
    pub fn from_env() -> Result<Self, Error> {
        crate::memory::ensure_free(0)?;
        let variable =
            |name| env::var_os(name).filter(|it| !it.is_empty() && !sys::is_privileged());
        let text = |name| variable(name).map(|value| value.to_string_lossy().trim().to_owned());
        let mut builder =
            Self { dir: variable("JITPROOF_DIR").map(PathBuf::from), ..Self::default() };
        match text("JITPROOF_DEFERRED").as_deref() {
            None | Some("" | "0") => {}
            Some("1") => builder.deferred = true,
            Some(value) => {
                builder.mistake = Some(Error::InvalidSwitch {
                    variable: "JITPROOF_DEFERRED",
                    value: value.into(),
                });
            }
        }
        match text("JITPROOF_LINES").map_or(Ok(LineTarget::Source), |name| name.parse()) {
            Ok(target) => builder.line_target = target,
            Err(mistake) => builder.mistake = Some(mistake),
        }
        for backend in parse_backends(&text("JITPROOF_EMIT").unwrap_or_default()) {
            match backend {
                Ok(backend) => _ = builder.backends.insert(backend),
                Err(mistake) => builder.mistake = Some(mistake),
            }
        }
        Ok(builder)
    }

    /// Switches on each back end that `names` lists, separated by commas.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownBackend`].
    pub fn backends(self, names: &str) -> Result<Self, Error> {
        parse_backends(names).try_fold(self, |builder, backend| Ok(builder.backend(backend?)))
    }

    /// Switches a back end on. All are off to begin with.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.backends.insert(backend);
        self
    }

    /// Switches on `perf-map`, `jitdump` or `journal`, in a file that the host has opened to read
    /// and write. It is for a process that may not create files.
    ///
    /// Profilers find a file by its name, which [`Backend::path`] gives. The agent only appends
    /// to it, and never [defers](Self::deferred) it.
    pub fn file(mut self, backend: Backend, file: File) -> Self {
        self.files.insert(backend, Arc::new(file));
        self.backend(backend)
    }

    /// The directory for the files, which is created if it is missing. The default is
    /// [`std::env::temp_dir`]. The perf map has [its own place](Backend::PerfMap).
    pub fn dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = Some(dir.into());
        self
    }

    /// What lines point at in the back ends that have one line table: the source, or a listing.
    ///
    /// Each listing is written to a file of its own in the directory, which profilers then show as
    /// if it were source, with no inlining. Code without that listing keeps its source lines. The
    /// journal always has everything.
    pub fn line_target(mut self, target: LineTarget) -> Self {
        self.line_target = target;
        self
    }

    /// Keeps a copy of the live code even while no back end is on, so that [`enable`](crate::Agent::enable) can
    /// start one later. The agent then counts as enabled, and asks for the unwind gap.
    pub fn standby(mut self, enabled: bool) -> Self {
        self.standby = enabled;
        self
    }

    /// Takes the writes of `perf-map`, `jitdump` and `journal` off the calling thread.
    ///
    /// A call then puts its event into a mapped file of 1 MiB, the *ring*, and a thread appends it
    /// to the real file within 10 ms. Dropping the agent, `exit` and [`flush`](crate::Agent::flush) write the rest.
    /// After any other end of the process, `jitproof recover` does.
    ///
    /// A call that finds the ring full waits for the write, and drops its event only if that fails.
    /// A file for which no ring can be made is written at once, and [`stats`](crate::Agent::stats) says why.
    pub fn deferred(mut self, enabled: bool) -> Self {
        self.deferred = enabled;
        self
    }

    /// The module that VTune shows the code in, such as the VM's name. The default is `jit`.
    pub fn module_name(mut self, name: impl Into<String>) -> Self {
        self.module_name = Some(name.into());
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
}

fn parse_backends(names: &str) -> impl Iterator<Item = Result<Backend, Error>> {
    names.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::parse)
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|backend| backend.name().eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| Error::UnknownBackend { name: name.to_owned() })
    }
}

impl FromStr for LineTarget {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|target| target.name().eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| Error::UnknownLineTarget { name: name.to_owned() })
    }
}
