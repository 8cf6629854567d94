//! Finds the samples that a consumer means, when it has rounded their times.

use std::collections::BTreeSet;

use jitproof_profile::Sample;

use crate::SampleKey;

/// A thread's samples are at least ten times as far apart.
const TOLERANCE_NS: u64 = 1000;

/// The (tid, time in ns) of every sample in a recording.
pub(super) struct SampleTimes(BTreeSet<SampleKey>);

impl SampleTimes {
    pub(super) fn of(samples: &[Sample]) -> Self {
        Self(samples.iter().map(|sample| (sample.tid, sample.time_ns)).collect())
    }

    /// The thread's sample within a microsecond of `time_ns`.
    pub(super) fn nearest(&self, tid: u32, time_ns: u64) -> Option<SampleKey> {
        let (from, to) =
            (time_ns.saturating_sub(TOLERANCE_NS), time_ns.saturating_add(TOLERANCE_NS));
        let near = self.0.range((tid, from)..=(tid, to));
        near.min_by_key(|(_, candidate_ns)| candidate_ns.abs_diff(time_ns)).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rounded_time_finds_its_own_threads_sample_and_no_other() {
        let samples = [(1, 5_000_999), (1, 5_020_000), (2, 5_000_000)];
        let times = SampleTimes::of(&samples.map(|(tid, ns)| Sample::new(1, tid, ns, 0)));
        assert_eq!(times.nearest(1, 5_000_000), Some((1, 5_000_999)));
        assert_eq!(times.nearest(1, 5_010_000), None);
        assert_eq!(times.nearest(3, 5_000_000), None);
    }
}
