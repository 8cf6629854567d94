//! samply, importing a recording that perf made.

mod clock;
mod profile;
mod server;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use jitproof_agent::Backend;

use super::interface::{About, Consumer, Needs, Reader};
use super::perf;
use crate::host::version_in;
use crate::recorder::{PERF_DATA, first_sample_time_ns};
use crate::{Answer, Failure, Frame, Host, Lack, Obstacle, Question, Recorded, Workdir};
use clock::SampleTimes;
use profile::{Imported, Place, Saved};

const PROFILE: &str = "samply.json";

pub(super) struct Samply(About<'static>, Backend);

pub(super) const WITH_JITDUMP: Samply = Samply(
    About::of_tool("samply", "samply", "samply import of perf's recording, with a jitdump"),
    Backend::Jitdump,
);

pub(super) const WITH_MAP: Samply = Samply(
    About::of_tool(
        "samply",
        "samply-map",
        "samply import of perf's recording, with /tmp/perf-PID.map",
    ),
    Backend::PerfMap,
);

impl Consumer for Samply {
    fn about(&self) -> About<'_> {
        self.0
    }

    fn needs(&self, question: Question) -> Result<Needs<'_>, &'static str> {
        match (self.1, question) {
            (Backend::Jitdump, Question::StackDwarf) => {
                Err("samply reads no unwind rules from a jitdump, so it needs frame pointers")
            }
            _ => perf::needs(self.1, question),
        }
    }

    fn version(&self, host: &Host) -> Result<String, Obstacle> {
        let samply = find(host)?;
        let version = (host.tools.ask_version("samply", &samply)?)
            .and_then(|answer| version_in(&answer, |answer| answer.trim().strip_prefix("samply ")));
        let version =
            version.map_err(|why| lack(format!("{} does not work: {why}", samply.display())))?;
        host.perf().map(|_| version)
    }

    fn open<'a>(&'a self, dir: &'a Workdir, recorded: &'a Recorded) -> Result<Reader<'a>, Failure> {
        let samply = find(dir.host)?;
        let imported = import(dir, &samply, recorded)?;
        Ok(Box::new(move |question| {
            let lines = match question {
                Question::Line => look_up(dir, &samply, &imported)?,
                _ => HashMap::new(),
            };
            let frame = |saved: &Saved| Frame {
                line: saved.place.and_then(|place| lines.get(&place).cloned()),
                ..Frame::named(saved.name.clone().map(String::into_bytes))
            };
            let stacks = imported.stacks.iter();
            Ok(Answer::Stacks(
                stacks.map(|(key, it)| (*key, it.iter().map(frame).collect())).collect(),
            ))
        }))
    }
}

fn find(host: &Host) -> Result<PathBuf, Obstacle> {
    host.tools
        .locate("samply")
        .ok_or_else(|| lack("samply is not installed, or not on PATH".into()))
}

fn lack(problem: String) -> Obstacle {
    Obstacle::Lack(Lack { problem, fix: Some("cargo install --locked samply".into()) })
}

fn import(dir: &Workdir, samply: &Path, recorded: &Recorded) -> Result<Imported, Failure> {
    let args = ["import", "--save-only", "--output", PROFILE, PERF_DATA];
    dir.run("samply import", Command::new(samply).args(args))?;
    let origin_ns = first_sample_time_ns(&dir.path.join(PERF_DATA))?.unwrap_or(0);
    let times = SampleTimes::of(&recorded.samples);
    let imported = profile::read(&dir.read_output(PROFILE)?, origin_ns, &times);
    Ok(imported.map_err(|why| format!("samply's profile is not understood: {why}"))?)
}

/// Asks only about the files in the recording's folder. The VM itself would take seconds.
fn look_up(dir: &Workdir, samply: &Path, imported: &Imported) -> Result<server::Lines, Failure> {
    let libraries = &imported.libraries;
    let is_generated: Vec<_> =
        libraries.iter().map(|it| dir.path.join(&it.debug_name).is_file()).collect();
    let places = imported.stacks.iter().filter_map(|(_, frames)| frames.first()?.place);
    let places = places.filter(|&(library, _): &Place| is_generated.get(library) == Some(&true));
    Ok(server::start(dir, samply, PROFILE)?.look_up(libraries, &places.collect())?)
}
