//! The verdict on a total for each function, held against the control: our own samples of the
//! same run.

use std::collections::HashMap;

use jitproof_consumers::text::excerpt;
use jitproof_consumers::{TOMBSTONE, Total};

use super::distance::{Distance, SLACK, tally};
use super::rule::{MIN_SAMPLES, Score};
use crate::truth::{Control, Truth};
use crate::verdict::Verdict;

const MAX_DISTANCE: f64 = 0.05;
/// Shares alone would hide time that a consumer left out evenly. So its total must be within this
/// factor of the truth, which is wide since a tool may sample more slowly than it says.
const MAX_TOTAL_RATIO: f64 = 2.0;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Row<'a> {
    Named(&'a str),
    Unnamed,
    /// The time that it gives to native code beyond what there was.
    Native,
}

/// Judges totals made of samples of `sample_seconds` each. Fails if they cannot be times.
pub(crate) fn score_totals(
    totals: &[Total],
    sample_seconds: f64,
    truth: &Truth,
    control: &Control,
) -> Result<Score, String> {
    let verdict = |verdict, reason| Ok(Score::plain(verdict, reason));
    let control_samples = truth.hits.len() as f64;
    let true_seconds = control_samples * control.sample_seconds;
    if (true_seconds / sample_seconds).min(control_samples) < MIN_SAMPLES as f64 {
        let reason = format!(
            "generated code ran for {true_seconds:.3} s, which is too short for {MIN_SAMPLES} samples"
        );
        return verdict(Verdict::Inconclusive, reason);
    }

    let mut claimed = by_row(totals, truth);
    let native_seconds = claimed.remove(&Row::Native).unwrap_or(0.0);
    let generated_seconds: f64 = claimed.values().sum();
    let accounted = format!(
        "generated code ran for {true_seconds:.3} s, and the consumer gives it {generated_seconds:.3} s"
    );
    if generated_seconds > true_seconds * MAX_TOTAL_RATIO {
        return Err(accounted);
    } else if generated_seconds < true_seconds / MAX_TOTAL_RATIO {
        return verdict(Verdict::Fail, accounted);
    }
    // A tool need not count native code, or the kernel. But it may not give them more than their share.
    let native_share = (1.0 - true_seconds / control.cpu_seconds).max(0.0);
    let excess_seconds =
        (native_seconds - (native_seconds + generated_seconds) * native_share).max(0.0);
    claimed.insert(Row::Native, excess_seconds);

    let all_seconds = generated_seconds + excess_seconds;
    let mut share_of = |row| claimed.remove(&row).unwrap_or(0.0) / all_seconds;
    let rows = tally(&truth.hits).into_iter().map(|(name, count)| {
        let row = name.map_or(Row::Unnamed, Row::Named);
        (row, (count / control_samples, share_of(row)))
    });
    let mut rows: Vec<_> = rows.collect();
    let mut shares: Vec<_> = rows.iter().map(|&(_, shares)| shares).collect();
    // The truth of each other row is 0, so they count as one.
    shares.push((0.0, claimed.values().sum::<f64>() / all_seconds));
    rows.extend(claimed.into_iter().map(|(row, seconds)| (row, (0.0, seconds / all_seconds))));

    let samples = [control_samples, all_seconds.min(true_seconds) / sample_seconds];
    let Distance { seen, lower, upper } = Distance::new(&shares, samples);
    if upper < MAX_DISTANCE {
        return verdict(Verdict::Pass, String::new());
    }
    let gap = |&(_, (truth, claim)): &(Row, (f64, f64))| (truth - claim).abs();
    let worst = rows.into_iter().max_by(|a, b| gap(a).total_cmp(&gap(b)).then(b.0.cmp(&a.0)));
    let reason = format!(
        "its totals are {:.1}% from the truth (surely {:.1}% to {:.1}%), so at least that much of the time has the wrong name. For example, {}",
        100.0 * seen,
        100.0 * lower,
        100.0 * upper,
        worst.map(contrast).unwrap_or_default()
    );
    verdict(if lower > SLACK { Verdict::Fail } else { Verdict::Inconclusive }, reason)
}

fn by_row<'a>(totals: &'a [Total], truth: &Truth) -> HashMap<Row<'a>, f64> {
    let mut seconds = HashMap::new();
    for total in totals {
        let row = match total.name.as_deref().filter(|name| name.as_bytes() != TOMBSTONE) {
            Some(name) if !total.is_native || truth.names.is_generated(name.as_bytes()) => {
                Row::Named(name)
            }
            None if !total.is_native => Row::Unnamed,
            _ => Row::Native,
        };
        *seconds.entry(row).or_default() += total.seconds;
    }
    seconds
}

