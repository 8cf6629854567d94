//! The matrix, and the witness's audit of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock};

use jitproof_conformance::{EXPECTATIONS, SCENARIOS};
use jitproof_consumers::shipped;
use jitproof_judge::{Cell, Oracle, Report, Suite, Verdict};
use jitproof_vm::Fault;
use libtest_mimic::{Arguments, Completion, Failed, Trial};

use crate::availability::Availability;
use crate::results;

const MIN_WITNESSED: u64 = 10_000;
/// One for each sampler. A disagreement under any other consumer makes its own cells `error`.
const AUDITED: [&str; 2] = ["builtin", "perf-map"];

/// For each scenario, the consumers whose cells the command line selects. They are judged in one
/// check, where they share recordings.
static SELECTED: OnceLock<BTreeMap<&str, Vec<&str>>> = OnceLock::new();

pub(crate) fn trials(availability: &Availability, args: &Arguments) -> Vec<Trial> {
    let (mut trials, mut audited, mut selected) = (Vec::new(), Vec::new(), BTreeMap::new());
    let suite = Suite::parse(SCENARIOS, EXPECTATIONS).expect("the suite is well-formed");
    for (&(name, _), scenario) in SCENARIOS.iter().zip(suite.scenarios()) {
        let (mut row, mut chosen) = (Vec::new(), Vec::new());
        for consumer in shipped().map(|consumer| consumer.about().name) {
            let (is_here, is_required) =
                (availability.has(consumer), availability.requires(consumer));
            audited.extend((is_here && AUDITED.contains(&consumer)).then_some((name, consumer)));
            for cell_name in scenario.cell_names(consumer) {
                let trial = availability.trial(cell_name.clone(), consumer, move || {
                    let report = report(name, consumer)?;
                    let cell = named(&report, &cell_name)?;
                    results::save(&report, &cell)?;
                    is_as_expected(&cell, is_required)
                });
                if is_here && !args.is_filtered_out(&trial) && !chosen.contains(&consumer) {
                    chosen.push(consumer);
                }
                row.push(trial);
            }
        }
        selected.insert(name, chosen);
        trials.extend(row.into_iter().enumerate());
    }
    SELECTED.set(selected).expect("the tests are listed once");
    // A scenario's cells wait for the same report, so side by side they would leave cores idle.
    trials.sort_by_key(|&(position, _)| position);
    let mut trials: Vec<_> = trials.into_iter().map(|(_, trial)| trial).collect();
    trials.push(Trial::test("witness::agrees_with_the_ledger", move || audit(&audited)));
    trials
}

pub(crate) fn is_as_expected(cell: &Cell, is_required: bool) -> Result<Completion, Failed> {
    if cell.verdict == Verdict::Skipped && !is_required {
        return Ok(Completion::ignored_with(&cell.reason));
    }
    if cell.verdict == Verdict::Unsupported {
        return Ok(Completion::ignored_with(format!("unsupported: {}", cell.reason)));
    }
    if cell.by_chance {
        return Ok(Completion::ignored_with(format!("by chance: {}", cell.explanation())));
    }
    // A consumer that is required must be of a version that has expectations.
    if cell.excused && !is_required {
        return Ok(Completion::ignored_with(format!("excused: {}", cell.explanation())));
    }
    if cell.verdict != cell.expected {
        let Cell { scenario, consumer, verdict, expected, .. } = cell;
        return Err(format!(
            "expected {expected}, got {verdict}\n{}\nTo keep the files: cargo run --release -- \
             check --scenario {scenario} --consumer {consumer} --out DIR",
            cell.explanation()
        )
        .into());
    }
    Ok(Completion::Completed)
}

fn audit(matrix: &[(&'static str, &'static str)]) -> Result<(), Failed> {
    let mut oracle = Oracle::default();
    let checks: BTreeSet<_> = matrix.iter().map(|&(row, it)| (row, judged_with(row, it))).collect();
    for (scenario, consumers) in checks {
        oracle += report(scenario, consumers[0])?.oracle;
    }
    assert!(oracle.disagreed == 0 && oracle.witnessed >= MIN_WITNESSED, "{oracle:?}");
    // An exemption that swallowed the samples would make the audit empty.
    assert!(oracle.exempt < oracle.witnessed, "{oracle:?}");
    Ok(())
}

/// A cell with no fault planted. `level` is as in its name, such as `stack::fp`.
pub(crate) fn cell(
    scenario: &'static str,
    consumer: &'static str,
    level: &str,
) -> Result<Cell, Failed> {
    named(&*report(scenario, consumer)?, &format!("{scenario}::{consumer}::{level}"))
}

pub(crate) fn named(report: &Report, name: &str) -> Result<Cell, Failed> {
    let cell = report.cells.iter().find(|cell| cell.name() == name);
    cell.cloned().ok_or_else(|| "the report lacks the cell".into())
}

/// The consumers of the check that `consumer` is in.
fn judged_with(scenario: &str, consumer: &'static str) -> Vec<&'static str> {
    let selected = SELECTED.get().and_then(|selected| selected.get(scenario));
    selected.filter(|all| all.contains(&consumer)).cloned().unwrap_or_else(|| vec![consumer])
}

/// Tests in one process share the work.
fn report(scenario: &'static str, consumer: &'static str) -> Result<Arc<Report>, Failed> {
    type Slot = Arc<OnceLock<Result<Arc<Report>, Failed>>>;
    static REPORTS: Mutex<BTreeMap<(&str, &str), Slot>> = Mutex::new(BTreeMap::new());
    let consumers = judged_with(scenario, consumer);
    let slot = REPORTS.lock()?.entry((scenario, consumers[0])).or_default().clone();
    slot.get_or_init(|| check(scenario, &consumers, None).map(Arc::new)).clone()
}

pub(crate) fn check(
    scenario: &str,
    consumers: &[&str],
    fault: Option<Fault>,
) -> Result<Report, Failed> {
    let mut suite = Suite::parse(SCENARIOS, EXPECTATIONS)?;
    suite.conditions.fault = fault;
    let mut check = suite.check(&[scenario])?;
    check.consumers = consumers.iter().map(|&name| name.to_owned()).collect();
    check.host = results::host();
    Ok(check.run(&|_| {})?)
}
