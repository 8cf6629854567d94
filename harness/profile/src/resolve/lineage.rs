//! Where each process's memory came from. A pid has a new *life* after each fork and `exec`.

use std::iter;

use foldhash::HashMap;

use crate::formats::recording::{Recording, ThreadChange};

/// Pids come round again, so a damaged file can make a process its own ancestor.
const MAX_ANCESTORS: usize = 64;
/// A JIT dates a child's inherited code by its own look at the clock, which can precede the kernel's.
const FORK_SLACK_NS: u64 = 1_000_000_000;

#[derive(Debug, Default)]
pub(crate) struct Lineage {
    /// Each time that a process's memory was replaced: by a fork from this parent, or by `exec`.
    beginnings_by_pid: HashMap<u32, Vec<(u64, Option<u32>)>>,
    children_by_pid: HashMap<u32, Vec<u32>>,
}

/// A process at a time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub(crate) pid: u32,
    pub(crate) time_ns: u64,
    /// The first and the last time of this life.
    pub(crate) since_ns: u64,
    pub(crate) last_ns: u64,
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

    pub(crate) fn is_in_life(self, time_ns: u64) -> bool {
        (self.since_ns..=self.last_ns).contains(&time_ns)
    }
}

impl Lineage {
    pub(crate) fn of(recording: &Recording) -> Self {
        let mut lineage = Self::default();
        let forks = recording.forks.iter().map(|it| (it.pid, it.time_ns, Some(it.parent_pid)));
        let execs = recording
            .context
            .threads
            .iter()
            .filter(|it| matches!(it.change, ThreadChange::Exec(_)));
        for (pid, time_ns, parent) in forks.chain(execs.map(|it| (it.pid, it.time_ns, None))) {
            lineage.beginnings_by_pid.entry(pid).or_default().push((time_ns, parent));
        }
        lineage
            .beginnings_by_pid
            .values_mut()
            .for_each(|beginnings| beginnings.sort_by_key(|it| it.0));
        for fork in &recording.forks {
            lineage.children_by_pid.entry(fork.parent_pid).or_default().push(fork.pid);
        }
        lineage
    }

    /// The process itself; then, if it has run no new program since, its parent at the fork; and so on.
    pub(crate) fn ancestry(&self, pid: u32, time_ns: u64) -> impl Iterator<Item = Moment> {
        let parent = |child: &Moment| Some(self.moment(child.parent_pid?, child.since_ns));
        iter::successors(Some(self.moment(pid, time_ns)), parent).take(MAX_ANCESTORS)
    }

    pub(crate) fn children(&self, pid: u32) -> &[u32] {
        self.children_by_pid.get(&pid).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn pids(&self) -> impl Iterator<Item = u32> {
        self.beginnings_by_pid.keys().copied()
    }

    /// The process as it first began.
    pub(crate) fn birth(&self, pid: u32) -> Option<Moment> {
        let &(time_ns, parent_pid) = self.beginnings_by_pid.get(&pid)?.first()?;
        Some(Moment { parent_pid, ..self.moment(pid, time_ns) })
    }

    pub(crate) fn moment(&self, pid: u32, time_ns: u64) -> Moment {
        let beginnings = self.beginnings_by_pid.get(&pid).map_or(&[][..], Vec::as_slice);
        let (begun, later) = beginnings.split_at(beginnings.partition_point(|it| it.0 <= time_ns));
        let (since_ns, parent_pid) = begun.last().copied().unwrap_or_default();
        let last_ns = later.first().map_or(u64::MAX, |next| next.0 - 1);
        Moment { pid, time_ns, since_ns, last_ns, parent_pid }
    }
}
