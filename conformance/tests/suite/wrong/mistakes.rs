//! The mistakes, and where each must be caught.

use std::collections::HashMap;

use jitproof_conformance::SCENARIOS;
use jitproof_consumers::Question::{self, Function, Inline, Line, StackDwarf, StackFp};
use jitproof_consumers::{Frame, Name};

use super::profiler::Method::{self, OwnSamples, Samples, Stops, Totals};
use super::profiler::Seen;

pub(super) struct Wrong {
    pub(super) method: Method,
    pub(super) name: &'static str,
    pub(super) mistake: fn(&mut Seen),
    pub(super) question: Question,
    pub(super) scenarios: &'static [&'static str],
    /// A part of the reason for its failure.
    pub(super) says: &'static str,
}

/// Those with several hot functions.
const SEVERAL: &[&str] = &[
    "static",
    "reuse",
    "reuse-partial",
    "move",
    "compact",
    "identical-bytes",
    "tier-up",
    "deopt",
    "dense",
    "threads",
    "fork",
    "exec",
    "memory-private",
    "short-names",
    "awkward-names",
];
/// Those in which hot code takes the address of other hot code.
const REUSING: &[&str] = &["reuse", "move", "identical-bytes", "exec"];
/// All but `dense`, whose functions are one line long, and `churn`, whose functions get
/// one sample.
const WITH_LINES: &[&str] = &{
    let mut names = [""; SCENARIOS.len() - 2];
    let (mut from, mut to) = (0, 0);
    while from < SCENARIOS.len() {
        if !matches!(SCENARIOS[from].0.as_bytes(), b"dense" | b"churn") {
            (names[to], to) = (SCENARIOS[from].0, to + 1);
        }
        from += 1;
    }
    names
};

macro_rules! wrong {
    ($($method:ident $mistake:ident: $question:ident $scenarios:expr, $says:literal;)*) => {
        &[$(Wrong {
            method: $method,
            name: stringify!($mistake),
            mistake: $mistake,
            question: $question,
            scenarios: $scenarios,
            says: $says,
        }),*]
    };
}

/// Those of one method are together.
pub(super) const ALL: &[Wrong] = wrong! {
    Samples keeps_the_first_name_of_an_address: Function REUSING, "got a wrong name";
    Samples names_native_code_as_generated: Function &["static", "stubs"], "no generated code was";
    Samples invents_samples: Function &["static"], "no sample was taken";
    Samples drops_one_in_a_hundred: Function &["static"], "went unreported";
    Samples cuts_long_names: Function &["awkward-names"], "got a wrong name";
    Samples knows_one_line_for_each_function: Line WITH_LINES, "got a wrong line";
    Samples gives_native_code_a_line: Line &["static"], "no generated code was";
    Samples forgets_inlined_calls: Inline &["inlining", "move-lines"], "nothing inlined";
    Samples turns_inlined_calls_round: Inline &["inlining"], "wrong inlined calls";
    Samples skips_the_first_caller: StackFp &["static", "deep-recursion"], "got a wrong stack";
    Samples invents_outer_frames: StackDwarf &["static", "native-frames"], "got a wrong stack";
    Samples makes_up_a_name: StackDwarf &["static"], "ghost";
    Samples stops_at_native_code: StackDwarf &["native-frames"], "incomplete stack";
    Stops keeps_the_first_name_of_an_address: Function &["reuse"], "got a wrong name";
    Stops knows_one_line_for_each_function: Line &["reuse-partial"], "got a wrong line";
    Stops skips_the_first_caller: StackDwarf &["reuse"], "got a wrong stack";
    OwnSamples drops_what_it_cannot_name: Function REUSING, "leaves out";
    OwnSamples drops_most_of_one_function: Function &["static", "reuse", "move"], "leaves out";
    OwnSamples drops_the_first_half: Function &["static", "churn"], "leaves out";
    OwnSamples is_blind_after_each_load: Function &["reuse"], "first half";
    OwnSamples gives_each_function_one_address: Line &["static"], "leaves out line";
    OwnSamples has_a_clock_2_ms_behind: Function &["reuse", "move", "churn"], "or more behind";
    OwnSamples has_a_clock_2_ms_ahead: Function &["reuse", "move", "churn"], "or more ahead";
    OwnSamples has_another_clock: Function &["static"], "CLOCK_MONOTONIC";
    OwnSamples skips_the_first_caller: StackFp &["static"], "got a wrong stack";
    OwnSamples forgets_inlined_calls: Inline &["move-lines"], "nothing inlined";
    Totals takes_the_name_before: Function SEVERAL, "has the wrong name";
    Totals gives_a_tenth_to_native_code: Function &["static", "reuse", "tier-up"], "has the wrong name";
    Totals keeps_the_first_name_of_an_address: Function REUSING, "has the wrong name";
    Totals drops_most_of_one_function: Function &["static", "reuse"], "has the wrong name";
};

