//! A region's samples by loop and by source line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Share;
use crate::profile::view::percent;
use crate::profile::view::report::Count;

const MAX_ROWS: usize = 10;

/// The hottest names, each with the sum of its counts.
pub(super) fn hottest(
    counts: impl Iterator<Item = (String, Count)>,
    total_weight: u64,
) -> Vec<Share> {
    let mut sums = BTreeMap::<_, Count>::new();
    counts
        .filter(|(_, it)| it.samples > 0)
        .for_each(|(name, it)| sums.entry(name).or_default().merge(it));
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|&(_, count)| Reverse(count));
    sums.into_iter()
        .take(MAX_ROWS)
        .map(|(name, count)| Share::new(name, count, total_weight))
        .collect()
}

impl Share {
    pub(super) fn new(name: impl Into<String>, count: Count, total_weight: u64) -> Self {
        Self {
            name: name.into(),
            samples: count.samples,
            share: percent(count.weight, total_weight),
            region: None,
        }
    }
}
