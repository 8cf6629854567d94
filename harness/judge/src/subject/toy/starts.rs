//! The first lines of ledgers, which are written before any toy code runs.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;

use jitproof_vm::ledger::{self, Entry};

/// The VM's processes in the order of their starts. Pids wrap around, so that need not be theirs.
pub(super) fn pids(dir: &Path) -> Vec<u32> {
    let mut pids: Vec<_> = ledger::find(dir).into_iter().flatten().map(|(pid, _)| pid).collect();
    let times_ns: HashMap<_, _> = starts(dir).map(|(pid, time_ns, _)| (pid, time_ns)).collect();
    pids.sort_by_key(|pid| times_ns.get(pid).copied().unwrap_or(u64::MAX));
    pids
}

pub(super) fn code_cache(dir: &Path, of_pid: u32) -> Option<Range<u64>> {
    starts(dir).find_map(|(pid, _, cache)| (pid == of_pid).then_some(cache))
}

/// (pid, time in ns, the code cache)
fn starts(dir: &Path) -> impl Iterator<Item = (u32, u64, Range<u64>)> {
    ledger::find(dir).into_iter().flatten().filter_map(|(_, path)| {
        let line = BufReader::new(File::open(path).ok()?).lines().next()?.ok()?;
        match serde_json::from_str(&line).ok()? {
            Entry::Start { pid, time_ns, cache, .. } => Some((pid, time_ns.unwrap_or(0), cache)),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_process_is_the_earliest_whatever_its_pid() {
        let dir = tempfile::tempdir().unwrap();
        assert_eq!(pids(dir.path()), [0_u32; 0]);
        for (time_ns, pid) in [(10, 32766), (20, 32767), (30, 300)] {
            let start = json!({
                "entry": "start", "version": 1, "pid": pid, "time_ns": time_ns,
                "cache": {"start": 0, "end": 0}, "witness": true,
            });
            let path = dir.path().join(format!("ledger-{pid}.jsonl"));
            std::fs::write(path, start.to_string()).unwrap();
        }
        assert_eq!(pids(dir.path()), [32766, 32767, 300]);
    }
}