/// That of the compiled function that was running.
fn name(frames: &[Frame]) -> Name {
    frames.iter().find(|it| !it.is_inlined)?.name.clone()
}

fn is_generated(frames: &[Frame]) -> bool {
    frames
        .first()
        .is_some_and(|top| top.line.as_ref().is_some_and(|(file, _)| file.ends_with(b".toy")))
        || name(frames).is_some_and(|name| name.starts_with(b"stub:"))
}

fn generated(seen: &mut Seen) -> impl Iterator<Item = &mut Vec<Frame>> {
    seen.iter_mut().map(|it| &mut it.1).filter(|frames| is_generated(frames))
}

fn named(name: Name) -> Frame {
    Frame { name, ..Frame::default() }
}

/// Those with a fiftieth of the samples, in the order of their first.
fn hot_names(seen: &mut Seen) -> Vec<Name> {
    let all: Vec<_> = generated(seen).map(|frames| name(frames)).collect();
    let mut counts = HashMap::<_, usize>::new();
    all.iter().for_each(|name| *counts.entry(name).or_default() += 1);
    all.iter()
        .filter(|name| counts.remove(name).is_some_and(|it| 50 * it > all.len()))
        .cloned()
        .collect()
}

fn keeps_the_first_name_of_an_address(seen: &mut Seen) {
    let mut first = HashMap::new();
    for (sample, frames) in seen {
        // In steps of 64 bytes, since a debugger's few stops may not meet at one instruction.
        *frames = first.entry(sample.address / 64).or_insert_with(|| frames.clone()).clone();
    }
}

fn takes_the_name_before(seen: &mut Seen) {
    let hot = hot_names(seen);
    for frames in generated(seen) {
        if let Some(index) = hot.iter().position(|it| *it == name(frames)) {
            *frames = vec![named(hot[(index + hot.len() - 1) % hot.len()].clone())];
        }
    }
}

fn gives_a_tenth_to_native_code(seen: &mut Seen) {
    generated(seen).step_by(10).for_each(|frames| *frames = vec![named(Some(b"memcpy".into()))]);
}

fn names_native_code_as_generated(seen: &mut Seen) {
    let hot = hot_names(seen).remove(0);
    seen.iter_mut()
        .filter(|it| !is_generated(&it.1))
        .for_each(|it| it.1 = vec![named(hot.clone())]);
}

fn gives_native_code_a_line(seen: &mut Seen) {
    let frame = Frame { line: Some((b"program.toy".into(), 1)), ..Frame::default() };
    seen.iter_mut().filter(|it| !is_generated(&it.1)).for_each(|it| it.1 = vec![frame.clone()]);
}

fn invents_samples(seen: &mut Seen) {
    let mut copies = seen.clone();
    copies.iter_mut().for_each(|(sample, _)| sample.time_ns += 1);
    seen.extend(copies);
}

fn drops_one_in_a_hundred(seen: &mut Seen) {
    let mut numbers = 0..;
    seen.retain(|_| numbers.next().is_some_and(|number| number % 100 != 0));
}

