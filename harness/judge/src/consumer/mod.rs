//! The programs under test. Each turns a recording into claims about its samples.

mod builtin;
mod clock;
mod debugger;
mod file;
mod frame;
mod perf;
mod samply;
mod script;
pub(crate) mod totals;
mod uprof_model;
pub(crate) mod vtune_model;

use std::ffi::OsString;
use std::path::Path;

use jitproof_agent::Backend;
use jitproof_profile::Sample;

use crate::error::Failure;
use crate::host::{Host, Lack, Obstacle};
use crate::question::Question;
use crate::record::{Recorded, Recorder};
use crate::scenario::Origin;
use crate::score::Claims;
use crate::{Error, Kind, Method, Scenario, sys};

pub(crate) use debugger::Debugger;
pub use file::ConsumerFile;

/// The consumers, in the order of the matrix. The variants of one stand together.
pub(crate) const ALL: &[&dyn Consumer] = &[
    &builtin::FROM_JOURNAL,
    &builtin::FROM_JITDUMP,
    &perf::WITH_MAP,
    &perf::WITH_JITDUMP,
    &perf::WITH_IMAGE,
    &samply::WITH_MAP,
    &samply::WITH_JITDUMP,
    &Debugger::Gdb,
    &Debugger::Lldb,
    &totals::VTUNE,
    &vtune_model::VtuneModel,
    &totals::UPROF,
    &uprof_model::ANONYMOUS,
    &uprof_model::IMAGE,
];

const JITDUMP_HAS_NO_INLINING: &str = "a jitdump cannot describe inlining";

/// What a consumer is.
#[derive(Clone, Copy, Debug)]
pub struct ConsumerInfo<'a> {
    /// The name on the command line.
    pub name: &'a str,
    /// What runs, as one clause.
    pub description: &'a str,
    /// Whose program it is.
    pub kind: Kind,
}

/// Every consumer, in the order of the matrix.
pub fn consumers() -> impl Iterator<Item = ConsumerInfo<'static>> {
    distinct().map(Consumer::info)
}

/// The first variant of each consumer.
pub(crate) fn distinct() -> impl Iterator<Item = &'static dyn Consumer> {
    ALL.chunk_by(|a, b| a.info().name == b.info().name).map(|variants| variants[0])
}

/// A recording that a consumer needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Needs {
    pub(crate) recorder: Recorder,
    pub(crate) backends: Vec<Backend>,
}

impl Needs {
    /// Why `scenario` cannot be recorded in this way, if it cannot.
    pub(crate) fn is_possible(&self, scenario: &Scenario) -> Result<(), &'static str> {
        if self.backends.contains(&Backend::Image) && !scenario.vm.has_private_memory() {
            return Err("code that runs from an image has no memory layout of its own");
        }
        if self.backends.contains(&Backend::Image) && scenario.needs_fresh_code() {
            return Err(
                "code cannot run within microseconds of its load if it is first put in a file",
            );
        }
        if self.backends.contains(&Backend::Gdb) && scenario.needs_fresh_code() {
            return Err(
                "code cannot run within microseconds of its load if a debugger stops there",
            );
        }
        if matches!(self.recorder, Recorder::Debugger(_)) && scenario.needs_several_processes() {
            return Err("a debugger follows one side of a fork");
        }
        if self.backends.is_empty() && scenario.origin == Origin::User {
            return Err("with no back end, nothing can name a program's code");
        }
        Ok(())
    }

    /// Makes this one recording serve `other` too, if that disturbs neither. perf finds files by
    /// itself, and ignores a map once it has a jitdump; the built-in profiler reads what it is given.
    pub(crate) fn share_with(&mut self, other: &Self) -> bool {
        // An image changes the memory that the code runs from.
        let can_mix = |needs: &Self| {
            needs.recorder == Recorder::Builtin && !needs.backends.contains(&Backend::Image)
        };
        if can_mix(self) && can_mix(other) {
            let missing = other.backends.iter().filter(|backend| !self.backends.contains(backend));
            self.backends.extend(missing.collect::<Vec<_>>());
            return true;
        }
        self == other
    }
}

