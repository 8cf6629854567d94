//! The `shares` method: a consumer's total for each function, against the VM's own measurement.
//!
//! Both become distributions over the time in generated code, and are compared by total variation
//! distance: the share of the time that would have to change its name to make them equal.

use std::collections::{BTreeMap, HashMap};

use jitproof_vm::ledger::Entry;

use super::{MIN_SAMPLES, Score, TOMBSTONE};
use crate::Verdict;
use crate::text::excerpt;

const MAX_DISTANCE: f64 = 0.05;
/// The chance that a bound does not hold.
const RISK: f64 = 0.01;
/// Shares alone would hide time that a consumer left out, or put in some native module. So its
/// total must be within this factor of the truth, which is wide since the clocks differ.
const MAX_TOTAL_RATIO: f64 = 2.0;
/// How far short a total may fall before time in native code is taken to have come from it.
const CLOCK_SLACK: f64 = 0.1;

/// The time that a consumer gives to one name. A name may have several.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Total {
    /// `None` for time that it could not name.
    pub(crate) name: Option<String>,
    pub(crate) seconds: f64,
    /// The consumer puts it in a module that holds no generated code.
    pub(crate) is_native: bool,
}

/// The true CPU seconds of each piece of generated code, by name. Unannounced code has none.
pub(crate) struct CpuTimes(BTreeMap<Option<String>, f64>);

impl CpuTimes {
    pub(crate) fn of(ledgers: &[Vec<Entry>]) -> Self {
        let mut seconds = BTreeMap::from([(None, 0.0)]);
        for ledger in ledgers {
            let measured: HashMap<u32, u64> = match ledger.last() {
                Some(Entry::End { cpu_ns, .. }) => cpu_ns.iter().copied().collect(),
                _ => HashMap::new(),
            };
            for entry in ledger {
                let Entry::Load { code, .. } = entry else { continue };
                *seconds.entry(code.announced.then(|| code.name.clone())).or_default() +=
                    measured.get(&code.id).map_or(0.0, |&ns| ns as f64 / 1e9);
            }
        }
        Self(seconds)
    }

    pub(crate) fn total_seconds(&self) -> f64 {
        self.0.values().sum()
    }

    /// Judges totals made of samples of `sample_seconds` each. Fails if they cannot be times.
    pub(crate) fn score(&self, totals: &[Total], sample_seconds: f64) -> Result<Score, String> {
        let claimed = self.in_generated_code(totals);
        let (true_seconds, claimed_seconds) = (self.total_seconds(), claimed.values().sum::<f64>());
        let verdict = |verdict, reason| Ok(Score::unjudged(verdict, reason));
        if true_seconds / sample_seconds < MIN_SAMPLES as f64 {
            let reason = format!(
                "generated code ran for {true_seconds:.3} s, which is too short for {MIN_SAMPLES} samples"
            );
            return verdict(Verdict::Inconclusive, reason);
        }
        let accounted = format!(
            "generated code ran for {true_seconds:.3} s, and the consumer gives it {claimed_seconds:.3} s"
        );
        if claimed_seconds > true_seconds * MAX_TOTAL_RATIO {
            return Err(accounted);
        } else if claimed_seconds < true_seconds / MAX_TOTAL_RATIO {
            return verdict(Verdict::Fail, accounted);
        }

        // Time that is missing here, and turns up under other names, was misnamed.
        let native_seconds =
            totals.iter().map(|total| total.seconds).sum::<f64>() - claimed_seconds;
        let misnamed_seconds =
            (true_seconds * (1.0 - CLOCK_SLACK) - claimed_seconds).min(native_seconds);
        if misnamed_seconds > true_seconds * MAX_DISTANCE {
            let reason = format!(
                "{accounted}, and {native_seconds:.3} s to code that the VM did not generate"
            );
            return verdict(Verdict::Fail, reason);
        }

        let mut shares: BTreeMap<&Option<String>, (f64, f64)> = BTreeMap::new();
        for (name, seconds) in &self.0 {
            shares.entry(name).or_default().0 = seconds / true_seconds;
        }
        for (name, seconds) in &claimed {
            shares.entry(name).or_default().1 = seconds / claimed_seconds;
        }
        let gap = |(truth, claim): (f64, f64)| (truth - claim).abs();
        let distance = shares.values().copied().map(gap).sum::<f64>() / 2.0;
        // All names that no code had count as one: the truth of each is 0.
        let (lower, upper) = bounds(distance, claimed_seconds / sample_seconds, self.0.len() + 1);
        if upper < MAX_DISTANCE {
            return verdict(Verdict::Pass, String::new());
        }
        let worst = shares.into_iter().max_by(|a, b| gap(a.1).total_cmp(&gap(b.1)));
        let example = worst.map(|(name, (truth, claim))| contrast(name, truth, claim));
        let reason = format!(
            "the shares are {distance:.3} from the truth ({lower:.3} to {upper:.3}), and the limit \
             is {MAX_DISTANCE}. For example, {}",
            example.unwrap_or_default()
        );
        verdict(if lower > MAX_DISTANCE { Verdict::Fail } else { Verdict::Inconclusive }, reason)
    }

    fn in_generated_code(&self, totals: &[Total]) -> BTreeMap<Option<String>, f64> {
        let mut seconds = BTreeMap::new();
        for total in totals {
            if !total.is_native || (total.name.is_some() && self.0.contains_key(&total.name)) {
                let name = total.name.clone().filter(|name| name.as_bytes() != TOMBSTONE);
                *seconds.entry(name).or_default() += total.seconds;
            }
        }
        seconds
    }
}

