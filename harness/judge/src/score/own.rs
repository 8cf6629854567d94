//! The verdict on samples that a tool took for itself. It could choose which to show, so they are
//! also held against the control: our own samples of the same run.

use std::collections::{BTreeMap, HashMap};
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
    } else if let Some((missing, reason)) =
        drops(&truth.hits, control).or_else(|| blind_spot(question, &truth.hits, control))
    {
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
    if distance.lower <= SLACK && !shares.iter().any(|&it| is_starved(it, ours.min(theirs))) {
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

/// `samples` is the count of the sampler that took fewer.
fn is_starved((due, got): (f64, f64), samples: f64) -> bool {
    due * samples >= MIN_DUE_SAMPLES && got < due * MIN_KEPT
}

/// The same for a part of some code: one half of its time, or one of its lines. Samplers differ in
/// which instructions they land on, so only a part that is nearly left out counts.
fn blind_spot(question: Question, hits: &[Hit], control: &[Hit]) -> Option<(u64, String)> {
    let mut times_ns = HashMap::<_, Vec<_>>::new();
    control
        .iter()
        .for_each(|hit| times_ns.entry(&hit.code.name).or_default().push(hit.place.time_ns));
    let mut shares = BTreeMap::<_, [f64; 2]>::new();
    for (side, own) in [control, hits].into_iter().enumerate() {
        for Hit { code, place, line, .. } in own {
            let is_early =
                times_ns.get(&code.name).is_some_and(|it| place.time_ns < it[it.len() / 2]);
            let half = if is_early { "the first half" } else { "the second half" };
            let line = line
                .as_ref()
                .filter(|_| question == Question::Line)
                .map(|it| format!("line {}", it.1));
            for part in [half.to_owned()].into_iter().chain(line) {
                shares.entry((&code.name, part)).or_default()[side] += 1.0 / own.len() as f64;
            }
        }
    }
    let fewer = hits.len().min(control.len()) as f64;
    let ((name, part), [due, got]) =
        shares.into_iter().find(|(_, shares)| is_starved((*shares).into(), fewer))?;
    let reason = format!(
        "it leaves out {part} of `{}`, which had {:.1}% of jitproof's samples of the same run, and {:.1}% of the consumer's",
        excerpt(name),
        100.0 * due,
        100.0 * got
    );
    Some((((due - got) * hits.len() as f64).ceil() as u64, reason))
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
        ". Its names would fit if its clock were {:.3} ms or more {way}; it must be CLOCK_MONOTONIC",
        (least_ns as f64 / 1e6).max(0.001)
    ))
}
