//! A survey of the machine, for people.

use std::path::Path;

use jitproof_consumers::{Consumer, Error, Host, Lack, Obstacle, Question, platform, shipped, sys};
use jitproof_profile::{Event, PerfSampler, SamplerError};

use crate::expectations::Expectations;
use crate::report::Status;
use crate::subject::toy::trials::Trial;

/// What [`diagnose`] found.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    /// One for each thing looked at.
    pub findings: Vec<Finding>,
    /// A finding if no check at all can run here. Lacking one consumer is not.
    pub status: Status,
}

/// The state of one thing that checks use.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What was looked at.
    pub subject: &'static str,
    /// How it is, or what it lacks.
    pub state: Result<String, Lack>,
}

/// Finds out what is installed and what is permitted. It changes nothing.
pub fn diagnose(expectations: &Expectations) -> Result<Diagnosis, Error> {
    let host = Host::survey(Event::default(), None);
    let temporary_files = match &host {
        Ok(_) => Ok(format!("{} is writable", std::env::temp_dir().display())),
        Err(error @ Error::Io { .. }) => {
            Err(Lack { problem: error.to_string(), fix: Some(sys::SET_TEMPORARY_FOLDER.into()) })
        }
        Err(error) => return Err(Error::Usage(error.to_string())),
    };
    let jit = try_jit().map_err(|problem| Lack { problem, fix: None });
    let essentials_work = jit.is_ok() && temporary_files.is_ok();
    let mut states = vec![("JIT", jit), ("temporary files", temporary_files)];

    if let Ok(host) = &host {
        states.extend([("sampling", sampling(host)), ("hardware events", hardware_events())]);
        for consumer in shipped() {
            let name = consumer.about().name;
            let state = match consumer.version_here(host) {
                Ok(version) if expectations.is_unlisted(name, &version) => Ok(format!(
                    "version {version}, which has no expectations: its failures will not change the exit status"
                )),
                Ok(version) => Ok(format!("version {version}")),
                Err(Obstacle::Lack(lack)) => Err(lack),
                Err(Obstacle::Broken(problem)) => Err(Lack { problem, fix: None }),
            };
            states.push((name, state));
            states
                .extend(lacks_at_some_level(consumer, host).into_iter().map(|it| (name, Err(it))));
        }
    }
    Ok(Diagnosis {
        findings: states.into_iter().map(|(subject, state)| Finding { subject, state }).collect(),
        status: if essentials_work { Status::AsExpected } else { Status::Finding },
    })
}

/// Each once, and only for the levels that `consumer` supports.
fn lacks_at_some_level(consumer: &dyn Consumer, host: &Host) -> Vec<Lack> {
    let supported = Question::ALL.into_iter().filter(|&question| consumer.needs(question).is_ok());
    let mut lacks: Vec<_> =
        supported.filter_map(|question| consumer.lack(host, question)).collect();
    lacks.dedup();
    lacks
}

/// The shipped consumers that cannot run here, each with what it lacks.
pub fn unavailable_consumers() -> Result<Vec<(&'static str, Lack)>, Error> {
    let host = Host::survey(Event::default(), None)?;
    let lack = |consumer: &'static dyn Consumer| match consumer.version_here(&host) {
        Err(Obstacle::Lack(lack)) => Some((consumer.about().name, lack)),
        _ => None,
    };
    Ok(shipped().filter_map(lack).collect())
}

fn try_jit() -> Result<String, String> {
    let trial = Trial::empty().map_err(|error| error.to_string())?;
    trial.seconds(&[], false, Path::new(".")).map_err(|error| error.to_string())?;
    Ok(format!("generated code runs on {}", platform()))
}

fn sampling(host: &Host) -> Result<String, Lack> {
    if let Some(Lack { problem, fix }) = host.refusal.clone() {
        let problem = format!("{problem}. The built-in consumers will use {}", sys::FALLBACK);
        return Err(Lack { problem, fix });
    }
    let level = PerfSampler::paranoid_level();
    let level = level.map(|level| format!(" (kernel.perf_event_paranoid is {level})"));
    Ok(format!("{} is permitted{}", sys::SAMPLING, level.unwrap_or_default()))
}

fn hardware_events() -> Result<String, Lack> {
    let problem = match PerfSampler::probe(Event::Cycles) {
        Ok(()) => return Ok("there is a PMU, so --event cycles works".into()),
        Err(SamplerError::NoPmu { .. }) => {
            "there is no PMU, as is usual in virtual machines".into()
        }
        Err(SamplerError::Refused { .. }) => "they need perf_event_open".into(),
        Err(error) => error.to_string(),
    };
    Err(Lack { problem: format!("{problem}. The default event works without"), fix: None })
}
