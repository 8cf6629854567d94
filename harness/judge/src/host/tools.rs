//! Finding other people's programs, and running them apart from the user's settings and caches.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::str::FromStr;
use std::sync::OnceLock;
use std::time::Duration;

use super::{Host, Obstacle};
use crate::error::Failure;
use crate::process::{Exit, Process};
use crate::text::excerpt;
use crate::{Error, consumer};

/// A tool answers a question about itself at once, or never.
const MAX_PROBE_LIMIT: Duration = Duration::from_secs(20);

/// A program to use in place of the one on `PATH`. It is written `NAME=PATH`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tool {
    /// Which tool it is, such as `perf`.
    pub name: String,
    /// The program.
    pub path: PathBuf,
}

impl FromStr for Tool {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut known: Vec<_> = consumer::ALL.iter().filter_map(|known| known.tool()).collect();
        known.sort_unstable();
        known.dedup();
        let Some((name, path)) = text.split_once('=').filter(|(name, _)| known.contains(name))
        else {
            let known = known.join(", ");
            return Err(Error::Usage(format!("write NAME=PATH, where NAME is one of {known}")));
        };
        let missing = || {
            Error::Usage(format!(
                "{path:?} is not a program that can be run; give an executable's path"
            ))
        };
        Ok(Self { name: name.into(), path: find_program(path).ok_or_else(missing)? })
    }
}

/// Tools run in folders of their own, so the path is absolute.
pub(crate) fn find_program(name_or_path: &str) -> Option<PathBuf> {
    std::path::absolute(which::which(name_or_path).ok()?).ok()
}

impl Host {
    /// The same machine and folder, with `tools` in place of the usual ones. Of two with one name,
    /// the first counts.
    pub(crate) fn with<'a>(&self, tools: impl DoubleEndedIterator<Item = &'a Tool>) -> Self {
        Self {
            workspace: self.workspace.clone(),
            refusal: self.refusal.clone(),
            tools: tools.rev().map(|tool| (tool.name.clone(), tool.path.clone())).collect(),
            perf: OnceLock::new(),
            ..*self
        }
    }

    /// The program that the user named for `tool`, or else the one of that name on `PATH`.
    pub(crate) fn locate(&self, tool: &str) -> Option<PathBuf> {
        self.tools.get(tool).cloned().or_else(|| find_program(tool))
    }

    /// Runs a tool in `dir`, which is also its home. `label` names it in messages.
    pub(crate) fn run(&self, label: &str, tool: &mut Command, dir: &Path) -> Result<Exit, Failure> {
        run(label, tool, dir, self.time_limit)
    }

    /// Like [`Self::run`], and leaves it running.
    pub(crate) fn start(
        &self,
        label: &str,
        tool: &mut Command,
        dir: &Path,
    ) -> Result<Process, Failure> {
        Process::start(label, isolate(tool, dir), dir, self.time_limit)
    }

    /// [`Self::ask`], with `--version`.
    pub(crate) fn ask_version(
        &self,
        name: &str,
        path: &Path,
    ) -> Result<Result<String, String>, Obstacle> {
        self.ask(&format!("{name} --version"), |_| {
            let mut command = Command::new(path);
            command.arg("--version");
            Ok(command)
        })
    }

    /// Asks a tool about itself. The inner error is its own complaint.
    pub(crate) fn ask(
        &self,
        label: &str,
        tool: impl FnOnce(&Path) -> Result<Command, Error>,
    ) -> Result<Result<String, String>, Obstacle> {
        let answer = || -> Result<_, Failure> {
            let dir = self.workspace.scratch()?;
            let limit = self.time_limit.min(MAX_PROBE_LIMIT);
            let output = run(label, &mut tool(dir.path())?, dir.path(), limit)?.output();
            Ok(output.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
        };
        answer().map_err(|failure| match failure {
            Failure::Cell(reason) | Failure::Consumer(reason) => Obstacle::Broken(reason),
            Failure::Check(error) => Obstacle::Broken(error.to_string()),
        })
    }
}

/// The version that `find` sees in a tool's answer.
pub(crate) fn version_in<'a>(
    answer: &'a str,
    find: impl FnOnce(&'a str) -> Option<&'a str>,
) -> Result<String, String> {
    let unclear = || format!("asked for its version, it said `{}`", excerpt(answer.trim()));
    find(answer).map(excerpt).ok_or_else(unclear)
}

pub(crate) fn run(
    label: &str,
    tool: &mut Command,
    dir: &Path,
    limit: Duration,
) -> Result<Exit, Failure> {
    Process::start(label, isolate(tool, dir), dir, limit)?.wait()
}

fn isolate<'a>(tool: &'a mut Command, home: &Path) -> &'a mut Command {
    tool.stdin(Stdio::null()).env("HOME", home).env("DEBUGINFOD_URLS", "").env("LC_ALL", "C");
    for variable in ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"] {
        tool.env_remove(variable);
    }
    tool
}
