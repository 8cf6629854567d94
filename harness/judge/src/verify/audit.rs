//! Verifies a subject that has a truth of its own, and holds the probes against that.

use std::collections::HashMap;
use std::process::Command;
use std::sync::atomic::AtomicBool;

use jitproof_agent::Backend;
use jitproof_consumers::{Error, Failure, Needs, Sampling, Workspace};
use jitproof_profile::probe::Probe;

use super::run::{Program, Verification};
use crate::subject::{RunPlan, Subject};
use crate::truth::{Hit, Place, Truth};

/// How many times its usual length a scenario runs, so that each phase gets some probes.
const LENGTH: u32 = 4;

/// `verify` on a scenario, and what the ledger makes of its probes.
#[derive(Debug)]
pub struct Audit {
    /// What `verify` found.
    pub verification: Verification,
    /// How many of the probes' return addresses the ledger could judge.
    pub returns: usize,
    /// Each place where a probe and the ledger differ, in words.
    pub disagreements: Vec<String>,
}

impl Audit {
    pub(crate) fn of(subject: &dyn Subject, backends: &[Backend]) -> Result<Self, Error> {
        let workspace = Workspace::create(None)?;
        let (folder, needs) =
            (workspace.folder("run", backends, subject.find_pids())?, Needs::of_files(backends));
        let launch = subject.prepare(
            &RunPlan {
                needs: &needs,
                sampling: Sampling::Inherited,
                has_control: false,
                length: LENGTH,
            },
            folder.path(),
        )?;
        let mut command = Command::new(launch.program);
        command.args(launch.args).current_dir(folder.path());
        let (verification, probes) = Verification::of(
            subject.name(),
            Program(command, None),
            None,
            &AtomicBool::new(false),
        )?;
        let samples = Vec::from_iter(probes.iter().map(|it| it.sample.clone()));
        let truth = subject
            .finish(folder.path())
            .and_then(|run| Ok(run.truth(&samples, true)?))
            .map_err(|failure| match failure {
                Failure::Cell(why) | Failure::Consumer(why) => Error::Usage(why),
                Failure::Check(error) => error,
            })?;

        let mut disagreements = Vec::from_iter(truth.audit().err());
        if truth.hits.len() != verification.met.len() {
            disagreements.push(format!(
                "{} probes were in the code cache, and {} in generated code",
                truth.hits.len(),
                verification.met.len()
            ));
        }
        let probes: HashMap<_, _> =
            probes.iter().map(|it| (Place::of(&it.sample).key(), it)).collect();
        let returns = Vec::from_iter(
            truth
                .hits
                .iter()
                .flat_map(|hit| compare_returns(hit, probes[&hit.place.key()], &truth)),
        );
        let count = returns.len();
        disagreements.extend(returns.into_iter().filter_map(Result::err));
        Ok(Self { verification, returns: count, disagreements })
    }
}

fn compare_returns<'a>(
    hit: &'a Hit,
    probe: &'a Probe,
    truth: &'a Truth,
) -> impl Iterator<Item = Result<(), String>> {
    let callers = hit.stack.iter().flat_map(|it| it.frames.iter().skip(1));
    probe.frames.iter().map_while(|it| it.exit).zip(callers).map(|(exit, caller)| {
        let mut stays = truth.stays.iter().filter(|it| it.code.id == caller.id);
        let is_in_caller = stays.any(|it| it.addresses.contains(&(exit.return_address - 1)));
        is_in_caller.then_some(()).ok_or_else(|| {
            format!(
                "at {}, {:#x} is not in the caller {}",
                hit.place, exit.return_address, caller.name
            )
        })
    })
}
