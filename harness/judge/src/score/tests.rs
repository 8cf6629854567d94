use jitproof_consumers::{Frame, Question, Stacks};

use super::*;
use crate::subject::toy::ledgers::tests::{establish, ledger, load, path, phase, sample};
use crate::truth::Truth;
use crate::verdict::Verdict::{self, Fail, Inconclusive, Pass};
use crate::verdict::{Counts, Method};

const RULE: Rule = Rule { method: Method::Samples, phases: &[] };

fn score_stacks(question: Question, truth: &Truth, rule: Rule, stacks: &Stacks) -> Score {
    score(question, truth, rule, &grade_all(question, truth, stacks))
}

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
    let (mut samples, mut claims) = (Vec::new(), Stacks::new());
    let answers = answers.iter().flat_map(|&(count, answer)| std::iter::repeat_n(answer, count));
    for (answer, time_ns) in answers.zip(1..) {
        let sample = sample(time_ns, 0x1010, 1);
        let tid = sample.tid;
        match answer {
            Name(name) => claims.insert((tid, time_ns), stack(&[name])),
            Nothing => claims.insert((tid, time_ns), stack(&["?"])),
            Silence => None,
        };
        samples.push(sample);
    }
    let phases: Vec<_> = phases.iter().map(|&phase| phase.to_owned()).collect();
    score_stacks(
        Question::Function,
        &establish(&ledgers, &samples).unwrap(),
        Rule { method: Method::Samples, phases: &phases },
        &claims,
    )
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
         example, at 0.0 ms and +0x10 (time 0.000000004, address 0x1010), `f1` was running and the consumer said \
         `old\\u{1b}`"
    );
}

/// Scores one claim about 500 samples at `offset` in `f1`, which has `depth` frames of `f2` under it.
fn judge_at(question: Question, offset: u64, depth: u32, claim: &[Frame]) -> Score {
    let mut changes = vec![load(0, 1, &[(0x1000, 0x1100)]), load(0, 2, &[(0x1100, 0x1200)])];
    changes.extend((1..=depth).map(|id| path(id, id - 1, 2)));
    let witness = match offset {
        ..4 => u64::from(depth - 1) << 32 | 2,
        _ => u64::from(depth) << 32 | 1,
    };
    let samples: Vec<_> =
        (0..500).map(|time_ns| sample(time_ns, 0x1000 + offset, witness)).collect();
    let claims = samples.iter().map(|s| ((s.tid, s.time_ns), claim.to_vec())).collect();
    score_stacks(question, &establish(&ledger(&changes), &samples).unwrap(), RULE, &claims)
}

#[track_caller]
fn assert_fails(score: Score, wrong: u64, example: &str) {
    assert_eq!((score.verdict, score.counts.wrong), (Fail, wrong));
    assert!(score.reason.ends_with(example), "{}", score.reason);
}

fn stack(names: &[&str]) -> Vec<Frame> {
    names
        .iter()
        .map(|&name| Frame { name: (name != "?").then(|| name.into()), ..Frame::default() })
        .collect()
}

#[test]
fn a_line_needs_its_file_and_code_without_lines_must_get_none() {
    let judge = |offset, place: Option<(&str, u32)>| {
        let claim =
            [Frame { line: place.map(|(file, line)| (file.into(), line)), ..Frame::default() }];
        judge_at(Question::Line, offset, 1, &claim)
    };
    assert_eq!(judge(0x1f, Some(("/a/program.toy", 7))).verdict, Pass);
    assert_eq!(judge(0x20, Some(("program.toy", 3))).verdict, Pass);
    assert_eq!(judge(0xf, None).verdict, Pass);
    let example = "`f1` was running line 7 and the consumer said `program.toy:8`";
    assert_fails(judge(0x10, Some(("program.toy", 8))), 500, example);
    assert_fails(judge(0x10, Some(("my-program.toy", 7))), 500, "`my-program.toy:7`");
    assert_fails(judge(0x10, None), 0, "had no line for it");
    assert_fails(judge(0xf, Some(("program.toy", 7))), 500, "`program.toy:7`");
}

#[test]
fn an_inline_chain_must_be_whole_with_the_line_of_each_call() {
    let judge = |offset, calls: &[(&str, u32)]| {
        let mut frames = stack(&["f1"]);
        for &(name, line) in calls {
            frames[0].line = Some((Vec::new(), line));
            frames.insert(0, Frame { name: Some(name.into()), line: None, is_inlined: true });
        }
        judge_at(Question::Inline, offset, 1, &frames)
    };
    assert_eq!(judge(0x20, &[("middle", 8), ("inner", 5)]).verdict, Pass);
    assert_eq!(judge(0x10, &[]).verdict, Pass);
    let example = "with `middle` inlined at line 8, and in that `inner` inlined at line 5, and the \
                   consumer had nothing inlined";
    assert_fails(judge(0x20, &[]), 500, example);
    assert_fails(judge(0x20, &[("middle", 8), ("inner", 6)]), 500, "at line 6");
    assert_fails(judge(0x10, &[("middle", 8)]), 500, "at line 8");
}

