//! Whether a map that was only found may name a process's code. It has no times of its own to go by.

use super::candidate::{Candidate, Origin};
use crate::formats::file::{modified_ns, owner_and_inode, perf_map_folder};
use crate::formats::kind::Format;
use crate::resolve::run::Run;

/// A file's time comes from a coarse clock.
const CLOCK_SLACK_NS: u64 = 50_000_000;
/// An archive rounds it down, and an estimate is rougher still.
const ROUGH_SLACK_NS: u64 = 2_000_000_000;

/// Why `candidate` is not that of process `pid`, if it seems not to be.
pub(super) fn doubt(candidate: &Candidate, pid: u32, run: &Run) -> Option<&'static str> {
    if candidate.format != Format::PerfMap
        || ![Origin::Temporary, Origin::Beside].contains(&candidate.origin)
    {
        return None;
    }
    // The recording may be there too.
    let is_temporary = candidate.origin == Origin::Temporary
        || candidate.path.canonicalize().is_ok_and(|it| it.parent() == Some(&perf_map_folder()));
    let (file, process) = (candidate.path.metadata().ok()?, run.processes.get(pid)?);
    let (written_ns, (owner, _)) = (modified_ns(&file), owner_and_inode(&file));
    let wall_ns = |time_ns| match run.wall_ns(time_ns) {
        Some(wall_ns) => {
            Some((wall_ns, if is_temporary { CLOCK_SLACK_NS } else { ROUGH_SLACK_NS }))
        }
        // Beside a recording that has been copied, the estimate means nothing.
        None => Some((run.estimated_wall_ns(time_ns).filter(|_| is_temporary)?, ROUGH_SLACK_NS)),
    };
    let stated_ns = process.facts.map(|it| it.started_ns).filter(|&it| it > 0);
    let started = stated_ns.or(run.processes.birth(pid).map(|it| it.time_ns)).and_then(wall_ns);
    let ended = process.exit_ns.filter(|_| is_temporary).and_then(wall_ns);
    let ourselves = std::fs::metadata("/proc/self").ok().map(|it| owner_and_inode(&it).0);
    let is_known_user =
        [Some(0), ourselves, run.file.map(|(_, owner)| owner)].contains(&Some(owner));
    if started.is_some_and(|(time_ns, slack_ns)| written_ns.saturating_add(slack_ns) < time_ns) {
        Some("it is older than the process")
    } else if ended.is_some_and(|(time_ns, _)| written_ns > time_ns.saturating_add(ROUGH_SLACK_NS))
    {
        Some("it was written after the process had ended")
    } else if !is_known_user && is_temporary {
        Some("it is another user's")
    } else {
        None
    }
}
