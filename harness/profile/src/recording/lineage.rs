//! Where each process's memory came from.

use std::collections::BTreeMap;
use std::iter;

use super::Recording;

/// Pids come round again, so a damaged file can make a process its own ancestor.
const MAX_ANCESTORS: usize = 64;
/// A JIT dates a child's inherited code by its own look at the clock, which can precede the kernel's.
const FORK_SLACK_NS: u64 = 1_000_000_000;

/// The forks and the `exec`s of a recording.
#[derive(Debug, Default)]
pub struct Lineage {
    /// Each time that a process's memory was replaced: by a fork from this parent, or by `exec`.
    beginnings_by_pid: BTreeMap<u32, Vec<(u64, Option<u32>)>>,
}

/// A process at a time.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// The process.
    pub pid: u32,
    /// The time.
    pub time_ns: u64,
    /// When its memory began.
    pub(crate) since_ns: u64,
    parent_pid: Option<u32>,
}

impl Moment {
    pub(crate) fn is_forked(self) -> bool {
        self.parent_pid.is_some()
    }

    /// What its files date earlier is of another program, or of another process with its pid.
    pub(crate) fn announces_since_ns(self) -> u64 {
        self.since_ns.saturating_sub(if self.is_forked() { FORK_SLACK_NS } else { 0 })
    }
}

impl Lineage {
    /// It is empty if the sampler was not asked for mappings.
    pub fn of(recording: &Recording) -> Self {
        let mut beginnings_by_pid = BTreeMap::<_, Vec<_>>::new();
        let forks = recording.forks.iter().map(|it| (it.pid, it.time_ns, Some(it.parent_pid)));
        let execs = recording.context.thread_names.iter().filter(|it| it.is_exec);
        for (pid, time_ns, parent) in forks.chain(execs.map(|it| (it.pid, it.time_ns, None))) {
            beginnings_by_pid.entry(pid).or_default().push((time_ns, parent));
        }
        beginnings_by_pid.values_mut().for_each(|beginnings| beginnings.sort_by_key(|it| it.0));
        Self { beginnings_by_pid }
    }

    /// The process itself; then, if it has run no new program since, its parent at the fork; and so on.
    pub fn ancestry(&self, pid: u32, time_ns: u64) -> impl Iterator<Item = Moment> {
        let parent = |child: &Moment| Some(self.moment(child.parent_pid?, child.since_ns));
        iter::successors(Some(self.moment(pid, time_ns)), parent).take(MAX_ANCESTORS)
    }

    pub(crate) fn pids(&self) -> impl Iterator<Item = u32> {
        self.beginnings_by_pid.keys().copied()
    }

    /// The process as it first began.
    pub(crate) fn birth(&self, pid: u32) -> Option<Moment> {
        let &(time_ns, parent_pid) = self.beginnings_by_pid.get(&pid)?.first()?;
        Some(Moment { pid, time_ns, since_ns: time_ns, parent_pid })
    }

    fn moment(&self, pid: u32, time_ns: u64) -> Moment {
        let beginnings = self.beginnings_by_pid.get(&pid).map_or(&[][..], Vec::as_slice);
        let begun = &beginnings[..beginnings.partition_point(|it| it.0 <= time_ns)];
        let (since_ns, parent_pid) = begun.last().copied().unwrap_or_default();
        Moment { pid, time_ns, since_ns, parent_pid }
    }
}
