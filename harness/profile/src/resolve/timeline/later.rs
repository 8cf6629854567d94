//! Finds the next code to be announced at an address, however briefly it then stays.

use std::ops::Range;

use foldhash::HashMap;
use iset::IntervalMap;

use super::history::{CodeId, Placement, with_offsets};

/// (time, code, the offset in it of the first address)
type Arrival = (u64, CodeId, u64);

/// For each range of addresses, in the order of time.
#[derive(Debug)]
pub(super) struct Later(IntervalMap<u64, Vec<Arrival>>);

impl Later {
    pub(super) fn new(placements: &[Placement]) -> Self {
        let mut by_range = HashMap::<Range<u64>, Vec<_>>::default();
        for (it, offset) in
            with_offsets(placements.iter()).filter(|(it, _)| !it.addresses.is_empty())
        {
            by_range
                .entry(it.addresses.clone())
                .or_default()
                .extend(it.code.map(|code| (it.time_ns, code, offset)));
        }
        by_range.values_mut().for_each(|arrivals| arrivals.sort_unstable());
        Self(by_range.into_iter().collect())
    }

    /// With the offset of `address`.
    pub(super) fn after(&self, time_ns: u64, address: u64) -> Option<Arrival> {
        let nexts = self.0.overlap(address).filter_map(|(range, arrivals)| {
            let &(time_ns, code, offset) =
                arrivals.get(arrivals.partition_point(|it| it.0 <= time_ns))?;
            Some((time_ns, code, offset + (address - range.start)))
        });
        nexts.min()
    }
}