/// A consumer is given the recording and the back ends' files, and never the truth.
pub(crate) trait Consumer: Sync {
    fn info(&self) -> ConsumerInfo<'_>;

    fn method(&self) -> Method {
        Method::Samples
    }

    /// Which of its setups this is, if it is listed once for each.
    fn variant(&self) -> &'static str {
        ""
    }

    /// What a model assumes of the real tool, as a sentence.
    fn assumes(&self) -> Option<&'static str> {
        None
    }

    /// The program whose version it has, as `--tool` names it.
    fn tool(&self) -> Option<&'static str> {
        None
    }

    /// Whether it needs a recording and a folder to itself.
    fn works_alone(&self) -> bool {
        false
    }

    /// The tool, if it runs the VM itself and gives only totals. Then it is never opened.
    fn totals_tool(&self) -> Option<&dyn totals::TotalsTool> {
        None
    }

    /// Its sampler, if it runs the VM itself and tells each sample.
    fn own_sampler(&self) -> Option<&dyn OwnSampler> {
        None
    }

    /// The recording that it answers `question` from, or why its format cannot express the answer.
    fn needs(&self, question: Question) -> Result<Needs, &'static str>;

    /// Its version, if it can run here.
    fn version(&self, host: &Host) -> Result<String, Obstacle>;

    /// What it lacks here for one question that it supports, though it can run.
    fn lack(&self, _: &Host, _: Question) -> Option<Lack> {
        None
    }

    fn open<'a>(
        &self,
        host: &'a Host,
        recorded: &'a Recorded,
    ) -> Result<Box<dyn Profile + 'a>, Failure>;
}

impl dyn Consumer + '_ {
    /// [`Consumer::version`], unless it is someone else's program and cannot see the VM.
    pub(crate) fn version_here(&self, host: &Host) -> Result<String, Obstacle> {
        let version = self.version(host)?;
        if self.info().kind == Kind::Real && sys::emulator().is_some() {
            let problem = "it cannot look into a program that an emulator runs".into();
            return Err(Obstacle::Lack(Lack { problem, fix: None }));
        }
        Ok(version)
    }

    /// The `variant` of its cell for `question`.
    pub(crate) fn cell_variant(&self, question: Question) -> &'static str {
        if question.variant().is_empty() { self.variant() } else { question.variant() }
    }
}

pub(crate) trait OwnSampler {
    /// Runs `vm`, a program and its arguments.
    fn run(&self, host: &Host, vm: &[OsString], dir: &Path) -> Result<(), Failure>;

    /// When and where it says that it took its samples.
    fn samples(&self, host: &Host, dir: &Path) -> Result<Vec<Sample>, Failure>;
}

/// A recording, as a consumer has read it.
pub(crate) trait Profile {
    fn claims(&self, question: Question) -> Result<Claims, Failure>;
}

/// The consumers called `names` and those of `files`; or all of our own if both are empty.
pub(crate) fn choose<'a>(
    names: &[String],
    files: &'a [ConsumerFile],
) -> Result<Vec<&'a dyn Consumer>, Error> {
    let mut known: Vec<_> = consumers().map(|info| info.name).collect();
    for file in files {
        let name = file.info().name;
        if known.contains(&name) {
            let message =
                format!("another file has the name {name:?}; change `name` in one of them");
            return Err(Error::in_file(&file.path, message));
        }
        known.push(name);
    }
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(Error::unknown("consumer", name, &known));
    }
    let wants_all = names.is_empty() && files.is_empty();
    let chosen = |name| wants_all || names.iter().any(|wanted| wanted == name);
    let shipped = ALL.iter().copied().filter(|consumer| chosen(consumer.info().name));
    Ok(shipped.chain(files.iter().map(|file| file as &dyn Consumer)).collect())
}
