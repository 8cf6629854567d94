//! A ledger as rectangles in the plane of address and time.

use std::collections::HashMap;
use std::ops::Range;

use jitproof_vm::ledger::Entry;

use super::paths::Paths;
use crate::truth::Stay;

pub(super) fn stays(
    pid: u32,
    cache_start: u64,
    changes: &[Entry],
    end_ns: u64,
    paths: &Paths,
) -> Vec<Stay> {
    let mut stays: Vec<Stay> = Vec::new();
    // Each piece of code's run of `stays`.
    let mut live: HashMap<u32, Range<usize>> = HashMap::new();
    for change in changes {
        let (&time_ns, id, ranges) = match change {
            Entry::Load { time_ns, code, ranges } => (time_ns, code.id, &ranges[..]),
            Entry::Move { time_ns, id, ranges } if live.contains_key(id) => {
                (time_ns, *id, &ranges[..])
            }
            Entry::Free { time_ns, id } => (time_ns, *id, &[][..]),
            _ => continue,
        };
        let left = live.remove(&id).unwrap_or_default();
        stays[left].iter_mut().for_each(|stay| stay.times_ns.end = time_ns);
        let first = stays.len();
        stays.extend(ranges.iter().filter(|range| !range.is_empty()).map(|range| Stay {
            pid,
            code: paths.code(id).clone(),
            addresses: range.clone(),
            times_ns: time_ns..end_ns.saturating_add(1),
            cache_offset: range.start.saturating_sub(cache_start),
        }));
        live.insert(id, first..stays.len());
    }
    stays
}
