//! Finds a command's processes and their mappings by asking, where no sampler may report them.

use std::collections::BTreeMap;
use std::time::Instant;

use super::sys;
use crate::formats::recording::{Mapping, Recording, ThreadChange, ThreadEvent};

/// The search for new processes takes no more than this part of the time.
const SEARCH_SHARE: u32 = 20;

pub(super) struct Poller {
    command_pid: u32,
    /// What each process had at the last look, as of time 0.
    mappings_by_pid: BTreeMap<u32, Vec<Mapping>>,
    looked_ns: u64,
    next_search: Instant,
}

impl Poller {
    /// For a command that is about to run its program.
    pub(super) fn new(command_pid: u32) -> Self {
        let (looked_ns, next_search) = (sys::now_ns(), Instant::now());
        Self { command_pid, mappings_by_pid: BTreeMap::new(), looked_ns, next_search }
    }

    /// What is new, dated at the look before; and the time of this look.
    pub(super) fn take(&mut self) -> (Recording, u64) {
        let (mut new, since_ns, began) = (Recording::default(), self.looked_ns, Instant::now());
        self.looked_ns = sys::now_ns();
        if began >= self.next_search {
            for pid in sys::with_descendants(self.command_pid) {
                self.mappings_by_pid.entry(pid).or_default();
            }
            self.next_search = began + began.elapsed() * SEARCH_SHARE;
        }
        self.mappings_by_pid.retain(|&pid, known| {
            let mut present = Recording::default();
            sys::describe_running(pid, &mut present);
            let is_command = pid == self.command_pid;
            let fork = present
                .forks
                .into_iter()
                .find(|it| it.pid == pid && known.is_empty() && !is_command);
            let time_ns = fork.as_ref().map_or(since_ns, |it| it.time_ns);
            // Each program gets its own place for this.
            let vdso = |all: &[Mapping]| {
                all.iter().find(|it| it.path == b"[vdso]").map(|it| it.addresses.start)
            };
            if let Some(now) = vdso(&present.mappings)
                && vdso(known).map_or(is_command, |before| before != now)
            {
                let change = ThreadChange::Exec(Vec::new());
                new.context.threads.push(ThreadEvent { pid, tid: pid, time_ns, change });
                known.clear();
            }
            new.forks.extend(fork);
            let is_known = |it: &Mapping| {
                known
                    .binary_search_by_key(&it.addresses.start, |it| it.addresses.start)
                    .is_ok_and(|at| known[at] == *it)
            };
            let added = present.mappings.iter().filter(|it| !is_known(it));
            new.mappings.extend(added.map(|it| Mapping { time_ns, ..it.clone() }));
            *known = present.mappings;
            !known.is_empty()
        });
        (new, self.looked_ns)
    }
}
