//! `verify` on the reference VM, where the ledger can say whether its probes are right.

use jitproof_agent::Backend::{self, Jitdump, Journal};
use jitproof_conformance::SCENARIOS;
use jitproof_consumers::sys;
use jitproof_judge::{Scenario, Suite};
use jitproof_profile::lint::Severity;
use jitproof_vm::Fault;
use libtest_mimic::{Failed, Trial};

/// Each fault that the rules can see, with a scenario that shows it and the rule that it breaks.
const FAULTS: &[(Fault, &str, &str)] = &[
    (Fault::DropMove, "move", "unannounced"),
    (Fault::DropFree, "free", "wrong-bytes"),
    (Fault::LateLoad, "reuse", "late"),
    (Fault::ShortSize, "static", "unannounced"),
    (Fault::DropStubs, "stubs", "unannounced"),
    (Fault::BadUnwind, "no-frame-pointers", "wrong-stack"),
];

pub(crate) fn trials() -> Vec<Trial> {
    let sound = SCENARIOS.iter().map(|&(name, _)| {
        Trial::test(format!("verify::{name}"), move || {
            let expected: &[&str] = if name == "free" { &["unannounced"] } else { &[] };
            assert_eq!(errors(name, &[Jitdump, Journal], None)?, expected);
            Ok(())
        })
    });
    let faulty = FAULTS.iter().map(|&(fault, name, rule)| {
        Trial::test(format!("verify::fault::{fault}"), move || {
            let errors = errors(name, &[Jitdump], Some(fault))?;
            assert!(errors.contains(&rule), "{errors:?}");
            Ok(())
        })
    });
    let can_trace = sys::IS_LINUX && sys::emulator().is_none();
    sound.chain(faulty).map(|trial| trial.with_ignored_flag(!can_trace)).collect()
}

/// The rules under which there is an error.
fn errors(
    name: &str,
    backends: &[Backend],
    fault: Option<Fault>,
) -> Result<Vec<&'static str>, Failed> {
    let mut suite = Suite::parse(&[], &[])?;
    suite.conditions.fault = fault;
    let source = SCENARIOS.iter().find(|it| it.0 == name).ok_or("it is gone")?.1;
    // Code that differs only in a constant is taken for a patch.
    let source = if fault == Some(Fault::DropFree) {
        source.replace("x + 2", "x * n")
    } else {
        source.into()
    };
    let audit = suite.audit(&Scenario::parse(name, &source)?, backends)?;
    // That one has no witness, and so no stacks in its ledger.
    let min_returns = if name == "identical-bytes" { 0 } else { 20 };
    let text = audit.verification.text();
    assert!(
        audit.disagreements.is_empty() && audit.returns >= min_returns,
        "{} returns: {:#?}\n{text}",
        audit.returns,
        audit.disagreements
    );
    let errors = audit.verification.findings.iter().filter(|it| it.severity == Severity::Error);
    let rules = Vec::from_iter(errors.map(|it| it.rule));
    if fault.is_none() && name != "free" && !rules.is_empty() {
        return Err(text.into());
    }
    Ok(rules)
}
