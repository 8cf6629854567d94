use super::*;
use crate::Verdict::{Fail, Inconclusive, Pass};
use crate::truth::Truth;
use crate::truth::tests::{ledger, load, phase, sample};

#[derive(Clone, Copy)]
enum Answer {
    Name(&'static str),
    Nothing,
    Silence,
}
use Answer::{Name, Nothing, Silence};

const RIGHT: Answer = Name("f1");

/// Scores runs of like answers about `f1`. The phase `late` starts at the 1,001st sample.
fn judge(announced: bool, phases: &[&str], answers: &[(usize, Answer)]) -> Score {
    let mut code = load(0, 1, &[(0x1000, 0x1100)]);
    code["code"]["announced"] = announced.into();
    let ledgers = ledger(&[code, phase(0, "early"), phase(1001, "late")]);
    let (mut samples, mut claims) = (Vec::new(), Claims::new());
    let answers = answers.iter().flat_map(|&(count, answer)| std::iter::repeat_n(answer, count));
    for (answer, time_ns) in answers.zip(1..) {
        let sample = sample(time_ns, 0x1010, 1);
        let tid = sample.tid;
        match answer {
            Name(name) => claims.insert((tid, time_ns), Claim { function: Some(name.into()) }),
            Nothing => claims.insert((tid, time_ns), Claim::default()),
            // The right name for another thread's sample does not stand in for this one.
            Silence => claims.insert((tid + 1, time_ns), Claim { function: Some("f1".into()) }),
        };
        samples.push(sample);
    }
    let phases: Vec<_> = phases.iter().map(|&phase| phase.to_owned()).collect();
    score(Level::Function, &Truth::establish(&ledgers, &samples).unwrap().hits, &phases, &claims)
}

fn verdict(answers: &[(usize, Answer)]) -> Verdict {
    judge(true, &[], answers).verdict
}

#[test]
fn a_verdict_needs_500_samples_however_good_or_bad() {
    assert_eq!(verdict(&[(500, RIGHT)]), Pass);
    assert_eq!(verdict(&[(499, RIGHT)]), Inconclusive);
    assert_eq!(verdict(&[(499, Name("f2"))]), Inconclusive);
    assert_eq!(verdict(&[]), Inconclusive);
}

#[test]
fn a_verdict_needs_a_sample_in_every_declared_phase() {
    let short = judge(true, &["early", "late"], &[(1000, RIGHT)]);
    assert_eq!(short.verdict, Inconclusive);
    assert!(short.reason.contains("\"late\""));
    assert_eq!(judge(true, &["early", "late"], &[(1001, RIGHT)]).verdict, Pass);
}

#[test]
fn one_wrong_name_fails_any_number_of_right_ones() {
    assert_eq!(verdict(&[(20_000, RIGHT), (1, Name("f2"))]), Fail);
}

#[test]
fn one_sample_in_a_thousand_may_go_without_a_name() {
    assert_eq!(verdict(&[(999, RIGHT), (1, Nothing)]), Pass);
    assert_eq!(verdict(&[(999, RIGHT), (1, Silence)]), Pass);
    assert_eq!(verdict(&[(998, RIGHT), (1, Nothing)]), Fail);
    assert_eq!(verdict(&[(1997, RIGHT), (1, Nothing), (1, Silence)]), Fail);
}

#[test]
fn only_the_exact_name_is_right() {
    for near in ["f", "f11", "f1 ", "F1", "f1+0x10", "[freed]", ""] {
        assert_eq!(judge(true, &[], &[(500, Name(near))]).counts.wrong, 500, "{near:?}");
    }
}

#[test]
fn unannounced_code_is_rightly_nameless_or_a_tombstone() {
    assert_eq!(judge(false, &[], &[(250, Nothing), (250, Name("[freed]"))]).verdict, Pass);
    assert_eq!(judge(false, &[], &[(500, Silence)]).counts.dropped, 500);
    let stale = judge(false, &[], &[(499, Nothing), (1, Name("f0"))]);
    assert_eq!((stale.verdict, stale.counts.wrong), (Fail, 1));
    assert!(stale.reason.contains("`f1`, never announced, was running"));
}

#[test]
fn a_failure_counts_each_kind_and_shows_the_first_of_the_worst() {
    let answers = [(1, Silence), (2, Nothing), (3, Name("old\x1b")), (994, RIGHT)];
    let Score { counts, reason, .. } = judge(true, &[], &answers);
    let all = Counts { samples: 1000, right: 994, wrong: 3, unnamed: 2, dropped: 1, excluded: 0 };
    assert_eq!(counts, all);
    assert_eq!(
        reason,
        "of 1,000 samples, 3 got a wrong name and 2 got no name and 1 went unreported. For \
         example, at time 0.000000004 and address 0x1010, `f1` was running and the consumer said \
         `old\\u{1b}`"
    );
}