#[test]
fn a_stack_is_judged_as_far_as_the_true_one_goes() {
    let judge = |names: &[&str]| judge_at(Question::StackFp, 0x10, 2, &stack(names));
    assert_eq!(judge(&["f1", "f2", "f2", "?", "main"]).verdict, Pass);
    let example = "the stack was `f1`, from `f2`, from `f2`, and the consumer said only `f1`";
    assert_fails(judge(&["f1"]), 0, example);
    assert_fails(judge(&["f1", "?", "f2"]), 0, "said `f1`, from no name, from `f2`");
    assert_fails(judge(&["f1", "f2", "main"]), 500, "from `main`");
    assert_fails(judge(&[]), 0, "said nothing");
    assert_fails(judge(&["f1", "f2", "f2", "main", "f1"]), 500, "from `main`, from `f1`");
}

#[test]
fn a_stack_may_be_cut_at_the_stated_depth_and_no_sooner() {
    for question in [Question::StackFp, Question::StackDwarf] {
        let mut names = [vec!["f1"], vec!["f2"; question.depth() - 2]].concat();
        for (next, verdict) in [("f2", Fail), ("f1", Pass), ("", Fail)] {
            assert_eq!(judge_at(question, 0x10, 150, &stack(&names)).verdict, verdict);
            names.push(next);
        }
    }
}

#[test]
fn frame_pointers_exclude_a_prologue_and_dwarf_does_not() {
    let by_frame_pointers = judge_at(Question::StackFp, 3, 2, &stack(&["f1", "f2"]));
    assert_eq!(by_frame_pointers.counts, Counts { excluded: 500, ..Counts::default() });
    assert_eq!(by_frame_pointers.verdict, Inconclusive);
    assert_eq!(judge_at(Question::StackDwarf, 3, 2, &stack(&["f1", "f2"])).verdict, Fail);
    assert_eq!(judge_at(Question::StackDwarf, 3, 2, &stack(&["f1", "f2", "f2"])).verdict, Pass);
}

#[test]
fn a_generated_name_is_wrong_for_a_native_sample_and_for_one_that_was_never_taken() {
    let address = |time_ns| if time_ns < 500 { 0x1010 } else { 0x9000 };
    let samples: Vec<_> = (0..=500).map(|time_ns| sample(time_ns, address(time_ns), 1)).collect();
    let truth = establish(&ledger(&[load(0, 1, &[(0x1000, 0x1100)])]), &samples).unwrap();
    let judge = |time_ns, name| {
        let mut stacks: Stacks =
            (0..500).map(|at| ((samples[0].tid, at), stack(&["f1"]))).collect();
        stacks.insert((samples[0].tid, time_ns), stack(&[name]));
        score_stacks(Question::Function, &truth, RULE, &stacks)
    };
    assert_eq!([judge(500, "memcpy").verdict, judge(501, "memcpy").verdict], [Pass; 2]);
    assert_fails(judge(500, "f1"), 1, "no generated code was running and the consumer said `f1`");
    assert_fails(judge(501, "f1"), 1, "no sample was taken and the consumer said `f1`");
}

/// `f1` and then `f2` run at one address, for 3,000 samples each, a microsecond apart. The tool
/// names them rightly, and reports each at the time that `report` gives.
fn judge_own(report: impl Fn(u64) -> Option<u64>) -> Score {
    let at = [(0x1000, 0x1100)];
    let free = serde_json::json!({"entry": "free", "time_ns": 4_000_000, "id": 1});
    let ledgers = ledger(&[load(1_000_000, 1, &at), free, load(4_000_000, 2, &at)]);
    let times_ns = || (1000..7000).map(|us| us * 1000);
    let id = |time_ns| if time_ns < 4_000_000 { 1 } else { 2 };
    let control: Vec<_> = times_ns().map(|it| sample(it, 0x1010, id(it))).collect();
    let own: Vec<_> =
        times_ns().filter_map(|it| Some(sample(report(it)?, 0x1010, id(it)))).collect();
    let name = |it: &jitproof_profile::Sample| format!("f{}", it.register.unwrap());
    let stacks = own.iter().map(|it| ((it.tid, it.time_ns), stack(&[&name(it)]))).collect();
    let [control, truth] = [control, own].map(|samples| establish(&ledgers, &samples).unwrap());
    let graded = grade_all(Question::Function, &truth, &stacks);
    score_own(Question::Function, &truth, &control.hits, RULE, (&stacks, &graded))
}

#[test]
fn a_tool_may_sample_slowly_and_may_not_leave_one_function_out() {
    assert_eq!(judge_own(|it| (it % 5000 == 0).then_some(it)).verdict, Pass);
    let thinned = judge_own(|it| (it < 4_000_000 || it % 2000 == 0).then_some(it));
    assert_fails(
        thinned,
        0,
        "`f2` had 50.0% of jitproof's samples of the same run, and 33.3% of the consumer's",
    );
}

#[test]
fn a_clock_that_is_off_fails_with_the_amount() {
    for (shift_ns, hint) in
        [(-500_000, "0.500 ms or more behind"), (2_000_000, "1.999 ms or more ahead")]
    {
        let score = judge_own(|it| it.checked_add_signed(shift_ns));
        assert!(score.verdict == Fail && score.reason.contains(hint), "{score:?}");
    }
}