fn contrast((row, (truth, claim)): (Row, (f64, f64))) -> String {
    let (truth, claim) = (100.0 * truth, 100.0 * claim);
    match row {
        Row::Named(name) => format!(
            "`{}` took {truth:.1}% of the time in generated code, and the consumer said {claim:.1}%",
            excerpt(name)
        ),
        Row::Unnamed => format!(
            "{truth:.1}% of the time in generated code was unannounced, and the consumer had no \
             name for {claim:.1}%"
        ),
        Row::Native => {
            format!("the consumer gives {claim:.1}% of the time in generated code to native code")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::subject::toy::ledgers::tests::{establish, ledger, load, sample};
    use Verdict::{Fail, Inconclusive, Pass};

    /// `f1` and `f2` ran for 4 s each, unannounced code for 2 s, and native code for 1 s. An empty
    /// name is no name, and one that starts with `lib` is in a native module.
    fn judge(totals: &[(&str, f64)], sample_seconds: f64) -> Result<Score, String> {
        let start = |id: u32| 0x1000 + 0x100 * u64::from(id);
        let mut loads = [1, 2, 3].map(|id| load(0, id, &[(start(id), start(id + 1))]));
        loads[2]["code"]["announced"] = false.into();
        let ids = [1, 1, 2, 2, 3].into_iter().cycle().zip(0..20_000);
        let samples: Vec<_> =
            ids.map(|(id, time_ns)| sample(time_ns, start(id) + 9, id.into())).collect();
        let truth = establish(&ledger(&loads), &samples).unwrap();
        let control =
            Control { samples, has_gaps: false, sample_seconds: 0.0005, cpu_seconds: 11.0 };
        let total = |&(name, seconds): &(&str, f64)| Total {
            name: (!name.is_empty()).then(|| name.to_owned()),
            seconds,
            is_native: name.starts_with("lib"),
        };
        score_totals(
            &totals.iter().map(total).collect::<Vec<_>>(),
            sample_seconds,
            &truth,
            &control,
        )
    }

    fn verdict(totals: &[(&str, f64)], sample_seconds: f64) -> Verdict {
        judge(totals, sample_seconds).unwrap().verdict
    }

    #[test]
    fn rows_of_one_name_add_up_a_tombstone_is_no_name_and_native_code_may_be_left_out() {
        let totals =
            [("f1", 1.0), ("f2", 4.0), ("f1", 3.0), ("[freed]", 1.0), ("", 1.0), ("libc", 1.0)];
        assert_eq!([verdict(&totals, 0.001), verdict(&totals[..5], 0.001)], [Pass; 2]);
    }

    #[test]
    fn a_verdict_needs_its_bound_to_clear_the_limit() {
        // With 10,000 samples against 20,000, the margins are 0.0186 above and 0.0246 below.
        let off_by =
            |share: f64| [("f1", 4.0 + 10.0 * share), ("f2", 4.0 - 10.0 * share), ("", 2.0)];
        assert_eq!(
            [0.031, 0.032, 0.044, 0.045].map(|share| verdict(&off_by(share), 0.001)),
            [Pass, Inconclusive, Inconclusive, Fail]
        );
        assert_eq!(verdict(&off_by(0.0), 10.0 / 900.0), Inconclusive);
        assert_eq!(verdict(&[], 1.0), Inconclusive);
    }

    #[test]
    fn a_stale_name_a_strange_name_no_name_and_a_native_name_all_fail() {
        for (totals, example) in [
            (
                &[("f1", 7.0), ("f2", 3.0)][..],
                "`f1` took 40.0% of the time in generated code, and the consumer said 70.0%",
            ),
            (&[("f1", 3.0), ("f2", 3.0), ("c", 2.0), ("", 2.0)], "`c` took 0.0%"),
            (&[("", 10.0)], "had no name for 100.0%"),
            (&[("f1", 3.8), ("f2", 3.8), ("", 1.9), ("libc", 1.5)], "gives 5.0% of the time"),
        ] {
            let score = judge(totals, 0.001).unwrap();
            assert!(score.verdict == Fail && score.reason.contains(example), "{score:?}");
        }
    }

    #[test]
    fn right_shares_of_far_too_little_time_fail_and_of_far_too_much_are_not_understood() {
        let times = |factor: f64| [("f1", 4.0 * factor), ("f2", 4.0 * factor), ("", 2.0 * factor)];
        assert_eq!([0.0, 0.49, 0.51].map(|f| verdict(&times(f), 0.001)), [Fail, Fail, Pass]);
        assert!(judge(&times(2.01), 0.001).unwrap_err().contains("gives it 20.100 s"));
    }
}
