//! Anyone's profiler, as a file describes it.

mod description;
mod totals;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use jitproof_profile::Sample;

use super::script::{self, Printed};
use super::totals::{Run, TotalsTool};
use super::{Consumer, ConsumerInfo, Needs, OwnSampler, Profile};
use crate::error::Failure;
use crate::host::{Host, Lack, Obstacle, find_program, run_tool, version_in};
use crate::question::Question;
use crate::record::{PERF_DATA, Recorded, Recorder, first_pid};
use crate::score::Claims;
use crate::score::shares::Total;
use crate::text::excerpt;
use crate::{Error, Kind, Method, process, versioned};
use description::{CommandLine, Description, Output, VM};

const MAX_FILE_MIB: u64 = 1;

/// A profiler, described in TOML. `docs/consumer-files.md` gives the format.
#[derive(Clone, Debug)]
pub struct ConsumerFile {
    /// As the user gave it.
    pub(crate) path: PathBuf,
    /// Absolute.
    home: PathBuf,
    about: Description,
}

impl ConsumerFile {
    /// Reads and checks the file. It runs nothing.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let about = Description::parse(&versioned::read_text(path, MAX_FILE_MIB)?)
            .map_err(|message| Error::in_file(path, message))?;
        let mut home = path::absolute(path).map_err(Error::at("find", path))?;
        home.pop();
        Ok(Self { path: path.to_owned(), home, about })
    }

    /// A bare name is looked for on `PATH`, and any other is relative to the file.
    fn find(&self, program: &str) -> Result<PathBuf, Obstacle> {
        let is_bare = !program.contains(path::is_separator);
        let found = if is_bare {
            find_program(program)
        } else {
            which::which(self.home.join(program)).ok()
        };
        let problem = || {
            let place = if is_bare { "put it on PATH" } else { "make it executable" };
            format!(
                "`{}` is not installed, or cannot be run; {place}, or give its path from the \
                 folder of {}",
                excerpt(program),
                self.path.display()
            )
        };
        found.ok_or_else(|| Obstacle::Lack(Lack { problem: problem(), fix: None }))
    }

    /// Recording is step 0.
    fn label(&self, number: usize) -> String {
        format!("{} step {number}", self.about.name)
    }

    /// Replaces the placeholders in an argument of step `number`.
    fn fill(&self, text: &str, number: usize, dir: &Path) -> String {
        // The folder can hold thousands of files, so it is listed only if need be.
        let pid = text.contains("{pid}").then(|| first_pid(dir)).flatten();
        let values = [
            ("{recording}", PERF_DATA.to_owned()),
            ("{pid}", pid.unwrap_or(0).to_string()),
            ("{previous}", process::stdout_name(&self.label(number.saturating_sub(1)))),
            // Last, since a path may hold anything.
            ("{here}", self.home.display().to_string()),
        ];
        values.iter().fold(text.to_owned(), |text, (key, value)| text.replace(key, value))
    }

    fn command(
        &self,
        line: &CommandLine,
        number: usize,
        vm: &[OsString],
        dir: &Path,
    ) -> Result<Command, Obstacle> {
        let mut command = Command::new(self.find(&line.program)?);
        for arg in &line.args {
            if arg == VM {
                command.args(vm)
            } else {
                command.arg(self.fill(arg, number, dir))
            };
        }
        Ok(command)
    }

    fn record(&self, vm: &[OsString], dir: &Path, limit: Duration) -> Result<(), Failure> {
        if let Some(line) = &self.about.record {
            run_tool(&self.label(0), &mut self.command(line, 0, vm, dir)?, dir, limit)?.output()?;
        }
        Ok(())
    }

    /// Runs the commands that follow the recording.
    fn convert(&self, dir: &Path, limit: Duration) -> Result<(), Failure> {
        for (line, number) in self.about.commands.iter().zip(1..) {
            let mut command = self.command(line, number, &[], dir)?;
            run_tool(&self.label(number), &mut command, dir, limit)?.output()?;
        }
        Ok(())
    }

    fn output_path(&self, dir: &Path) -> PathBuf {
        let name = self.about.output_file.as_deref().unwrap_or("{previous}");
        dir.join(self.fill(name, self.about.commands.len() + 1, dir))
    }

    fn read_samples(&self, host: &Host, dir: &Path) -> Result<Vec<Printed>, Failure> {
        let output = super::totals::read_report(&self.output_path(dir))?;
        let samples = script::samples(&as_on_unix(&output)).and_then(|samples| {
            let mut seen = HashSet::new();
            if let Some(Printed { key: (tid, ns), .. }) =
                samples.iter().find(|it| !seen.insert(it.key))
            {
                Err(format!("it has the sample of thread {tid} at {ns} ns twice"))
            } else if self.about.record.is_some() && samples.iter().any(|it| it.pid.is_none()) {
                Err("with `record`, each sample must start with PID/TID".into())
            } else {
                Ok(samples)
            }
        });
        let run = Run::new(self, host, dir, Duration::ZERO)?;
        samples.map_err(|why| run.not_understood("output", &why, &output))
    }
}

