//! A scenario, as the judge runs it.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use jitproof_consumers::versioned::Named;
use jitproof_consumers::{
    Error, Failure, Form, Launch, Needs, Question, Sampling, join_recordings, sys,
};
use jitproof_profile::Sample;
use jitproof_vm::ledger::{self, Entry};
use jitproof_vm::{Feature, Options, Program};

use super::ledgers::{self, Replay};
use super::order::{
    AFTER_EXEC, CONTROL_PREFIX, Conditions, Ending, MARKER, ORDER, Order, PROGRAM, Usage,
};
use super::scenario::Scenario;
use super::starts;
use crate::subject::interface::{Run, RunPlan, Subject};
use crate::truth::{Control, Hit, Truth};

/// The CPU time that a user's program gets at first.
const SOAK: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(crate) struct Toy {
    pub(crate) scenario: Scenario,
    pub(crate) conditions: Conditions,
}

impl Subject for Toy {
    fn name(&self) -> &str {
        self.scenario.name()
    }

    fn summary(&self) -> &str {
        self.scenario.summary()
    }

    fn is_users(&self) -> bool {
        self.scenario.is_users
    }

    fn arguments(&self) -> Vec<String> {
        let program =
            self.is_users().then(|| ["--program".into(), self.scenario.file_name.clone()]);
        let fault = self.conditions.fault.map(|fault| ["--fault".into(), fault.to_string()]);
        let deferred = self.conditions.deferred.then(|| "--deferred".into());
        program.into_iter().chain(fault).flatten().chain(deferred).collect()
    }

    fn planted_fault(&self) -> Option<String> {
        let fault = self.conditions.fault?;
        Some(format!("the fault {fault} is planted: {}", fault.description()))
    }

    fn questions(&self) -> &[Question] {
        &self.scenario.questions
    }

    fn phases(&self) -> &[String] {
        &self.scenario.front.phases
    }

    fn has_native_frames(&self) -> bool {
        self.scenario.front.native_frames
    }

    fn suits(&self, form: Form, needs: &Needs) -> Result<(), &'static str> {
        self.scenario.suits(form, needs)
    }

    fn runs_here(&self, question: Question, plan: &RunPlan) -> Result<(), &'static str> {
        let Scenario { file_name, source, front, .. } = &self.scenario;
        if self.scenario.needs_fresh_code() && sys::sampler_slowness() > 1 {
            return Err("this sampler is too slow to meet code within microseconds of its load");
        }
        if front.exec.is_some() && (!sys::IS_LINUX || sys::emulator().is_some()) {
            return Err("only on Linux itself do the samplers follow a process through `exec`");
        }
        let has_modules = sys::IS_LINUX && plan.sampling != Sampling::Timer;
        if front.native_frames && question == Question::StackDwarf && !has_modules {
            return Err("native code is unwound only in a recording by perf_event_open");
        }
        // The run itself reports a mistake.
        let Ok(program) = Program::from_bytes(file_name, source) else { return Ok(()) };
        let options = Options { emit: plan.needs.backends.clone(), ..front.vm.options() };
        let needed = Feature::needed_by(&program, &options);
        needed.into_iter().find_map(Feature::why_unsupported).map_or(Ok(()), Err)
    }

    fn find_pids(&self) -> fn(&Path) -> Vec<u32> {
        starts::pids
    }

    fn prepare(&self, plan: &RunPlan, dir: &Path) -> Result<Launch, Error> {
        let &RunPlan { needs, sampling, has_control, length } = plan;
        let order = Order {
            sampling,
            has_control,
            is_kept_alive: needs.keeps_alive,
            soak: self.is_users().then(|| SOAK * length),
            vm: self.scenario.front.vm.clone(),
            emit: needs.backends.iter().copied().map(Named).collect(),
            fault: self.conditions.fault.map(Named),
            deferred: self.conditions.deferred,
            exec: self.scenario.front.exec.clone(),
        };
        let order = serde_json::to_vec(&order).expect("an order is plain data");
        for (name, bytes) in [(ORDER, order), (PROGRAM, self.scenario.source(length))] {
            fs::write(dir.join(name), bytes).map_err(Error::at("write to", dir))?;
        }
        let action = "start this program again".into();
        Ok(Launch {
            program: env::current_exe().map_err(|cause| Error::Io { action, cause })?,
            args: vec![MARKER.into(), dir.join(ORDER).into()],
            env: Vec::new(),
            backends: needs.backends.clone(),
            is_kept_alive: needs.keeps_alive,
        })
    }

    fn finish(&self, dir: &Path) -> Result<Box<dyn Run>, Failure> {
        let Scenario { front, file_name, is_users, .. } = &self.scenario;
        let usage = match Ending::take_from(dir)? {
            Ending::Finished(usage) => usage,
            Ending::Mistake(mut error) => {
                error.file.clone_from(file_name);
                return Err(match is_users {
                    true => Error::Program(error.into()).into(),
                    false => format!("the scenario failed: {error}").into(),
                });
            }
            Ending::Failed(why) => return Err(format!("the VM failed: {why}").into()),
        };
        let mut ledgers = Vec::new();
        for dir in
            [dir.to_owned()].into_iter().chain(front.exec.as_ref().map(|_| dir.join(AFTER_EXEC)))
        {
            for (_, path) in ledger::find(&dir).map_err(Error::at("read", &dir))? {
                ledgers.push(ledger::read(&path).map_err(|error| error.to_string())?);
            }
        }
        self.confirm_events(&ledgers)?;
        // A user's frames may be of any size.
        let replay = Replay { measures_copies: *is_users, has_whole_copies: front.native_frames };
        Ok(Box::new(ToyRun { dir: dir.to_owned(), ledgers, replay, usage }))
    }

    fn confirm_samples(&self, hits: &[Hit]) -> Result<(), String> {
        self.scenario.front.at_least.confirm_samples(hits)?;
        self.scenario.front.hot.iter().try_for_each(|hot| hot.confirm(hits))
    }
}

impl Toy {
    /// Checks that the VM did what the front matter says.
    pub(super) fn confirm_events(&self, ledgers: &[Vec<Entry>]) -> Result<(), String> {
        let was_entered = |phase: &str| {
            ledgers
                .iter()
                .flatten()
                .any(|it| matches!(it, Entry::Phase { name, .. } if name == phase))
        };
        if let Some(phase) = self.phases().iter().find(|phase| !was_entered(phase)) {
            return Err(format!("the scenario declares the phase {phase:?} and never entered it"));
        }
        self.scenario.front.at_least.confirm_events(ledgers::stats(ledgers))
    }
}

struct ToyRun {
    dir: PathBuf,
    ledgers: Vec<Vec<Entry>>,
    replay: Replay,
    usage: Usage,
}

impl Run for ToyRun {
    fn pids(&self) -> Vec<u32> {
        starts::pids(&self.dir)
    }

    fn truth(&self, samples: &[Sample], are_ours: bool) -> Result<Truth, String> {
        self.replay.truth(&self.ledgers, samples, are_ours)
    }

    fn control(&self) -> Result<Control, String> {
        let recording = join_recordings(&self.dir, CONTROL_PREFIX)?;
        let Usage { sample_seconds, cpu_seconds } = self.usage;
        Ok(Control {
            has_gaps: recording.lost > 0,
            samples: recording.samples,
            sample_seconds,
            cpu_seconds,
        })
    }
}
