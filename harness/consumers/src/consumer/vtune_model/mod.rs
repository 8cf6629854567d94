//! A model of VTune: our own collector behind Intel's stub, and the rules of Intel's manual.
//!
//! It shares no code with the agent, where the same misreading would cancel out.

mod log;
mod methods;
#[cfg(test)]
mod tests;
mod validate;

use std::collections::HashMap;
use std::path::PathBuf;
use std::{fs, io};

use jitproof_agent::Backend;
use jitproof_profile::Sample;

use super::interface::{About, Consumer, Kind, Needs, Reader};
use crate::recorder::BUILTIN;
use crate::{Answer, Error, Failure, Frame, Host, Obstacle, Question, Recorded, Stacks, Workdir};
use log::START;
use methods::Methods;

const COLLECTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/collector.bin"));
/// The collector writes it in the VM's working directory.
const LOG: &str = "vtune-events.jsonl";

pub(super) struct VtuneModel;

impl Consumer for VtuneModel {
    fn about(&self) -> About<'_> {
        let description =
            "not VTune: its documented rules, on the events that Intel's stub forwards";
        let assumes = "This is a model of Intel's manual, not VTune. It assumes that an unload does \
                       nothing, that an update keeps names and lines, that a load ends every region \
                       of a method that it touches, and that a forked child or a new program starts \
                       with no methods.";
        About { assumes, ..About::new("vtune-model", description, Kind::Model) }
    }

    fn needs(&self, question: Question) -> Result<Needs<'_>, &'static str> {
        match question {
            Question::StackFp | Question::StackDwarf => {
                Err("VTune's JIT API has no unwind rules, and its manual no rule for stacks")
            }
            _ => Ok(Needs::new(BUILTIN, &[Backend::Vtune])),
        }
    }

    fn version(&self, _: &Host) -> Result<String, Obstacle> {
        if COLLECTOR.is_empty() {
            return Err(Obstacle::lack("VTune, and so its model, is only for Linux and Windows"));
        }
        Ok(env!("CARGO_PKG_VERSION").into())
    }

    /// Has Intel's stub in the VM load the collector.
    fn prepare(&self, dir: &Workdir) -> Result<Vec<(&'static str, PathBuf)>, Failure> {
        let path = dir.path.join(format!("vtune-collector{}", std::env::consts::DLL_SUFFIX));
        fs::write(&path, COLLECTOR).map_err(Error::at("write", &path))?;
        Ok(vec![("INTEL_JIT_PROFILER64", path)])
    }

    fn open<'a>(&'a self, dir: &'a Workdir, recorded: &'a Recorded) -> Result<Reader<'a>, Failure> {
        let log = fs::read(dir.path.join(LOG)).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => "Intel's stub did not load the collector".to_owned(),
            _ => format!("cannot read {LOG}: {error}"),
        })?;
        let stacks = replay(&log, &recorded.samples)?;
        Ok(Box::new(move |_| Ok(Answer::Stacks(stacks.clone()))))
    }
}

fn replay(log: &[u8], samples: &[Sample]) -> Result<Stacks, String> {
    let mut events = log::parse(log).map_err(|error| format!("cannot read {LOG}: {error}"))?;
    if let Some((index, rule)) = validate::first_violation(&events) {
        let (kind, line) = (events[index].kind, index + 1);
        return Err(format!("event {kind} on line {line} of {LOG} breaks Intel's API: {rule}"));
    }
    let mut samples: Vec<_> = samples.iter().collect();
    events.sort_by_key(|event| event.time_ns);
    samples.sort_by_key(|sample| sample.time_ns);

    let mut processes: HashMap<u32, Methods> = HashMap::new();
    let mut events = events.iter().peekable();
    let stacks = samples.iter().map(|sample| {
        while let Some(event) = events.next_if(|event| event.time_ns <= sample.time_ns) {
            match event.kind {
                START => _ = processes.remove(&event.pid),
                _ => processes.entry(event.pid).or_default().apply(event),
            }
        }
        let outermost_first = processes.entry(sample.pid).or_default().frames_at(sample.address);
        let frame = |it: &methods::Frame| Frame {
            line: it.line.map(|line| (it.file.into(), line)),
            ..Frame::named(Some(it.name.into()))
        };
        let mut frames: Vec<_> = outermost_first.iter().rev().map(frame).collect();
        Frame::inline_in_last(&mut frames);
        ((sample.tid, sample.time_ns), frames)
    });
    Ok(stacks.collect())
}
