//! The programs under test. Each turns a recording into claims about its samples.

mod builtin;
mod perf;

use jitproof_agent::Backend;

use crate::error::Failure;
use crate::host::{Host, Obstacle};
use crate::record::{Recorded, Recorder};
use crate::score::Claims;
use crate::{Error, Kind, Level};

/// The consumers, in the order of the matrix.
pub(crate) const ALL: &[&dyn Consumer] =
    &[&builtin::FromJournal, &builtin::FromJitdump, &perf::WithMap, &perf::WithJitdump];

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
    /// The levels that it is judged at.
    pub levels: &'static [Level],
}

/// Every consumer, in the order of the matrix.
pub fn consumers() -> impl Iterator<Item = ConsumerInfo> {
    ALL.iter().map(|consumer| consumer.info())
}

/// The recording that a consumer needs. Those that need the same one share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Needs {
    pub(crate) recorder: Recorder,
    pub(crate) backends: &'static [Backend],
}

/// A consumer sees the recording and the back ends' files, and never the truth.
pub(crate) trait Consumer: Sync {
    fn info(&self) -> ConsumerInfo;

    fn needs(&self) -> Needs;

    /// Its version, if it can run here.
    fn version(&self, host: &Host) -> Result<String, Obstacle>;

    fn claims(&self, host: &Host, recorded: &Recorded) -> Result<Claims, Failure>;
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
