//! The formats that an agent can write, and where their files go.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::Error;

/// One way of telling profilers about code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// `/tmp/perf-<pid>.map`. It has no times, so it cannot be right once an address is reused.
    PerfMap,
    /// `jit-<pid>.dump`, for `perf inject --jit` and samply: names, code, lines and unwind data.
    Jitdump,
    /// `jitproof-<pid>.journal`: every event, with nothing left out.
    Journal,
}

impl Backend {
    /// Every back end.
    pub const ALL: &'static [Self] = &[Self::PerfMap, Self::Jitdump, Self::Journal];

    /// The name that `JITPROOF_EMIT` and [`FromStr`] take.
    pub const fn name(self) -> &'static str {
        match self {
            Self::PerfMap => "perf-map",
            Self::Jitdump => "jitdump",
            Self::Journal => "journal",
        }
    }

    /// The file that process `pid` writes when its agent is given `dir`, or `None` for a back end
    /// without one.
    ///
    /// ```
    /// use jitproof_agent::Backend;
    /// use std::path::Path;
    ///
    /// let dir = Path::new("out");
    /// assert_eq!(Backend::Jitdump.path(dir, 7), Some(dir.join("jit-7.dump")));
    /// // perf looks for a map in one place only.
    /// assert_eq!(Backend::PerfMap.path(dir, 7), Some("/tmp/perf-7.map".into()));
    /// ```
    pub fn path(self, dir: &Path, pid: u32) -> Option<PathBuf> {
        Some(self.file_path(dir, pid))
    }

    pub(crate) fn file_path(self, dir: &Path, pid: u32) -> PathBuf {
        match self {
            Self::PerfMap => format!("/tmp/perf-{pid}.map").into(),
            Self::Jitdump => dir.join(format!("jit-{pid}.dump")),
            Self::Journal => dir.join(format!("jitproof-{pid}.journal")),
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|backend| backend.name() == name);
        found.copied().ok_or_else(|| Error::UnknownBackend { name: name.to_owned() })
    }
}
