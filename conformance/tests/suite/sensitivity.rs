//! A judge that cannot fail is worthless. These tests see it fail.

use jitproof_judge::{Check, Level, Scenario, Status, Verdict};
use jitproof_vm::Fault;
use libtest_mimic::{Completion, Failed, Trial};

use crate::availability::Availability;
use crate::cells::{cell, check};

const FAULTS: [(Fault, &str); 4] = [
    (Fault::DropMove, "move"),
    (Fault::DropFree, "free"),
    (Fault::LateLoad, "reuse"),
    (Fault::ShortSize, "static"),
];

pub(crate) fn trials(availability: &Availability) -> Vec<Trial> {
    let mut trials = Vec::new();
    for (fault, scenario) in FAULTS {
        for consumer in ["builtin", "builtin-jitdump", "perf-jitdump"] {
            let name = format!("fault::{fault}::{consumer}");
            trials.push(availability.trial(name, consumer, move || {
                turns_a_pass_into_a_failure(fault, scenario, consumer)
            }));
        }
    }
    let control = "control::perf-map::names_reused_addresses_wrongly";
    trials.extend([
        availability.trial(control.into(), "perf-map", a_map_names_reused_addresses_wrongly),
        Trial::test("judge::a_broken_promise_is_an_error", a_broken_promise_is_an_error),
        Trial::test("judge::a_short_scenario_runs_longer", a_short_scenario_runs_longer),
        Trial::test("judge::an_idle_scenario_is_inconclusive", an_idle_scenario_is_inconclusive),
    ]);
    trials
}

fn turns_a_pass_into_a_failure(
    fault: Fault,
    scenario: &'static str,
    consumer: &'static str,
) -> Result<Completion, Failed> {
    let sound = cell(scenario, consumer, Level::Function)?;
    if sound.excused {
        return Ok(Completion::ignored_with("this version fails without the fault"));
    }
    assert_eq!(sound.verdict, Verdict::Pass, "{sound:?}");
    let faulty = check(scenario, consumer, Some(fault))?;
    assert_eq!(faulty.cells[0].verdict, Verdict::Fail, "{faulty:?}");
    assert_eq!((faulty.status(), faulty.oracle.disagreed), (Status::Finding, 0), "{faulty:?}");
    Ok(Completion::Completed)
}

fn a_map_names_reused_addresses_wrongly() -> Result<Completion, Failed> {
    let cell = cell("reuse", "perf-map", Level::Function)?;
    assert!(cell.verdict == Verdict::Fail && cell.counts.wrong > 0, "{cell:?}");
    Ok(Completion::Completed)
}

fn a_broken_promise_is_an_error() -> Result<(), Failed> {
    let cell = judge("//! at-least = { moves = 5 }\nfn main() {}")?;
    assert_eq!(
        (cell.verdict, &*cell.reason),
        (Verdict::Error, "the scenario promises 5 moves and made 0")
    );
    Ok(())
}

fn a_short_scenario_runs_longer() -> Result<(), Failed> {
    // 60 ms gives at most 240 samples, and 16 times as long gives plenty.
    let cell = judge(
        "fn main() {
           let end = cpu_us() + 60000;
           while cpu_us() < end { let i = 0; while i < 100000 { i = i + 1; } }
         }",
    )?;
    assert_eq!(cell.verdict, Verdict::Pass, "{cell:?}");
    Ok(())
}

fn an_idle_scenario_is_inconclusive() -> Result<(), Failed> {
    let cell = judge("fn main() {}")?;
    assert!(cell.verdict == Verdict::Inconclusive && cell.is_unexpected(), "{cell:?}");
    Ok(())
}

fn judge(source: &str) -> Result<jitproof_judge::Cell, Failed> {
    let mut check = Check::new(vec![Scenario::parse("test", &format!("// A test.\n{source}"))?]);
    check.consumers = vec!["builtin".into()];
    Ok(check.run(&|_| {})?.cells.remove(0))
}
