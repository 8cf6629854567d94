//! Ends a command that is still running when its recording stops.

use std::collections::BTreeSet;
use std::process::Child;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::sys;

pub(super) const POLL: Duration = Duration::from_millis(10);
/// Ctrl-C reaches the command too, and a runtime may write its map as it exits.
const TIME_TO_EXIT: Duration = Duration::from_secs(2);

/// `recorded_pids` gives the descendants that run, also those whose parents have gone. Returns the
/// pids of those that were asked to end, and have not.
pub(super) fn end_all(
    child: &mut Child,
    was_interrupted: bool,
    recorded_pids: impl Fn() -> Vec<u32>,
) -> BTreeSet<u32> {
    let grace = if was_interrupted { TIME_TO_EXIT } else { Duration::ZERO };
    let has_exited = holds_within(grace, || !matches!(child.try_wait(), Ok(None)));
    // A shell or a launcher passes no signal on to the runtime that it started.
    let descendants = if has_exited { Vec::new() } else { sys::with_descendants(child.id()) };
    let mut pids = BTreeSet::from_iter(descendants.into_iter().chain(recorded_pids()));
    pids.iter().copied().for_each(sys::ask_to_end);
    holds_within(TIME_TO_EXIT, || {
        pids.retain(|&pid| sys::is_running(pid));
        pids.is_empty()
    });
    _ = child.try_wait();
    pids
}

pub(super) fn holds_within(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !condition() {
        if started.elapsed() >= limit {
            return false;
        }
        sleep(POLL);
    }
    true
}
