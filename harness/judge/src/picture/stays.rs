//! The ledgers as rectangles in the plane of address and time.

use std::collections::HashMap;
use std::ops::Range;

use jitproof_vm::ledger::{Code, Entry};

/// One piece of code at one range of addresses, from its arrival until it left.
pub(super) struct Stay<'a> {
    pub(super) pid: u32,
    pub(super) code: &'a Code,
    pub(super) addresses: Range<u64>,
    pub(super) times_ns: Range<u64>,
    /// How far into the code cache it starts.
    pub(super) offset: u64,
}

pub(super) fn stays(ledger: &[Entry]) -> Vec<Stay<'_>> {
    let [Entry::Start { pid, cache, .. }, changes @ ..] = ledger else { return Vec::new() };
    let mut stays: Vec<Stay> = Vec::new();
    // The code, and its run of `stays`.
    let mut live: HashMap<u32, (&Code, Range<usize>)> = HashMap::new();
    for change in changes {
        let (time_ns, id, loaded, ranges) = match change {
            Entry::Load { time_ns, code, ranges, .. } => {
                (time_ns, code.id, Some(code), &ranges[..])
            }
            Entry::Move { time_ns, id, ranges, .. } => (time_ns, *id, None, &ranges[..]),
            Entry::Free { time_ns, id, .. } => (time_ns, *id, None, &[][..]),
            _ => continue,
        };
        let left = live.remove(&id).map(|(code, run)| {
            stays[run].iter_mut().for_each(|stay| stay.times_ns.end = *time_ns);
            code
        });
        let Some(code) = loaded.or(left) else { continue };
        let first = stays.len();
        stays.extend(ranges.iter().filter(|range| !range.is_empty()).map(|range| Stay {
            pid: *pid,
            code,
            addresses: range.clone(),
            times_ns: *time_ns..u64::MAX,
            offset: range.start.saturating_sub(cache.start),
        }));
        live.insert(id, (code, first..stays.len()));
    }
    stays
}
