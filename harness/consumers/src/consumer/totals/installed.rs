//! Finding and running a tool that has an installer of its own.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use jitproof_agent::Backend;

use crate::consumer::interface::Needs;
use crate::host::version_in;
use crate::{Failure, Host, Obstacle, Question, Recorder, Workdir};

pub(super) struct Installed {
    pub(super) program: &'static str,
    /// What its `--version` says before the number.
    pub(super) before_version: &'static str,
    /// What to install, as a clause.
    pub(super) install: &'static str,
    /// Where its installers put the program under a folder such as `/opt`, best first.
    pub(super) usual_paths: fn(PathBuf) -> Vec<PathBuf>,
}

impl Installed {
    fn locate(&self, host: &Host) -> Result<PathBuf, Obstacle> {
        let Self { program, install, .. } = self;
        let roots = ["/opt".into()].into_iter().chain(env::var_os("HOME")).map(PathBuf::from);
        let usual_paths = roots.filter(|root| root.is_absolute()).flat_map(self.usual_paths);
        host.tools.locate_or(program, usual_paths).ok_or_else(|| {
            Obstacle::lack(format!(
                "{program} is not on PATH or in its usual folder; install {install}, or name it \
                 with --tool {program}=PATH"
            ))
        })
    }

    pub(super) fn version(&self, host: &Host) -> Result<String, Obstacle> {
        let path = self.locate(host)?;
        let version = host.tools.ask_version(self.program, &path)?.and_then(|answer| {
            version_in(&answer, |it| {
                it.split_once(self.before_version)?.1.split_whitespace().next()
            })
        });
        version.map_err(|why| Obstacle::Broken(format!("{} does not work: {why}", path.display())))
    }

    /// Gives what the tool printed. `fixed` is split at spaces, and goes before `args`.
    pub(super) fn run(
        &self,
        dir: &Workdir,
        step: &str,
        fixed: &str,
        args: impl IntoIterator<Item = OsString>,
    ) -> Result<Vec<u8>, Failure> {
        let mut command = Command::new(self.locate(dir.host)?);
        command.args(fixed.split_whitespace()).args(args);
        dir.run(&format!("{} {step}", self.program), &mut command).map_err(Failure::of_consumer)
    }
}

pub(super) fn needs(
    tool: &dyn Recorder,
    backend: Backend,
    question: Question,
) -> Result<Needs<'_>, &'static str> {
    match question {
        Question::Function => Ok(Needs::new(tool, &[backend])),
        _ => Err("its report by function holds no lines, inlining or stacks"),
    }
}
