//! Tools that run the VM themselves, and report only a total for each function.
//!
//! These adapters follow the tools' manuals and published outputs. They have never been run against
//! the tools themselves.

mod table;
mod uprof;
mod vtune;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, io};

use jitproof_agent::Backend;

use super::{Consumer, ConsumerInfo, Needs, Profile};
use crate::Method;
use crate::error::Failure;
use crate::host::{Host, Lack, Obstacle, run_tool, version_in};
use crate::question::Question;
use crate::record::{Recorded, Recorder};
use crate::score::shares::Total;

pub(super) const VTUNE: Adapter = Adapter(&vtune::Vtune);
pub(super) const UPROF: Adapter = Adapter(&uprof::Uprof);

const ONLY_TOTALS: &str = "its report by function holds no lines, inlining or stacks";

/// The facts about a tool.
struct About {
    info: ConsumerInfo<'static>,
    program: &'static str,
    /// What its `--version` says before the number.
    before_version: &'static str,
    /// What to install, as a clause.
    install: &'static str,
    backend: Backend,
}

/// A tool that has an adapter here.
trait Installed: TotalsTool {
    fn about(&self) -> &'static About;

    /// Where its installers put the program, best first.
    fn usual_paths(&self) -> Vec<PathBuf>;
}

pub(crate) trait TotalsTool: Sync {
    /// Its name in messages, and where it is.
    fn program(&self, host: &Host) -> Result<(&str, PathBuf), Obstacle>;

    /// The CPU time that one of its samples stands for.
    fn interval(&self) -> Duration;

    /// Runs `vm`, a program and its arguments, and gives the folder of the result.
    fn collect(&self, run: &Run, vm: &[OsString]) -> Result<PathBuf, Failure>;

    /// Has the report written, and gives its path.
    fn report(&self, run: &Run, result: &Path) -> Result<PathBuf, Failure>;

    fn totals(&self, report: &[u8]) -> Result<Vec<Total>, String>;
}

pub(super) struct Adapter(&'static dyn Installed);

impl Consumer for Adapter {
    fn info(&self) -> ConsumerInfo<'_> {
        self.0.about().info
    }

    fn method(&self) -> Method {
        Method::Shares
    }

    fn tool(&self) -> Option<&'static str> {
        Some(self.0.about().program)
    }

    fn works_alone(&self) -> bool {
        true
    }

    fn totals_tool(&self) -> Option<&dyn TotalsTool> {
        Some(self.0)
    }

    fn needs(&self, question: Question) -> Result<Needs, &'static str> {
        let About { backend, .. } = *self.0.about();
        let needs = Needs { recorder: Recorder::Own, backends: vec![backend] };
        (question == Question::Function).then_some(needs).ok_or(ONLY_TOTALS)
    }

    fn version(&self, host: &Host) -> Result<String, Obstacle> {
        let (path, About { program, before_version, .. }) = (locate(self.0, host)?, self.0.about());
        let version = host.ask_version(program, &path)?.and_then(|answer| {
            version_in(&answer, |answer| {
                answer.split_once(before_version)?.1.split_whitespace().next()
            })
        });
        version.map_err(|why| Obstacle::Broken(format!("{} does not work: {why}", path.display())))
    }

    fn open<'a>(&self, _: &Host, _: &'a Recorded) -> Result<Box<dyn Profile + 'a>, Failure> {
        Err("it has no answers for single samples".to_owned().into())
    }
}

fn locate(tool: &dyn Installed, host: &Host) -> Result<PathBuf, Obstacle> {
    let About { program, install, .. } = tool.about();
    let usual = || tool.usual_paths().into_iter().find_map(|path| which::which(path).ok());
    host.locate(program).or_else(usual).ok_or_else(|| {
        let problem = format!(
            "{program} is not on PATH or in its usual folder; install {install}, or name it with \
             --tool {program}=PATH"
        );
        Obstacle::Lack(Lack { problem, fix: None })
    })
}

/// Where installers put things: for all users, and for one.
fn install_roots() -> impl Iterator<Item = PathBuf> {
    [PathBuf::from("/opt")]
        .into_iter()
        .chain(env::var_os("HOME").map(PathBuf::from))
        .filter(|root| root.is_absolute())
}

/// A tool at work on one recording.
pub(crate) struct Run<'a> {
    program: &'a str,
    host: &'a Host,
    path: PathBuf,
    pub(super) dir: &'a Path,
    pub(super) time_limit: Duration,
}

impl<'a> Run<'a> {
    /// These runs are long, so each step gets `extra_time` beyond the usual limit.
    pub(crate) fn new(
        tool: &'a dyn TotalsTool,
        host: &'a Host,
        dir: &'a Path,
        extra_time: Duration,
    ) -> Result<Self, Failure> {
        let time_limit = host.time_limit + extra_time;
        let (program, path) = tool.program(host)?;
        Ok(Self { program, host, path, dir, time_limit })
    }

    /// Gives what the tool printed. `fixed` is split at spaces, and goes before `args`.
    fn step(&self, step: &str, fixed: &str, args: &[&OsStr]) -> Result<Vec<u8>, Failure> {
        let mut command = Command::new(&self.path);
        command.args(fixed.split(' ')).args(args);
        let label = format!("{} {step}", self.program);
        Ok(run_tool(&label, &mut command, self.dir, self.time_limit)?.output()?)
    }

    /// The error for output that makes no sense. The output is kept, even if nothing else is.
    pub(crate) fn not_understood(&self, what: &str, why: &str, output: &[u8]) -> Failure {
        let kept = match self.keep(what, output) {
            Ok(path) => format!("It is kept in {}", path.display()),
            Err(error) => format!("It could not be kept: {error}"),
        };
        format!("{}'s {what} is not understood: {why}. {kept}", self.program).into()
    }

    fn keep(&self, what: &str, output: &[u8]) -> io::Result<PathBuf> {
        let dir = self.host.workspace.kept_at().map_or_else(env::temp_dir, |_| self.dir.to_owned());
        let prefix = format!("jitproof-{}-{what}-", self.program);
        let mut file = tempfile::Builder::new().prefix(&prefix).suffix(".txt").tempfile_in(dir)?;
        file.write_all(output)?;
        Ok(file.keep()?.1)
    }
}

pub(crate) fn read_report(path: &Path) -> Result<Vec<u8>, String> {
    let name = path.file_name().unwrap_or_default().display();
    fs::read(path)
        .map_err(|error| format!("the tool ended well, but its {name} cannot be read: {error}"))
}
