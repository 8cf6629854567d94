//! The models of VTune and uProf: each must catch the faults that it can see.

use jitproof_consumers::Kind;
use jitproof_judge::Verdict;
use jitproof_vm::Fault;
use libtest_mimic::{Completion, Failed, Trial};

use crate::availability::Availability;
use crate::cells::cell;
use crate::sensitivity::turns_a_pass_into_a_failure;

/// Each fault, with the scenario that catches it, and the level for VTune's model and for uProf's.
const FAULTS: [(Fault, &str, &str, Option<&str>); 8] = [
    (Fault::DropMove, "move", "function", None),
    (Fault::DropFree, "free", "function", None),
    (Fault::LateLoad, "reuse", "function", None),
    (Fault::ShortSize, "static", "function", IMAGE),
    (Fault::DropStubs, "stubs", "function", IMAGE),
    (Fault::ShiftLines, "static", "line", None),
    (Fault::DropInlines, "inlining", "inline", None),
    (Fault::WrongInline, "inlining", "inline", None),
];
const IMAGE: Option<&str> = Some("function::image");

pub(crate) fn trials(availability: &Availability) -> Vec<Trial> {
    let mut trials = Vec::new();
    for (fault, scenario, vtune, uprof) in FAULTS {
        for (consumer, level) in [("vtune-model", Some(vtune)), ("uprof-model", uprof)] {
            trials.extend(level.map(|level| {
                let test = move || turns_a_pass_into_a_failure(fault, scenario, consumer, level);
                availability.trial(format!("fault::{fault}::{consumer}::{level}"), consumer, test)
            }));
        }
    }
    let mut add = |consumer, name: &str, test: fn() -> Result<Completion, Failed>| {
        trials.push(availability.trial(format!("model::{consumer}::{name}"), consumer, test));
    };
    add("vtune-model", "says_what_it_assumes", vtune_says_what_it_assumes);
    add("uprof-model", "keeps_no_times", uprof_keeps_no_times);
    trials
}

fn vtune_says_what_it_assumes() -> Result<Completion, Failed> {
    let cell = cell("static", "vtune-model", "function")?;
    assert!(cell.kind == Kind::Model && cell.reason.contains("not VTune. It assumes"), "{cell:?}");
    Ok(Completion::Completed)
}

fn uprof_keeps_no_times() -> Result<Completion, Failed> {
    let cell = cell("reuse", "uprof-model", "function::image")?;
    // If jitproof's version were not listed, every failure of the model would be excused.
    assert_eq!((cell.kind, cell.expected, cell.excused), (Kind::Model, Verdict::Fail, false));
    assert!(cell.counts.is_some_and(|n| n.right < n.samples / 2), "{cell:?}");
    assert!(cell.reason.contains("keeps no times"), "{cell:?}");
    Ok(Completion::Completed)
}
