//! How far apart two samplers' shares of one run are.
//!
//! The measure is total variation distance: the share of the time that would have to change its
//! name to make them equal.

use std::collections::HashMap;
use std::f64::consts::LN_2;

use crate::truth::Hit;

/// The chance that a bound does not hold.
const RISK: f64 = 0.01;
/// Two right samplers are not held to be closer than this, however long they run.
pub(super) const SLACK: f64 = 0.02;
/// Names are also compared in groups of at least this share, which few samples can tell apart.
const GROUP_SHARE: f64 = 0.05;

/// The samples of each name, in the order of their first. Unannounced code has no name.
pub(super) fn tally(hits: &[Hit]) -> Vec<(Option<&str>, f64)> {
    let (mut counts, mut indexes) = (Vec::new(), HashMap::new());
    for name in hits.iter().map(|hit| hit.code.known_name()) {
        let index = *indexes.entry(name).or_insert(counts.len());
        counts.extend((index == counts.len()).then_some((name, 0.0)));
        counts[index].1 += 1.0;
    }
    counts
}

/// That between shares, with bounds on what endless sampling would show.
#[derive(Clone, Copy, Debug)]
pub(super) struct Distance {
    pub(super) seen: f64,
    pub(super) lower: f64,
    pub(super) upper: f64,
}

impl Distance {
    /// Each of `shares` is (ours, theirs), and `samples` is how many each sampler took.
    ///
    /// The true distance is the gap over one set of names, the worst. The upper bound is
    /// Hoeffding's for that one set. The distance seen is the largest gap of all sets, so the lower
    /// bound must hold for them all at once.
    pub(super) fn new(shares: &[(f64, f64)], samples: [f64; 2]) -> Self {
        let samples = 1.0 / (1.0 / samples[0] + 1.0 / samples[1]);
        let margin = |log_sets: f64| ((log_sets - RISK.ln()) / (2.0 * samples)).sqrt();
        let gap =
            |shares: &[(f64, f64)]| shares.iter().map(|(a, b)| (a - b).abs()).sum::<f64>() / 2.0;
        // One more halving, since there are two tries.
        let lower = |shares: &[(f64, f64)]| gap(shares) - margin((shares.len() + 1) as f64 * LN_2);
        let seen = gap(shares);
        let lower = lower(shares).max(lower(&in_groups(shares))).max(0.0);
        Self { seen, lower, upper: (seen + margin(0.0)).min(1.0) }
    }
}

fn in_groups(shares: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let mut groups: Vec<(f64, f64)> = Vec::new();
    for &(ours, theirs) in shares {
        match groups.last_mut() {
            Some(last) if last.0 < GROUP_SHARE && ours < GROUP_SHARE => {
                *last = (last.0 + ours, last.1 + theirs)
            }
            _ => groups.push((ours, theirs)),
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Draws 1,000 pairs of recordings, with a fixed seed, from samplers that are 0.05 apart.
    #[test]
    fn each_bound_is_wrong_less_than_once_in_a_hundred() {
        let mut state = 1_u64;
        let mut draw = |ends: [u64; 3], samples: u32| {
            let mut shares = [0.0; 4];
            for _ in 0..samples {
                state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                shares[ends.partition_point(|&end| end <= (state >> 33) % 100)] +=
                    1.0 / f64::from(samples);
            }
            shares
        };
        let mut wrong = [0, 0];
        for _ in 0..1000 {
            let shares: Vec<_> =
                draw([25, 50, 75], 3000).into_iter().zip(draw([30, 55, 80], 1500)).collect();
            let distance = Distance::new(&shares, [3000.0, 1500.0]);
            wrong[0] += u32::from(distance.lower > 0.05);
            wrong[1] += u32::from(distance.upper < 0.05);
        }
        assert!(wrong.iter().all(|&count| count < 10), "{wrong:?}");
    }

    #[test]
    fn thousands_of_names_do_not_hide_that_half_of_the_run_is_missing() {
        let share = |index| (1.0 / 2000.0, if index < 1000 { 0.0 } else { 1.0 / 1000.0 });
        let distance = Distance::new(&Vec::from_iter((0..2000).map(share)), [2000.0, 1000.0]);
        assert!(distance.lower > 0.3, "{distance:?}");
    }
}
