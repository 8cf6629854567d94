//! The examples in `consumers/`, with the real perf. Each must be able to pass and to fail.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use jitproof_conformance::{EXPECTATIONS, SCENARIOS};
use jitproof_consumers::ConsumerFile;
use jitproof_judge::{Method, Suite, Verdict};
use jitproof_vm::Fault;
use libtest_mimic::{Completion, Failed, Trial};

use crate::availability::Availability;

const SCRIPT: &str = include_str!("../../consumers/perf-script.toml");
const FOLDED: &str = include_str!("../../consumers/perf-folded.toml");

pub(crate) fn trials(availability: &Availability) -> Vec<Trial> {
    let record = FOLDED.lines().find(|line| line.starts_with("record = ")).expect("it records");
    let own_samples = (SCRIPT.replace("{recording}", "raw.data").replace("\"tid,", "\"pid,tid,"))
        .replace("levels = [\"function\", \"stack-fp\"]", record);
    let cases = [
        ("perf-script", SCRIPT.to_owned(), Method::Samples),
        ("perf-script::with_its_own_recording", own_samples, Method::Samples),
        ("perf-folded", FOLDED.to_owned(), Method::Shares),
    ];
    let trial = |(name, text, method): (&str, String, Method)| {
        let test = move || passes_and_fails(&text, method).map(|()| Completion::Completed);
        availability.trial(format!("consumer-file::{name}"), "perf-jitdump", test)
    };
    cases.map(trial).into()
}

fn passes_and_fails(text: &str, method: Method) -> Result<(), Failed> {
    let dir = tempfile::tempdir()?;
    let path = dir.path().join("consumer.toml");
    fs::write(&path, text)?;
    judge(&path, None, (method, Verdict::Pass))?;
    judge(&path, Some(Fault::LateLoad), (method, Verdict::Fail))
}

fn judge(path: &Path, fault: Option<Fault>, expected: (Method, Verdict)) -> Result<(), Failed> {
    let mut suite = Suite::parse(SCENARIOS, EXPECTATIONS)?;
    suite.conditions.fault = fault;
    let mut check = suite.check(&["reuse"])?;
    check.other_consumers = vec![Arc::new(ConsumerFile::read(path)?)];
    let cells: Vec<_> = check.run(&|_| {})?.cells.into_iter().filter(|cell| cell.ran()).collect();
    let is_right = cells.iter().all(|cell| (cell.method, cell.verdict) == expected);
    assert!(is_right && !cells.is_empty(), "{cells:?}");
    Ok(())
}
