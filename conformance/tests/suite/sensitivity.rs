//! A judge that cannot fail is worthless. These tests see it fail.

use jitproof_conformance::SCENARIOS;
use jitproof_judge::{Scenario, Status, Suite, Verdict};
use jitproof_vm::Fault;
use libtest_mimic::{Completion, Failed, Trial};

use crate::availability::Availability;
use crate::cells::{cell, check, named};

const BY_NAME: &[&str] = &["builtin", "builtin-jitdump", "perf-jitdump", "samply"];
const DEBUGGERS: &[&str] = &["gdb", "lldb"];

/// Each fault, with a scenario and a level that catch it, and for which consumers.
const FAULTS: &[(Fault, &str, &str, &[&str])] = &[
    (Fault::DropMove, "move", "function", BY_NAME),
    (Fault::DropFree, "free", "function", BY_NAME),
    (Fault::DropFree, "free", "function", DEBUGGERS),
    (Fault::LateLoad, "reuse", "function", BY_NAME),
    (Fault::ShortSize, "static", "function", BY_NAME),
    (Fault::DropStubs, "stubs", "function", BY_NAME),
    (Fault::DropStubs, "static", "stack::fp", &["builtin", "perf-map"]),
    (Fault::ShiftLines, "static", "line", BY_NAME),
    (Fault::DropInlines, "inlining", "inline", &["builtin", "perf-image", "gdb", "lldb"]),
    (Fault::WrongInline, "inlining", "inline", &["builtin", "perf-image", "gdb"]),
    (
        Fault::BadUnwind,
        "no-frame-pointers",
        "stack::dwarf",
        &["builtin", "builtin-jitdump", "perf-jitdump", "perf-image", "gdb"],
    ),
];

pub(crate) fn trials(availability: &Availability) -> Vec<Trial> {
    let mut trials = Vec::new();
    for &(fault, scenario, level, consumers) in FAULTS {
        for &consumer in consumers {
            let name = format!("fault::{fault}::{consumer}::{level}");
            trials.push(availability.trial(name, consumer, move || {
                turns_a_pass_into_a_failure(fault, scenario, consumer, level)
            }));
        }
    }
    let control = "control::perf-map::names_reused_addresses_wrongly";
    trials.extend([
        availability.trial(control.into(), "perf-map", a_map_names_reused_addresses_wrongly),
        Trial::test("judge::a_broken_promise_is_an_error", a_broken_promise_is_an_error),
        Trial::test("judge::the_ledger_is_held_against_the_source", a_wrong_statement_is_an_error),
        Trial::test("judge::promises_outlast_a_change_of_rate", promises_outlast_a_change_of_rate),
        Trial::test("judge::a_short_scenario_runs_longer", a_short_scenario_runs_longer),
        Trial::test("judge::an_idle_scenario_is_inconclusive", an_idle_scenario_is_inconclusive),
    ]);
    trials
}

pub(crate) fn turns_a_pass_into_a_failure(
    fault: Fault,
    scenario: &'static str,
    consumer: &'static str,
    level: &str,
) -> Result<Completion, Failed> {
    let sound = cell(scenario, consumer, level)?;
    if matches!(sound.verdict, Verdict::Skipped | Verdict::Unsupported) {
        return Ok(Completion::ignored_with(sound.reason));
    }
    if sound.excused {
        return Ok(Completion::ignored_with("this version fails without the fault"));
    }
    assert_eq!(sound.verdict, Verdict::Pass, "{sound:?}");
    let faulty = check(scenario, &[consumer], Some(fault))?;
    assert_eq!((faulty.status(), faulty.oracle.disagreed), (Status::Finding, 0), "{faulty:?}");
    let cell = named(&faulty, &sound.name())?;
    assert_eq!(cell.verdict, Verdict::Fail, "{cell:?}");
    Ok(Completion::Completed)
}

fn a_map_names_reused_addresses_wrongly() -> Result<Completion, Failed> {
    let cell = cell("reuse", "perf-map", "function")?;
    assert!(
        cell.verdict == Verdict::Fail && cell.counts.is_some_and(|counts| counts.wrong > 0),
        "{cell:?}"
    );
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

/// To the judge, a wrong statement and a mistake in the compiler's tables look alike.
fn a_wrong_statement_is_an_error() -> Result<(), Failed> {
    let source = source_of("inlining")?;
    for (right, wrong) in [("line = 19", "line = 20"), ("[\"middle\", 27]", "[\"middle\", 26]")] {
        assert!(source.contains(right));
        let cell = judge_whole(&source.replacen(right, wrong, 1))?;
        assert_eq!(cell.verdict, Verdict::Error, "{cell:?}");
        let truth = "on line 19 with `outer` inlined at line 37, and in that `middle` inlined at \
                     line 27, and in that `inner` inlined at line 23";
        assert!(
            cell.reason.contains("the ledger puts") && cell.reason.ends_with(truth),
            "{cell:?}"
        );
    }
    Ok(())
}

/// These state shares of several functions. A clock that slows down halfway gives the samples of a
/// sampler that speeds up, as one does when the machine's load falls.
fn promises_outlast_a_change_of_rate() -> Result<(), Failed> {
    const CLOCK: &str = "fn uneven_us() {
      let now = cpu_us();
      if now < 60000 { return now; }
      return 60000 + (now - 60000) / 8;
    }";
    for name in ["identical-bytes", "short-names", "awkward-names"] {
        let cell = judge_whole(&(source_of(name)?.replace("cpu_us()", "uneven_us()") + CLOCK))?;
        assert_eq!(cell.verdict, Verdict::Pass, "{name}: {cell:?}");
    }
    Ok(())
}

fn a_short_scenario_runs_longer() -> Result<(), Failed> {
    // 30 ms gives at most 240 samples, and 16 times as long gives plenty.
    let cell = judge(
        "fn main() {
           let end = cpu_us() + 30000;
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

fn source_of(scenario: &str) -> Result<&'static str, Failed> {
    Ok(SCENARIOS.iter().find(|(name, _)| *name == scenario).ok_or("it is gone")?.1)
}

fn judge(source: &str) -> Result<jitproof_judge::Cell, Failed> {
    judge_whole(&format!("// A test.\n{source}"))
}

fn judge_whole(text: &str) -> Result<jitproof_judge::Cell, Failed> {
    let mut check = Suite::parse(&[], &[])?.check_of([Scenario::parse("test", text)?]);
    check.consumers = vec!["builtin".into()];
    Ok(check.run(&|_| {})?.cells.remove(0))
}
