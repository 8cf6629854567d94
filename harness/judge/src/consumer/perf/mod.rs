//! Linux perf, with a perf map, a jitdump or images.

pub(super) mod script;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use jitproof_agent::Backend;
use tempfile::TempDir;

use super::{Consumer, ConsumerInfo, JITDUMP_HAS_NO_INLINING, MAP_HAS_ONLY_NAMES, Needs, Profile};
use crate::error::Failure;
use crate::host::{Host, Lack, Obstacle, Perf};
use crate::question::Question;
use crate::record::{PERF_DATA, Recorded, Recorder};
use crate::score::{Claim, Claims};
use crate::{Error, Kind, sys};

const INJECTED: &str = "injected.data";
/// perf keeps an addr2line running for each file that it has looked at.
const FILES_AT_ONCE: usize = 100;

pub(super) struct PerfScript {
    name: &'static str,
    description: &'static str,
    backend: Backend,
}

pub(super) const WITH_MAP: PerfScript = PerfScript {
    name: "perf-map",
    description: "perf record and perf script, with /tmp/perf-PID.map",
    backend: Backend::PerfMap,
};

pub(super) const WITH_JITDUMP: PerfScript = PerfScript {
    name: "perf-jitdump",
    description: "perf record, perf inject --jit and perf script, with a jitdump",
    backend: Backend::Jitdump,
};

pub(super) const WITH_IMAGE: PerfScript = PerfScript {
    name: "perf-image",
    description: "perf record and perf script alone, on code that runs from ELF files",
    backend: Backend::Image,
};

impl Consumer for PerfScript {
    fn info(&self) -> ConsumerInfo<'_> {
        ConsumerInfo { name: self.name, description: self.description, kind: Kind::Real }
    }

    fn tool(&self) -> Option<&'static str> {
        Some("perf")
    }

    fn needs(&self, question: Question) -> Result<Needs, &'static str> {
        let recorder = match (self.backend, question) {
            (_, Question::Function | Question::StackFp) => Recorder::Perf,
            (Backend::PerfMap, _) => return Err(MAP_HAS_ONLY_NAMES),
            (Backend::Jitdump, Question::Inline) => return Err(JITDUMP_HAS_NO_INLINING),
            (_, Question::Line) => Recorder::Perf,
            // perf expands inlined calls only in the frames that it has unwound.
            (_, Question::Inline | Question::StackDwarf) => Recorder::PerfDwarf,
        };
        Ok(Needs { recorder, backends: vec![self.backend] })
    }

    fn version(&self, host: &Host) -> Result<String, Obstacle> {
        let perf = host.perf()?;
        match perf.lack_for_inject().filter(|_| self.backend == Backend::Jitdump) {
            Some(lack) => Err(Obstacle::Lack(lack)),
            None => Ok(perf.version.clone()),
        }
    }

    fn lack(&self, host: &Host, question: Question) -> Option<Lack> {
        let perf = host.perf().ok().filter(|_| self.needs(question).is_ok())?;
        match question {
            Question::Line => perf.lack_for_lines(),
            Question::Inline => perf.lack_for_lines().or_else(|| perf.lack_for_unwinding()),
            Question::StackDwarf => perf.lack_for_unwinding(),
            _ => None,
        }
    }

    fn open<'a>(
        &self,
        host: &'a Host,
        recorded: &'a Recorded,
    ) -> Result<Box<dyn Profile + 'a>, Failure> {
        let dir = recorded.dir;
        let input = if self.backend == Backend::Jitdump { inject(host, dir)? } else { PERF_DATA };
        Opened::at(host, dir, input)
    }
}

/// Gives the name of the recording with its jitdump worked in. Consumers that share it make it once.
pub(super) fn inject(host: &Host, dir: &Path) -> Result<&'static str, Failure> {
    let output = dir.join(INJECTED);
    if !output.exists() {
        let args = ["inject", "--jit", "-i", PERF_DATA, "-o", INJECTED];
        host.perf()?.run("perf inject", &args, dir).inspect_err(|_| _ = fs::remove_file(output))?;
    }
    Ok(INJECTED)
}

struct Opened<'a> {
    perf: &'a Perf,
    dir: &'a Path,
    input: &'static str,
    /// A root in which perf finds the recording's folder and nothing else. Loading the symbols of
    /// the VM itself, which are not judged, would take most of its time.
    symbol_root: TempDir,
}

impl Profile for Opened<'_> {
    fn claims(&self, question: Question) -> Result<Claims, Failure> {
        match question {
            Question::Function => {
                Ok(script::names(&self.script("perf script", "tid,time,ip,sym", &["-G"])?)?)
            }
            Question::Line => {
                self.sources(Claim::Line(None), "tid,time,ip,srcline", &["-G"], script::lines)
            }
            Question::Inline => {
                let options = ["--inline", "--max-stack=1"];
                self.sources(
                    Claim::Inlined(None),
                    "tid,time,ip,sym,srcline",
                    &options,
                    script::inlined,
                )
            }
            Question::StackFp | Question::StackDwarf => {
                let depth = format!("--max-stack={}", question.depth());
                let output = self.script("perf script for stacks", "tid,time,ip,sym", &[&depth])?;
                Ok(script::stacks(&output)?)
            }
        }
    }
}

impl<'a> Opened<'a> {
    fn at(
        host: &'a Host,
        dir: &'a Path,
        input: &'static str,
    ) -> Result<Box<dyn Profile + 'a>, Failure> {
        let symbol_root = host.workspace.scratch()?;
        let linked = dir.canonicalize().and_then(|dir| {
            let link = symbol_root.path().join(dir.strip_prefix("/").unwrap_or(&dir));
            link.parent().map_or(Ok(()), fs::create_dir_all)?;
            sys::symlink(&dir, &link)
        });
        linked.map_err(Error::at("link to", dir))?;
        Ok(Box::new(Self { perf: host.perf()?, dir, input, symbol_root }))
    }

    /// Asks for source positions, of only the samples that perf puts in a file of generated code.
    /// For the rest it would have addr2line read the VM's own debug data, which takes seconds.
    fn sources(
        &self,
        unknown: Claim,
        fields: &str,
        options: &[&str],
        parse: fn(&[u8]) -> Result<Claims, String>,
    ) -> Result<Claims, Failure> {
        let files =
            script::files(&self.script("perf script for files", "tid,time,ip,dso", &["-G"])?)?;
        let mut claims: Claims = files.iter().map(|&(key, _)| (key, unknown.clone())).collect();
        let names: BTreeSet<_> = files.iter().map(|(_, name)| name.as_str()).collect();
        let generated: Vec<_> =
            names.into_iter().filter(|name| self.dir.join(name).is_file()).collect();
        for batch in generated.chunks(FILES_AT_ONCE) {
            let only = format!("--dsos={}", batch.join(","));
            let options = [options, &[&only]].concat();
            claims.extend(parse(&self.script("perf script for sources", fields, &options)?)?);
        }
        Ok(claims)
    }

    fn script(
        &self,
        label: &'static str,
        fields: &str,
        options: &[&str],
    ) -> Result<Vec<u8>, Failure> {
        let script = ["script", "-i", self.input, "--ns", "--no-inline", "-F", fields];
        let mut args: Vec<_> = script.iter().chain(options).map(OsStr::new).collect();
        args.extend([OsStr::new("--symfs"), self.symbol_root.path().as_os_str()]);
        self.perf.run(label, &args, self.dir)
    }
}
