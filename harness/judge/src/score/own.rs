//! The verdict on samples that a tool took for itself. It could choose which to show, so they are
//! also held against the control: our own samples of the same run.

use std::collections::HashMap;
use std::ops::Range;

use jitproof_consumers::text::{excerpt, grouped};
use jitproof_consumers::{Claim, Question, Stacks};

use super::distance::{Distance, SLACK, tally};
use super::grade::{Actual, Grade, Graded};
use super::rule::{Rule, Score};
use super::samples::{however_few, score};
use crate::truth::{Hit, Truth};
use crate::verdict::Verdict;

/// A function should have this many samples before their absence counts...
const MIN_DUE_SAMPLES: f64 = 30.0;
/// ...and then have this part of them.
const MIN_KEPT: f64 = 0.2;

pub(crate) fn score_own(
    question: Question,
    truth: &Truth,
    control: &[Hit],
    rule: Rule,
    (stacks, graded): (&Stacks, &[Graded]),
) -> Score {
    // A wrong clock can take all of its samples out of the run, so a longer run would add none.
    let is_misplaced =
        |it: &Graded| it.grade == Grade::Wrong && !matches!(it.actual, Actual::Generated(_));
    let judge = if graded.iter().any(is_misplaced) { however_few } else { score };
    let mut score = judge(question, truth, rule, graded);
    if score.verdict == Verdict::Fail {
        score.reason.extend(clock_hint(truth, stacks));
    } else if let Some((missing, reason)) = drops(&truth.hits, control) {
        (score.verdict, score.reason) = (Verdict::Fail, reason);
        score.counts.dropped += missing;
        score.counts.samples += missing;
    }
    score
}

/// About how many samples are missing, and the evidence, if some code has clearly too few.
fn drops(hits: &[Hit], control: &[Hit]) -> Option<(u64, String)> {
    let [ours, theirs] = [control.len() as f64, hits.len() as f64];
    if ours == 0.0 || theirs == 0.0 {
        return None;
    }
    let (due, mut got) = (tally(control), HashMap::<_, _>::from_iter(tally(hits)));
    let share =
        |&(name, count): &(_, f64)| (count / ours, got.remove(&name).unwrap_or(0.0) / theirs);
    let mut shares: Vec<_> = due.iter().map(share).collect();
    shares.push((0.0, got.values().sum::<f64>() / theirs));

    let distance = Distance::new(&shares, [ours, theirs]);
    let is_starved = |&(due, got): &(f64, f64)| {
        due * ours.min(theirs) >= MIN_DUE_SAMPLES && got < due * MIN_KEPT
    };
    if distance.lower <= SLACK && !shares.iter().any(is_starved) {
        return None;
    }
    let lack = |(due, got): &(f64, f64)| due - got;
    let ((name, _), (due, got)) =
        due.iter().zip(&shares).max_by(|a, b| lack(a.1).total_cmp(&lack(b.1)))?;
    let name = name.map_or("unannounced code".into(), |name| format!("`{}`", excerpt(name)));
    let missing = (theirs * distance.seen / (1.0 - distance.seen).max(SLACK)).ceil() as u64;
    let reason = format!(
        "it leaves out about {} samples. For example, {name} had {:.1}% of jitproof's samples of \
         the same run, and {:.1}% of the consumer's",
        grouped(missing),
        100.0 * due,
        100.0 * got
    );
    Some((missing, reason))
}

/// A sentence, if one shift of the tool's clock would put every name that it gave in its place.
fn clock_hint(truth: &Truth, stacks: &Stacks) -> Option<String> {
    let mut stays: HashMap<_, Vec<_>> = HashMap::new();
    truth
        .stays
        .iter()
        .for_each(|stay| stays.entry(stay.code.name.as_bytes()).or_default().push(stay));
    let places = truth.hits.iter().map(|hit| &hit.place);
    let places = places.chain(&truth.native).chain(truth.impossible.iter().map(|(place, _)| place));

    let mut shifts_ns = i128::MIN..i128::MAX;
    for place in places {
        let Claim::Function(Some(name)) = Claim::of(Question::Function, stacks.get(&place.key())?)
        else {
            continue;
        };
        let Some(stays) = stays.get(&*name) else { continue };
        let here =
            stays.iter().filter(|it| it.pid == place.pid && it.addresses.contains(&place.address));
        let times_ns = here.map(|it| it.times_ns.clone());
        let Range { start, end } =
            times_ns.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))?;
        let [start, end] = [start, end].map(|it| i128::from(it) - i128::from(place.time_ns));
        shifts_ns = shifts_ns.start.max(start)..shifts_ns.end.min(end);
    }
    let (least_ns, way) = match shifts_ns {
        _ if shifts_ns.is_empty() || shifts_ns.contains(&0) => return None,
        Range { start: 1.., .. } => (shifts_ns.start, "behind"),
        _ => (1 - shifts_ns.end, "ahead"),
    };
    Some(format!(
        ". Its names would fit if its clock were {:.2} ms or more {way}; it must be CLOCK_MONOTONIC",
        least_ns as f64 / 1e6
    ))
}
