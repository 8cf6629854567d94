//! The verdict on answers for single samples.

use jitproof_consumers::text::grouped;
use jitproof_consumers::{Level, Question};

use super::grade::{Grade, Graded, is_excluded};
use super::rule::{Rule, Score};
use crate::truth::{Hit, Truth};
use crate::verdict::{Counts, Verdict};

/// Why these samples are too few for a verdict, if they are.
pub(crate) fn shortfall(question: Question, hits: &[Hit], rule: Rule) -> Option<String> {
    let judged: Vec<_> = hits.iter().filter(|hit| !is_excluded(question, hit)).collect();
    let besides = match hits.len() - judged.len() {
        0 => String::new(),
        excluded => format!(", apart from {} that are excluded", grouped(excluded as u64)),
    };
    let (minimum, unit) = rule.minimum();
    if judged.len() < minimum {
        let count = judged.len();
        return Some(format!(
            "a verdict needs {minimum} {unit} in generated code, and there were {count}{besides}"
        ));
    }
    let has_sample = |phase: &str| judged.iter().any(|hit| hit.phase.as_deref() == Some(phase));
    let missed = rule.phases.iter().find(|phase| !has_sample(phase))?;
    Some(format!("no sample fell in generated code during the phase {missed:?}{besides}"))
}

pub(crate) fn score(question: Question, truth: &Truth, rule: Rule, graded: &[Graded]) -> Score {
    let score = however_few(question, truth, rule, graded);
    match shortfall(question, &truth.hits, rule) {
        Some(reason) => {
            Score { counts: score.counts, ..Score::plain(Verdict::Inconclusive, reason) }
        }
        None => score,
    }
}

pub(super) fn however_few(
    question: Question,
    truth: &Truth,
    rule: Rule,
    graded: &[Graded],
) -> Score {
    let mut counts = Counts::default();
    for &Graded { grade, .. } in graded {
        counts.samples += u64::from(grade != Grade::Excluded);
        *match grade {
            Grade::Excluded => &mut counts.excluded,
            Grade::Right => &mut counts.right,
            Grade::Wrong => &mut counts.wrong,
            Grade::Unnamed => &mut counts.unnamed,
            Grade::Dropped => &mut counts.dropped,
        } += 1;
    }
    let first_of_worst = graded.iter().rev().max_by_key(|sample| sample.grade);
    let Some(worst) = first_of_worst.filter(|_| !rule.is_met_by(counts)) else {
        return Score { counts, ..Score::plain(Verdict::Pass, String::new()) };
    };
    let mistakes = mistakes(question.level(), counts, rule.minimum().1);
    let reason = format!("{mistakes}. For example, {}", worst.sentence(truth));
    Score { verdict: Verdict::Fail, counts, reason, example: Some(worst.example(truth).into()) }
}

fn mistakes(level: Level, counts: Counts, unit: &str) -> String {
    let (wrong, unnamed) = match level {
        Level::Function => ("got a wrong name", "got no name"),
        Level::Line => ("got a wrong line", "got no line"),
        Level::Inline => ("got wrong inlined calls", "got no answer"),
        Level::Stack => ("got a wrong stack", "got an incomplete stack"),
    };
    let kinds =
        [(counts.wrong, wrong), (counts.unnamed, unnamed), (counts.dropped, "went unreported")];
    let present = kinds.iter().filter(|(count, _)| *count > 0);
    let parts: Vec<_> = present.map(|(n, what)| format!("{} {what}", grouped(*n))).collect();
    format!("of {} {unit}, {}", grouped(counts.samples), parts.join(" and "))
}
