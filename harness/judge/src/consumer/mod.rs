//! The programs under test. Each turns a recording into claims about its samples.

mod builtin;
mod perf;

use jitproof_agent::Backend;

use crate::error::Failure;
use crate::host::{Host, Lack, Obstacle};
use crate::question::Question;
use crate::record::{Recorded, Recorder};
use crate::score::Claims;
use crate::{Error, Kind};

/// The consumers, in the order of the matrix.
pub(crate) const ALL: &[&dyn Consumer] =
    &[&builtin::FROM_JOURNAL, &builtin::FROM_JITDUMP, &perf::WithMap, &perf::WithJitdump];

const JITDUMP_HAS_NO_INLINING: &str = "a jitdump cannot describe inlining";

/// What a consumer is.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ConsumerInfo {
    /// The name on the command line.
    pub name: &'static str,
    /// What runs, as one clause.
    pub description: &'static str,
    /// Whose program it is.
    pub kind: Kind,
}

/// Every consumer, in the order of the matrix.
pub fn consumers() -> impl Iterator<Item = ConsumerInfo> {
    ALL.iter().map(|consumer| consumer.info())
}

/// A recording that a consumer needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Needs {
    pub(crate) recorder: Recorder,
    pub(crate) backends: Vec<Backend>,
}

impl Needs {
    /// Makes this one recording serve `other` too, if that disturbs neither. perf finds files by
    /// itself, and ignores a map once it has a jitdump; the built-in profiler reads what it is given.
    pub(crate) fn share_with(&mut self, other: &Self) -> bool {
        if (self.recorder, other.recorder) == (Recorder::Builtin, Recorder::Builtin) {
            self.backends.extend(&other.backends);
            self.backends.dedup();
            return true;
        }
        self == other
    }
}

/// A consumer sees the recording and the back ends' files, and never the truth.
pub(crate) trait Consumer: Sync {
    fn info(&self) -> ConsumerInfo;

    /// The recording that it answers `question` from, or why its format cannot express the answer.
    fn needs(&self, question: Question) -> Result<Needs, &'static str>;

    /// Its version, if it can run here.
    fn version(&self, host: &Host) -> Result<String, Obstacle>;

    /// What it lacks here for this one question, though it can run.
    fn lack(&self, _: &Host, _: Question) -> Option<Lack> {
        None
    }

    fn open<'a>(
        &self,
        host: &'a Host,
        recorded: &'a Recorded,
    ) -> Result<Box<dyn Profile + 'a>, Failure>;
}

/// A recording, as a consumer has read it.
pub(crate) trait Profile {
    fn claims(&self, question: Question) -> Result<Claims, Failure>;
}

/// The consumers called `names`, or all if there is none.
pub(crate) fn choose(names: &[String]) -> Result<Vec<&'static dyn Consumer>, Error> {
    let known: Vec<_> = consumers().map(|info| info.name).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        let known = known.join(", ");
        return Err(Error::Usage(format!("unknown consumer {name:?}; choose from {known}")));
    }
    let chosen = |name| names.is_empty() || names.iter().any(|wanted| wanted == name);
    Ok(ALL.iter().copied().filter(|consumer| chosen(consumer.info().name)).collect())
}