/// The bounds on the distance that endless sampling would show.
///
/// That distance is the gap over one set of names, the worst. The upper bound is Hoeffding's for
/// that one set. The distance seen is the largest gap of all 2^names sets, so the lower bound must
/// hold for them all at once.
fn bounds(distance: f64, samples: f64, names: usize) -> (f64, f64) {
    let margin = |log_sets: f64| ((log_sets - RISK.ln()) / (2.0 * samples)).sqrt();
    let lower = distance - margin(names as f64 * std::f64::consts::LN_2);
    (lower.max(0.0), (distance + margin(0.0)).min(1.0))
}

fn contrast(name: &Option<String>, truth: f64, claim: f64) -> String {
    let (truth, claim) = (100.0 * truth, 100.0 * claim);
    match name {
        Some(name) => format!(
            "`{}` took {truth:.1}% of the time in generated code, and the consumer said {claim:.1}%",
            excerpt(name)
        ),
        None => format!(
            "{truth:.1}% of the time in generated code was unannounced, and the consumer had no \
             name for {claim:.1}%"
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `a` and `b` ran for 4 s each, and unannounced code for 2 s. An empty name is no name, and
    /// one that starts with `lib` is in a native module.
    fn judge(totals: &[(&str, f64)], sample_seconds: f64) -> Result<Score, String> {
        let name = |name: &str| (!name.is_empty()).then(|| name.to_owned());
        let truth = CpuTimes([("a", 4.0), ("b", 4.0), ("", 2.0)].map(|(n, s)| (name(n), s)).into());
        let total = |&(n, seconds): &(&str, f64)| Total {
            name: name(n),
            seconds,
            is_native: n.starts_with("lib"),
        };
        truth.score(&totals.iter().map(total).collect::<Vec<_>>(), sample_seconds)
    }

    fn verdict(totals: &[(&str, f64)], sample_seconds: f64) -> Verdict {
        judge(totals, sample_seconds).unwrap().verdict
    }

    #[test]
    fn rows_of_one_name_add_up_a_tombstone_is_no_name_and_native_code_is_left_out() {
        let totals =
            [("a", 1.0), ("b", 4.0), ("a", 3.0), ("[freed]", 1.0), ("", 1.0), ("libc", 50.0)];
        assert_eq!(verdict(&totals, 0.001), Verdict::Pass);
    }

    #[test]
    fn a_verdict_needs_its_bound_to_clear_the_limit() {
        // With 10,000 samples and 4 names, the margins are 0.0152 above and 0.0192 below.
        let off_by = |share: f64| [("a", 4.0 + 10.0 * share), ("b", 4.0 - 10.0 * share), ("", 2.0)];
        assert_eq!(
            [0.034, 0.035, 0.069, 0.070].map(|share| verdict(&off_by(share), 0.001)),
            [Verdict::Pass, Verdict::Inconclusive, Verdict::Inconclusive, Verdict::Fail]
        );
        assert_eq!(verdict(&off_by(0.0), 10.0 / 920.0), Verdict::Inconclusive);
        assert_eq!(verdict(&off_by(0.0), 10.0 / 922.0), Verdict::Pass);
        assert_eq!(verdict(&[], 1.0), Verdict::Inconclusive);
    }

    #[test]
    fn a_stale_name_a_strange_name_and_no_name_all_fail() {
        for (totals, example) in [
            (
                &[("a", 7.0), ("b", 3.0)][..],
                "`a` took 40.0% of the time in generated code, and the consumer said 70.0%",
            ),
            (&[("a", 3.0), ("b", 3.0), ("c", 2.0), ("", 2.0)], "`c` took 0.0%"),
            (&[("", 10.0)], "had no name for 100.0%"),
        ] {
            let score = judge(totals, 0.001).unwrap();
            assert!(score.verdict == Verdict::Fail && score.reason.contains(example), "{score:?}");
        }
    }

    #[test]
    fn time_that_goes_evenly_to_native_names_fails() {
        let moved = |share: f64| {
            let kept = 1.0 - share;
            [("a", 4.0 * kept), ("b", 4.0 * kept), ("", 2.0 * kept), ("libc", 10.0 * share)]
        };
        assert_eq!([0.14, 0.16].map(|s| verdict(&moved(s), 0.001)), [Verdict::Pass, Verdict::Fail]);
    }

    #[test]
    fn right_shares_of_far_too_little_time_fail_and_of_far_too_much_are_not_understood() {
        let times = |factor: f64| [("a", 4.0 * factor), ("b", 4.0 * factor), ("", 2.0 * factor)];
        assert_eq!(
            [0.0, 0.49, 0.51].map(|f| verdict(&times(f), 0.001)),
            [Verdict::Fail, Verdict::Fail, Verdict::Pass]
        );
        assert!(judge(&times(2.01), 0.001).unwrap_err().contains("gives it 20.100 s"));
    }

    /// Draws 1,000 recordings of 2,000 samples, with a fixed seed, from a consumer at the limit.
    #[test]
    fn each_bound_is_wrong_less_than_once_in_a_hundred() {
        let mut state = 1_u64;
        let mut wrong = [0, 0];
        for _ in 0..1000 {
            let mut counts = [0.0_f64; 4];
            for _ in 0..2000 {
                state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                let percent = (state >> 33) % 100;
                counts[[30, 55, 80].partition_point(|&end| end <= percent)] += 1.0;
            }
            let distance =
                counts.iter().map(|count| (count / 2000.0 - 0.25).abs()).sum::<f64>() / 2.0;
            let (lower, upper) = bounds(distance, 2000.0, 4);
            wrong[0] += u32::from(lower > MAX_DISTANCE);
            wrong[1] += u32::from(upper < MAX_DISTANCE);
        }
        assert!(wrong.iter().all(|&count| count < 10), "{wrong:?}");
    }
}
