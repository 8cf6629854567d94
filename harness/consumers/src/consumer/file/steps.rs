//! Runs the commands of a consumer file.

use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use super::description::{ADDRESSES, CommandLine, Description, VM, VM_LINE};
use crate::recorder::PERF_DATA;
use crate::sys::WITNESS;
use crate::text::{excerpt, quoted};
use crate::{Failure, Host, Lack, Launch, Obstacle, Recorded, WAITING, Workdir, process};

pub(super) struct Steps<'a> {
    pub(super) file: &'a Description,
    pub(super) path: Option<&'a Path>,
    pub(super) home: &'a Path,
    pub(super) host: &'a Host,
}

/// What the placeholders of one step stand for. Recording is step 0.
#[derive(Clone, Copy, Default)]
struct Step<'a> {
    number: usize,
    launch: Option<&'a Launch>,
    recorded: Option<&'a Recorded>,
}

impl Steps<'_> {
    pub(super) fn find_all(&self) -> Result<(), Obstacle> {
        let mut lines = self.file.record.iter().chain(&self.file.commands);
        lines.try_for_each(|line| self.find(&line.program).map(drop))
    }

    /// Runs a command that needs no recording. The inner error is its own complaint.
    pub(super) fn ask(
        &self,
        what: &str,
        line: &CommandLine,
    ) -> Result<Result<String, String>, Obstacle> {
        let command = self.command(line, Step::default())?;
        self.host.tools.ask(&format!("{} {what}", self.file.name), |_| Ok(command))
    }

    pub(super) fn record(&self, dir: &Workdir, launch: &Launch) -> Result<(), Failure> {
        let Some(line) = &self.file.record else { return Ok(()) };
        let mut command = self.command(line, Step { launch: Some(launch), ..Step::default() })?;
        if !launch.is_kept_alive {
            return dir.run(&self.label(0), &mut command).map(drop);
        }
        let mut tool = dir.start(&self.label(0), &mut command)?;
        tool.wait_until(|| dir.path.join(WAITING).exists().then_some(()))?;
        tool.interrupt();
        Ok(tool.wait()?.output().map(drop)?)
    }

    /// Runs the commands that follow the recording, and gives the output.
    pub(super) fn convert(&self, dir: &Workdir, recorded: &Recorded) -> Result<Vec<u8>, Failure> {
        let step = |number| Step { number, launch: None, recorded: Some(recorded) };
        for (line, number) in self.file.commands.iter().zip(1..) {
            dir.run(&self.label(number), &mut self.command(line, step(number))?)?;
        }
        let name = self.file.output_file.as_deref().unwrap_or("{previous}");
        Ok(dir.read_output(self.fill(name, step(self.file.commands.len() + 1)))?)
    }

    /// A bare name is looked for on `PATH`, and any other is relative to the file.
    fn find(&self, program: &str) -> Result<PathBuf, Obstacle> {
        let is_bare = !program.contains(path::is_separator);
        let found = match is_bare {
            true => self.host.tools.locate(program),
            false => which::which(self.home.join(program)).ok(),
        };
        found.ok_or_else(|| {
            let mut problem = format!("`{}` is not installed, or cannot be run", excerpt(program));
            let place = if is_bare { "put it on PATH" } else { "make it executable" };
            problem.extend(self.path.map(|path| {
                format!("; {place}, or give its path from the folder of {}", path.display())
            }));
            Obstacle::Lack(Lack { problem, fix: self.file.install.clone() })
        })
    }

    fn label(&self, number: usize) -> String {
        format!("{} step {number}", self.file.name)
    }

    fn command(&self, line: &CommandLine, step: Step) -> Result<Command, Obstacle> {
        let mut command = Command::new(self.find(&line.program)?);
        command.envs(self.file.env.iter().map(|(name, value)| (name, self.fill(value, step))));
        for arg in &line.args {
            match &**arg {
                VM => command.args(step.launch.iter().flat_map(|launch| launch.words())),
                ADDRESSES => command.args(addresses(step.recorded).map(|it| format!("{it:#x}"))),
                _ => command.arg(self.fill(arg, step)),
            };
        }
        Ok(command)
    }

    /// Replaces the placeholders in one pass, since a path may hold what looks like another.
    fn fill(&self, text: &str, step: Step) -> String {
        let words = step.launch.iter().flat_map(|launch| launch.words());
        let words: Vec<_> = words.map(|word| quoted(&word.to_string_lossy())).collect();
        let program = step.launch.map(|launch| launch.program.clone());
        let values = [
            ("{recording}", PERF_DATA.to_owned()),
            ("{pid}", step.recorded.and_then(|it| it.pids.first()).unwrap_or(&0).to_string()),
            ("{previous}", process::stdout_name(&self.label(step.number.saturating_sub(1)))),
            ("{here}", self.home.display().to_string()),
            ("{witness}", WITNESS.0.into()),
            (VM_LINE, words.join(" ")),
            (
                "{vm-program}",
                program
                    .or_else(|| step.recorded.map(|it| it.program.clone()))
                    .unwrap_or_default()
                    .display()
                    .to_string(),
            ),
        ];
        let filled = text.split_inclusive('}').map(|piece| {
            let replaced =
                |(key, value): &(&str, String)| Some(piece.strip_suffix(*key)?.to_owned() + value);
            values.iter().find_map(replaced).unwrap_or_else(|| piece.into())
        });
        filled.collect()
    }
}

/// Each once. A caller's is inside its call.
fn addresses(recorded: Option<&Recorded>) -> impl Iterator<Item = u64> {
    let samples = recorded.iter().flat_map(|it| &it.samples);
    BTreeSet::from_iter(samples.flat_map(super::samples::addresses)).into_iter()
}