/// It knows only the last code at each address, as a reader of a map does.
fn drops_what_it_cannot_name(seen: &mut Seen) {
    let last: HashMap<_, _> =
        seen.iter().map(|(it, frames)| (it.address / 64, name(frames))).collect();
    seen.retain(|(sample, frames)| last[&(sample.address / 64)] == name(frames));
}

fn drops_most_of_one_function(seen: &mut Seen) {
    let (victim, mut numbers) = (hot_names(seen).remove(0), 0..);
    seen.retain(|it| {
        name(&it.1) != victim || numbers.next().is_some_and(|number| number % 10 == 0)
    });
}

fn drops_the_first_half(seen: &mut Seen) {
    seen.drain(..seen.len() / 2);
}

fn has_a_clock_2_ms_behind(seen: &mut Seen) {
    seen.iter_mut().for_each(|(sample, _)| sample.time_ns -= 2_000_000);
}

fn has_a_clock_2_ms_ahead(seen: &mut Seen) {
    seen.iter_mut().for_each(|(sample, _)| sample.time_ns += 2_000_000);
}

fn has_another_clock(seen: &mut Seen) {
    seen.iter_mut().for_each(|(sample, _)| sample.time_ns += 1 << 60);
}

fn cuts_long_names(seen: &mut Seen) {
    generated(seen)
        .flatten()
        .flat_map(|frame| &mut frame.name)
        .for_each(|name| name.truncate(1024));
}

/// The line is that of the function's most samples.
fn knows_one_line_for_each_function(seen: &mut Seen) {
    let mut counts = HashMap::<_, HashMap<_, usize>>::new();
    for frames in generated(seen) {
        *counts.entry(name(frames)).or_default().entry(frames[0].line.clone()).or_default() += 1;
    }
    for frames in generated(seen) {
        frames[0].line =
            counts[&name(frames)].iter().max_by_key(|it| it.1).and_then(|it| it.0.clone());
    }
}

fn forgets_inlined_calls(seen: &mut Seen) {
    generated(seen).for_each(|frames| frames.retain(|frame| !frame.is_inlined));
}

fn turns_inlined_calls_round(seen: &mut Seen) {
    for frames in generated(seen) {
        let inlined = frames.iter().take_while(|frame| frame.is_inlined).count();
        frames[..inlined].reverse();
    }
}

fn skips_the_first_caller(seen: &mut Seen) {
    generated(seen).filter(|frames| frames.len() > 1).for_each(|frames| _ = frames.remove(1));
}

fn invents_outer_frames(seen: &mut Seen) {
    generated(seen).for_each(|frames| frames.push(named(name(frames))));
}

fn stops_at_native_code(seen: &mut Seen) {
    let is_entry =
        |frame: &Frame| frame.name.as_ref().is_some_and(|it| it.starts_with(b"stub:entry"));
    generated(seen).for_each(|frames| {
        frames.truncate(frames.iter().position(is_entry).map_or(0, |at| at + 1))
    });
}

fn makes_up_a_name(seen: &mut Seen) {
    generated(seen).for_each(|frames| frames.push(named(Some(b"baseline:ghost#99".into()))));
}

fn is_blind_after_each_load(seen: &mut Seen) {
    let mut to_drop = HashMap::<_, f64>::new();
    generated(seen).for_each(|frames| *to_drop.entry(name(frames)).or_default() += 0.6);
    seen.retain(|it| {
        to_drop.get_mut(&name(&it.1)).is_none_or(|left| {
            *left -= 1.0;
            *left < 0.0
        })
    });
}

fn gives_each_function_one_address(seen: &mut Seen) {
    let mut first = HashMap::new();
    for (sample, frames) in seen.iter_mut().filter(|it| is_generated(&it.1)) {
        (sample.address, *frames) =
            first.entry(name(frames)).or_insert((sample.address, frames.clone())).clone();
    }
}
