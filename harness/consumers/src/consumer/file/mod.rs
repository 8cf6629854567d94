//! Anyone's profiler, as a file describes it.

mod description;
mod samples;
mod steps;
mod totals;

use std::path::{self, Path, PathBuf};
use std::time::Duration;

use super::interface::{About, Consumer, Form, Kind, Needs, Reader};
use crate::host::version_in;
use crate::recorder::{BUILTIN, PERF, PERF_DWARF};
use crate::{
    Answer, Error, Failure, Host, Launch, Obstacle, Question, Recorded, Recorder, Workdir,
    versioned,
};
use description::{Description, Output};
use steps::Steps;

const MAX_FILE_MIB: u64 = 1;

/// A profiler, described in TOML. `docs/reference/consumer-files.md` gives the format.
#[derive(Clone, Debug)]
pub struct ConsumerFile {
    /// As the user gave it. `None` if it is shipped.
    path: Option<PathBuf>,
    /// Absolute.
    home: PathBuf,
    description: Description,
}

impl ConsumerFile {
    /// Reads and checks the file. It runs nothing.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let description = Description::parse(&versioned::read_text(path, MAX_FILE_MIB)?)
            .map_err(|message| Error::in_file(path, message))?;
        let mut home = path::absolute(path).map_err(Error::at("find", path))?;
        home.pop();
        Ok(Self { path: Some(path.to_owned()), home, description })
    }

    pub(super) fn shipped(text: &str) -> Self {
        let description = Description::parse(text).expect("a shipped file is well-formed");
        Self { path: None, home: PathBuf::new(), description }
    }

    fn steps<'a>(&'a self, host: &'a Host) -> Steps<'a> {
        Steps { file: &self.description, path: self.path.as_deref(), home: &self.home, host }
    }

    fn interval(&self) -> Duration {
        Duration::from_micros(self.description.interval_us.unwrap_or(1).into())
    }
}

impl Recorder for ConsumerFile {
    fn name(&self) -> &str {
        "own"
    }

    fn record(&self, dir: &Workdir, launch: &Launch) -> Result<Recorded, Failure> {
        self.steps(dir.host).record(dir, launch).map_err(Failure::of_consumer)?;
        Ok(Recorded::default())
    }
}

impl Consumer for ConsumerFile {
    fn about(&self) -> About<'_> {
        let Description { name, description, version, record, output, .. } = &self.description;
        let form = match output {
            Output::Folded | Output::Pprof => Form::Totals(self.interval()),
            _ if record.is_some() => Form::OwnSamples,
            _ => Form::Samples,
        };
        let tool = version.as_ref().map(|line| &*line.program);
        About {
            form,
            tool,
            file: self.path.as_deref(),
            ..About::new(name, description, Kind::Real)
        }
    }

    fn needs(&self, question: Question) -> Result<Needs<'_>, &'static str> {
        let Description { levels, record, output, backends, keep_alive, .. } = &self.description;
        let recorder = match question {
            _ if !levels.contains(&question) => {
                return Err("the levels that its file does not list");
            }
            _ if record.is_some() => self,
            _ if *output == Output::Symbols => BUILTIN,
            Question::StackDwarf => PERF_DWARF,
            _ => PERF,
        };
        let backends: Vec<_> = backends.iter().map(|named| named.0).collect();
        Ok(Needs { keeps_alive: *keep_alive, is_private: true, ..Needs::new(recorder, &backends) })
    }

    fn version(&self, host: &Host) -> Result<String, Obstacle> {
        let (Description { record, output, version, requires, .. }, steps) =
            (&self.description, self.steps(host));
        steps.find_all()?;
        if record.is_none() && *output != Output::Symbols {
            host.perf()?;
        }
        if let Some(line) = requires {
            steps.ask("trial", line)?.map_err(Obstacle::lack)?;
        }
        let Some(line) = version else { return Ok("0".into()) };
        let answer = steps.ask("version", line)?.map_err(Obstacle::Broken)?;
        let number = version_in(&answer, |answer| {
            let words = answer.split([' ', '\t', '\n', '\r', '/']);
            let mut words = words.map(|word| word.trim_start_matches('v'));
            words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()))
        });
        number.map_err(Obstacle::Broken)
    }

    fn open<'a>(&'a self, dir: &'a Workdir, recorded: &'a Recorded) -> Result<Reader<'a>, Failure> {
        let output = self.steps(dir.host).convert(dir, recorded)?;
        let Description { name, record, levels, .. } = &self.description;
        let answer = match self.description.output {
            Output::Samples if record.is_some() => samples::own(&output, levels),
            Output::Samples => samples::recorded(&output),
            Output::Symbols => samples::by_address(&output, &recorded.samples),
            Output::Folded => totals::folded(&output, self.interval()).map(Answer::Totals),
            Output::Pprof => totals::pprof(&output, self.interval()).map(Answer::Totals),
        };
        let answer = answer.map_err(|why| dir.not_understood(name, "output", &why, &output))?;
        Ok(Box::new(move |_| Ok(answer.clone())))
    }
}
