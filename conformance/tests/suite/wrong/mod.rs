//! Profilers that are wrong on purpose. Each must fail where its mistake touches the scenario, and
//! its right twin must pass on the same recording.

mod mistakes;
mod profiler;

use std::sync::Arc;

use jitproof_conformance::SCENARIOS;
use jitproof_consumers::Consumer;
use jitproof_judge::{Cell, Suite, Verdict};
use libtest_mimic::{Completion, Failed, Trial};

use crate::availability::Availability;
use mistakes::{ALL, Wrong};
use profiler::Profiler;

/// One for each method and scenario, whose profilers share recordings.
pub(crate) fn trials(availability: &Availability) -> Vec<Trial> {
    let mut trials = Vec::new();
    for group in ALL.chunk_by(|a, b| a.method == b.method) {
        for &(scenario, _) in SCENARIOS {
            let wrong: Vec<_> =
                group.iter().filter(|it| it.scenarios.contains(&scenario)).collect();
            let Some(method) = wrong.first().map(|it| it.method) else { continue };
            let name = format!("wrong::{}::{scenario}", method.name());
            let test =
                move || fail_beside_their_twin(scenario, &wrong).map(|()| Completion::Completed);
            trials.push(availability.trial(name, method.needs(), test));
        }
    }
    trials
}

fn fail_beside_their_twin(scenario: &str, wrong: &[&'static Wrong]) -> Result<(), Failed> {
    let method = wrong[0].method;
    let twin = Profiler { name: "twin", method, mistake: |_| {} };
    let others = wrong.iter().map(|it| Profiler { name: it.name, method, mistake: it.mistake });
    let mut check = Suite::parse(SCENARIOS, &[])?.check(&[scenario])?;
    check.other_consumers =
        others.chain([twin]).map(|it| Arc::new(it) as Arc<dyn Consumer>).collect();
    check.levels = wrong.iter().map(|it| it.question.level()).collect();
    let cells = check.run(&|_| {})?.cells;

    for Wrong { name, question, says, .. } in wrong {
        let of = |consumer: &str| {
            let is_it = |it: &&Cell| {
                (&*it.consumer, it.level, &*it.variant)
                    == (consumer, question.level(), question.variant())
            };
            cells.iter().find(is_it).expect("each is judged")
        };
        let (cell, twin) = (of(name), of("twin"));
        assert_eq!(twin.verdict, Verdict::Pass, "{twin:?}");
        assert!(cell.verdict == Verdict::Fail && cell.reason.contains(says), "{cell:?}");
    }
    Ok(())
}
