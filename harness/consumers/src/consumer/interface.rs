//! What every consumer is.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jitproof_agent::Backend;
use serde::{Deserialize, Serialize};

use crate::recorder::BUILTIN;
use crate::{Answer, Failure, Host, Lack, Obstacle, Question, Recorded, Recorder, Workdir, sys};

pub(super) const JITDUMP_HAS_NO_INLINING: &str = "a jitdump cannot describe inlining";

/// A profiler, or a part of one. It is given the recording and the back ends' files.
pub trait Consumer: Send + Sync {
    /// What it is.
    fn about(&self) -> About<'_>;

    /// The recording that it answers `question` from, or why it has no such answer.
    fn needs(&self, question: Question) -> Result<Needs<'_>, &'static str>;

    /// Its version, if it can run here.
    fn version(&self, host: &Host) -> Result<String, Obstacle>;

    /// What it lacks here for one question that it supports, though it can run.
    fn lack(&self, _: &Host, _: Question) -> Option<Lack> {
        None
    }

    /// Makes ready for a recording, and gives the variables that the program must have.
    fn prepare(&self, _: &Workdir) -> Result<Vec<(&'static str, PathBuf)>, Failure> {
        Ok(Vec::new())
    }

    /// Reads a recording.
    fn open<'a>(&'a self, dir: &'a Workdir, recorded: &'a Recorded) -> Result<Reader<'a>, Failure>;
}

/// Answers each question about one recording.
pub type Reader<'a> = Box<dyn Fn(Question) -> Result<Answer, Failure> + 'a>;

impl dyn Consumer + '_ {
    /// [`Consumer::version`], unless it is someone else's program and cannot see the VM.
    pub fn version_here(&self, host: &Host) -> Result<String, Obstacle> {
        let version = self.version(host)?;
        if self.about().kind == Kind::Real && sys::emulator().is_some() {
            return Err(Obstacle::lack("it cannot look into a program that an emulator runs"));
        }
        Ok(version)
    }
}

/// The facts about a consumer.
#[derive(Clone, Copy, Debug)]
pub struct About<'a> {
    /// The name on the command line.
    pub name: &'a str,
    /// What runs, as one clause.
    pub description: &'a str,
    /// Whose program it is.
    pub kind: Kind,
    /// What its answers are about.
    pub form: Form,
    /// The program whose version it has, as `--tool` names it.
    pub tool: Option<&'a str>,
    /// What a model assumes of the real tool, as sentences; otherwise empty.
    pub assumes: &'a str,
    /// The `variant` of its cells, but for stacks. Often empty.
    pub variant: &'a str,
    /// The user's file that describes it.
    pub file: Option<&'a Path>,
}

impl<'a> About<'a> {
    /// One that answers for each sample of the recording that it is given.
    pub const fn new(name: &'a str, description: &'a str, kind: Kind) -> Self {
        let form = Form::Samples;
        Self { name, description, kind, form, tool: None, assumes: "", variant: "", file: None }
    }

    pub(super) const fn of_tool(tool: &'a str, name: &'a str, description: &'a str) -> Self {
        Self { tool: Some(tool), ..Self::new(name, description, Kind::Real) }
    }

    /// The `variant` of its cell for `question`.
    pub fn cell_variant(self, question: Question) -> &'a str {
        if question.variant().is_empty() { self.variant } else { question.variant() }
    }
}

/// Whose program a consumer is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Someone else's, and it really ran.
    Real,
    /// jitproof's own profiler.
    Builtin,
    /// jitproof's rendering of a closed tool's documented rules. It says nothing certain of the tool.
    Model,
}

/// What a consumer's answers are about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Each sample that one of jitproof's recorders took.
    Samples,
    /// Each time that a debugger stopped the program.
    Stops,
    /// Each sample that it took itself.
    OwnSamples,
    /// Each function, from samples that stand for this much CPU time.
    Totals(Duration),
}

/// A recording that a consumer needs.
#[derive(Clone)]
pub struct Needs<'a> {
    /// What takes the samples.
    pub recorder: &'a dyn Recorder,
    /// Where the program announces its code.
    pub backends: Vec<Backend>,
    /// Whether the program must stay until the consumer has answered.
    pub keeps_alive: bool,
    /// Whether the consumer needs the recording and its folder to itself.
    pub is_private: bool,
    /// How the name of the folder must start, which is then in `/tmp`.
    pub tmp_prefix: Option<&'static str>,
}

impl<'a> Needs<'a> {
    pub(super) fn new(recorder: &'a dyn Recorder, backends: &[Backend]) -> Self {
        let backends = backends.into();
        Self { recorder, backends, keeps_alive: false, is_private: false, tmp_prefix: None }
    }

    /// For a run that only has to announce its code.
    pub fn of_files(backends: &[Backend]) -> Self {
        Self::new(BUILTIN, backends)
    }

    /// Makes this one recording serve `other` too, if that disturbs neither.
    pub fn share_with(&mut self, other: &Self) -> bool {
        let setup = |it: &Self| (it.recorder.name(), it.keeps_alive, it.tmp_prefix);
        // perf finds files by itself, and ignores a map once it has a jitdump. An image changes
        // the memory that the code runs from.
        let can_mix = |it: &Self| {
            let is_quiet =
                |it: &_| matches!(it, Backend::Journal | Backend::Jitdump | Backend::Vtune);
            it.recorder.name() == BUILTIN.name() && it.backends.iter().all(is_quiet)
        };
        if setup(self) != setup(other) {
            return false;
        }
        if can_mix(self) && can_mix(other) {
            let missing = other.backends.iter().filter(|backend| !self.backends.contains(backend));
            self.backends.extend(missing.collect::<Vec<_>>());
            return true;
        }
        self.backends == other.backends
    }
}