impl Consumer for ConsumerFile {
    fn info(&self) -> ConsumerInfo<'_> {
        let Description { name, description, .. } = &self.about;
        ConsumerInfo { name, description, kind: Kind::Real }
    }

    fn method(&self) -> Method {
        if self.about.output == Output::Samples { Method::Samples } else { Method::Shares }
    }

    fn works_alone(&self) -> bool {
        true
    }

    fn totals_tool(&self) -> Option<&dyn TotalsTool> {
        (self.method() == Method::Shares).then_some(self)
    }

    fn own_sampler(&self) -> Option<&dyn OwnSampler> {
        self.about.record.is_some().then_some(self)
    }

    fn needs(&self, question: Question) -> Result<Needs, &'static str> {
        let recorder = match question {
            _ if !self.about.levels.contains(&question) => {
                return Err("the levels that its file does not list");
            }
            _ if self.about.record.is_some() => Recorder::Own,
            Question::StackDwarf => Recorder::PerfDwarf,
            _ => Recorder::Perf,
        };
        Ok(Needs { recorder, backends: self.about.backends.iter().map(|named| named.0).collect() })
    }

    fn version(&self, host: &Host) -> Result<String, Obstacle> {
        let Description { record, commands, version, .. } = &self.about;
        record.iter().chain(commands).try_for_each(|line| self.find(&line.program).map(drop))?;
        if record.is_none() {
            host.perf()?;
        }
        let Some(line) = version else { return Ok("0".into()) };
        let command = self.command(line, 0, &[], Path::new(""))?;
        let answer = host.ask(&format!("{} version", self.about.name), |_| Ok(command))?;
        let answer = answer.map_err(Obstacle::Broken)?;
        let number = version_in(&answer, |answer| {
            let words = answer.split([' ', '\t', '\n', '\r', '/']);
            let mut words = words.map(|word| word.trim_start_matches('v'));
            words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()))
        });
        number.map_err(Obstacle::Broken)
    }

    fn open<'a>(
        &self,
        host: &Host,
        recorded: &'a Recorded,
    ) -> Result<Box<dyn Profile + 'a>, Failure> {
        if self.about.record.is_none() {
            self.convert(recorded.dir, host.time_limit)?;
        }
        Ok(Box::new(Answers(self.read_samples(host, recorded.dir)?)))
    }
}

impl OwnSampler for ConsumerFile {
    fn run(&self, host: &Host, vm: &[OsString], dir: &Path) -> Result<(), Failure> {
        self.record(vm, dir, host.time_limit)
    }

    fn samples(&self, host: &Host, dir: &Path) -> Result<Vec<Sample>, Failure> {
        self.convert(dir, host.time_limit)?;
        let sample = |Printed { pid, key: (tid, time_ns), address, .. }| {
            Some(Sample::new(pid?, tid, time_ns, address?))
        };
        Ok(self.read_samples(host, dir)?.into_iter().filter_map(sample).collect())
    }
}

impl TotalsTool for ConsumerFile {
    fn program(&self, _: &Host) -> Result<(&str, PathBuf), Obstacle> {
        Ok((&self.about.name, self.path.clone()))
    }

    fn interval(&self) -> Duration {
        Duration::from_micros(self.about.interval_us.unwrap_or(1).into())
    }

    fn collect(&self, run: &Run, vm: &[OsString]) -> Result<PathBuf, Failure> {
        self.record(vm, run.dir, run.time_limit).map(|()| run.dir.to_owned())
    }

    fn report(&self, run: &Run, dir: &Path) -> Result<PathBuf, Failure> {
        self.convert(dir, run.time_limit).map(|()| self.output_path(dir))
    }

    fn totals(&self, report: &[u8]) -> Result<Vec<Total>, String> {
        match self.about.output {
            Output::Pprof => totals::pprof(report, self.interval()),
            _ => totals::folded(report, self.interval()),
        }
    }
}

struct Answers(Vec<Printed>);

impl Profile for Answers {
    fn claims(&self, question: Question) -> Result<Claims, Failure> {
        Ok(self.0.iter().map(|sample| (sample.key, sample.claim(question))).collect())
    }
}

/// In UTF-8, and without the carriage returns that a tool on Windows may write.
fn as_on_unix(output: &[u8]) -> Vec<u8> {
    let text = jitproof_profile::decoded(output);
    let lines = text.split(|&byte| byte == b'\n');
    let lines: Vec<_> = lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect();
    lines.join(&b'\n')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_carriage_return_that_ends_a_line_is_dropped() {
        assert_eq!(as_on_unix(b"\xef\xbb\xbfa\rb\r\n\r\nc"), b"a\rb\n\nc");
    }
}
