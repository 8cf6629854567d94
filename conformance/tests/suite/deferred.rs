//! Some cells again, with the agent's writes deferred. `jitproof check --deferred` runs them all.

use jitproof_conformance::{EXPECTATIONS, SCENARIOS};
use jitproof_judge::Suite;
use libtest_mimic::{Completion, Failed, Trial};

use crate::availability::Availability;
use crate::cells::is_as_expected;

/// Each file, a reader that follows it live, threads, and a child that has a ring of its own.
const SUBSET: &[(&str, &[&str])] = &[
    ("static", &["perf-map"]),
    ("churn", &["builtin", "samply"]),
    ("compact", &["builtin-jitdump", "perf-jitdump"]),
    ("fork", &["builtin", "perf-jitdump"]),
    ("threads", &["builtin-jitdump"]),
];

pub(crate) fn trials(availability: &Availability) -> Vec<Trial> {
    let pairs =
        SUBSET.iter().flat_map(|&(scenario, all)| all.iter().map(move |&it| (scenario, it)));
    let trial = |(scenario, consumer)| {
        let is_required = availability.requires(consumer);
        availability.trial(format!("deferred::{scenario}::{consumer}"), consumer, move || {
            holds(scenario, consumer, is_required)
        })
    };
    pairs.map(trial).collect()
}

/// It is ignored only if each of its cells is.
fn holds(scenario: &str, consumer: &str, is_required: bool) -> Result<Completion, Failed> {
    let mut suite = Suite::parse(SCENARIOS, EXPECTATIONS)?;
    suite.conditions.deferred = true;
    let mut check = suite.check(&[scenario])?;
    check.consumers = vec![consumer.to_owned()];
    let mut outcome = Err("the report has no cell".into());
    for cell in check.run(&|_| {})?.cells {
        let completion = is_as_expected(&cell, is_required)?;
        if !matches!(outcome, Ok(Completion::Completed)) {
            outcome = Ok(completion);
        }
    }
    outcome
}
