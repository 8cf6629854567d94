//! Finding other people's programs, and running them apart from the user's settings and caches.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use super::Obstacle;
use crate::Error;
use crate::error::Failure;
use crate::process::Process;
use crate::text::excerpt;
use crate::workspace::Workspace;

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

/// Tools run in folders of their own, so the path is absolute.
pub(crate) fn find_program(name_or_path: &str) -> Option<PathBuf> {
    std::path::absolute(which::which(name_or_path).ok()?).ok()
}

/// The programs of one check.
#[derive(Clone)]
pub(crate) struct Tools {
    pub(super) workspace: Arc<Workspace>,
    pub(crate) time_limit: Duration,
    /// Those that the user chose over the ones on `PATH`.
    pub(super) chosen: Vec<Tool>,
}

impl Tools {
    /// The program that the user named for `tool`, or else the one of that name on `PATH`.
    pub(crate) fn locate(&self, tool: &str) -> Option<PathBuf> {
        let chosen = self.chosen.iter().find(|it| it.name == tool);
        chosen.map(|it| it.path.clone()).or_else(|| find_program(tool))
    }

    /// The same, or else the first of `usual_paths` that can be run.
    pub(crate) fn locate_or(
        &self,
        tool: &str,
        usual_paths: impl IntoIterator<Item = PathBuf>,
    ) -> Option<PathBuf> {
        self.locate(tool).or_else(|| usual_paths.into_iter().find_map(|it| which::which(it).ok()))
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
            let mut tool = tool(dir.path())?;
            let tool = isolate(&mut tool, dir.path());
            let output = Process::start(label, tool, dir.path(), limit)?.wait()?.output();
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

/// Makes `home` the tool's home, so that it sees none of the user's settings.
pub(crate) fn isolate<'a>(tool: &'a mut Command, home: &Path) -> &'a mut Command {
    tool.stdin(Stdio::null()).env("HOME", home).env("DEBUGINFOD_URLS", "").env("LC_ALL", "C");
    for variable in ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"] {
        tool.env_remove(variable);
    }
    tool
}
