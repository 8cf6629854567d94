//! jitproof's own profiler.

use jitproof_agent::Backend;
use jitproof_profile::{Damage, ReadError, Timeline};

use super::{Consumer, ConsumerInfo, Needs};
use crate::error::Failure;
use crate::host::{Host, Obstacle};
use crate::record::{Recorded, Recorder};
use crate::score::{Claim, Claims};
use crate::{Kind, Level};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(super) struct FromJournal;

impl Consumer for FromJournal {
    fn info(&self) -> ConsumerInfo {
        ConsumerInfo {
            name: "builtin",
            description: "jitproof's own sampler and resolver, on the journal alone",
            kind: Kind::Builtin,
            levels: &[Level::Function],
        }
    }

    fn needs(&self) -> Needs {
        Needs { recorder: Recorder::Builtin, backends: &[Backend::Journal] }
    }

    fn version(&self, _: &Host) -> Result<String, Obstacle> {
        Ok(VERSION.into())
    }

    fn claims(&self, _: &Host, recorded: &Recorded) -> Result<Claims, Failure> {
        Ok(resolve(recorded, Backend::Journal, Timeline::add_journal)?)
    }
}

pub(super) struct FromJitdump;

impl Consumer for FromJitdump {
    fn info(&self) -> ConsumerInfo {
        ConsumerInfo {
            name: "builtin-jitdump",
            description: "jitproof's own sampler and resolver, on the jitdump",
            kind: Kind::Builtin,
            levels: &[Level::Function],
        }
    }

    fn needs(&self) -> Needs {
        Needs { recorder: Recorder::Builtin, backends: &[Backend::Jitdump] }
    }

    fn version(&self, _: &Host) -> Result<String, Obstacle> {
        Ok(VERSION.into())
    }

    fn claims(&self, _: &Host, recorded: &Recorded) -> Result<Claims, Failure> {
        Ok(resolve(recorded, Backend::Jitdump, Timeline::add_jitdump)?)
    }
}

fn resolve(
    recorded: &Recorded,
    backend: Backend,
    add: fn(&mut Timeline, &[u8]) -> Result<Vec<Damage>, ReadError>,
) -> Result<Claims, String> {
    let mut timeline = Timeline::default();
    for path in recorded.pids.iter().filter_map(|&pid| backend.path(recorded.dir, pid)) {
        let unreadable = |why: String| format!("cannot read the {backend}: {why}");
        let bytes = std::fs::read(path).map_err(|error| unreadable(error.to_string()))?;
        let damage = add(&mut timeline, &bytes).map_err(|error| unreadable(error.to_string()))?;
        // The VM exited cleanly, so nothing excuses a damaged file.
        if let Some(damage) = damage.first() {
            return Err(unreadable(damage.to_string()));
        }
    }
    let claims = recorded.samples.iter().map(|sample| {
        let code = timeline.resolve(sample.pid, sample.time_ns, sample.address);
        ((sample.tid, sample.time_ns), Claim { function: code.map(|code| code.name().to_owned()) })
    });
    Ok(claims.collect())
}
