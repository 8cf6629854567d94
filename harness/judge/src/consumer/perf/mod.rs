//! Linux perf, with a perf map or with a jitdump.

mod script;

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use jitproof_agent::Backend;
use tempfile::TempDir;

use super::{Consumer, ConsumerInfo, JITDUMP_HAS_NO_INLINING, Needs, Profile};
use crate::error::Failure;
use crate::host::{Host, Lack, Obstacle, Perf};
use crate::question::Question;
use crate::record::{PERF_DATA, Recorded, Recorder};
use crate::score::Claims;
use crate::{Error, Kind, sys};

const INJECTED: &str = "injected.data";

pub(super) struct WithMap;

impl Consumer for WithMap {
    fn info(&self) -> ConsumerInfo<'_> {
        ConsumerInfo {
            name: "perf-map",
            description: "perf record and perf script, with /tmp/perf-PID.map",
            kind: Kind::Real,
        }
    }

    fn tool(&self) -> Option<&'static str> {
        Some("perf")
    }

    fn needs(&self, question: Question) -> Result<Needs, &'static str> {
        match question {
            Question::Function | Question::StackFp => {
                Ok(Needs { recorder: Recorder::Perf, backends: vec![Backend::PerfMap] })
            }
            _ => Err("a perf map holds no lines, inlining or unwind rules"),
        }
    }

    fn version(&self, host: &Host) -> Result<String, Obstacle> {
        Ok(host.perf()?.version.clone())
    }

    fn open<'a>(
        &self,
        host: &'a Host,
        recorded: &'a Recorded,
    ) -> Result<Box<dyn Profile + 'a>, Failure> {
        Opened::at(host, recorded.dir, PERF_DATA)
    }
}

pub(super) struct WithJitdump;

impl Consumer for WithJitdump {
    fn info(&self) -> ConsumerInfo<'_> {
        ConsumerInfo {
            name: "perf-jitdump",
            description: "perf record, perf inject --jit and perf script, with a jitdump",
            kind: Kind::Real,
        }
    }

    fn tool(&self) -> Option<&'static str> {
        Some("perf")
    }

    fn needs(&self, question: Question) -> Result<Needs, &'static str> {
        let recorder = match question {
            Question::Inline => return Err(JITDUMP_HAS_NO_INLINING),
            Question::StackDwarf => Recorder::PerfDwarf,
            _ => Recorder::Perf,
        };
        Ok(Needs { recorder, backends: vec![Backend::Jitdump] })
    }

    fn version(&self, host: &Host) -> Result<String, Obstacle> {
        let perf = host.perf()?;
        if !perf.has_libelf {
            let problem = format!(
                "{} was built without libelf, so it has no `inject --jit`; put one that was built \
                 with it first on PATH",
                perf.path.display()
            );
            return Err(Obstacle::Lack(Lack { problem, fix: None }));
        }
        Ok(perf.version.clone())
    }

    fn lack(&self, host: &Host, question: Question) -> Option<Lack> {
        let perf = host.perf().ok()?;
        match question {
            Question::Line => perf.lack_for_lines(),
            Question::StackDwarf => perf.lack_for_unwinding(),
            _ => None,
        }
    }

    fn open<'a>(
        &self,
        host: &'a Host,
        recorded: &'a Recorded,
    ) -> Result<Box<dyn Profile + 'a>, Failure> {
        let (perf, dir) = (host.perf()?, recorded.dir);
        perf.run("perf inject", &["inject", "--jit", "-i", PERF_DATA, "-o", INJECTED], dir)?;
        Opened::at(host, dir, INJECTED)
    }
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
            Question::Line => self.lines(),
            Question::Inline => Err(JITDUMP_HAS_NO_INLINING.to_owned().into()),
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

    /// perf is asked only about samples that it puts in a file from `perf inject`. For the rest it
    /// would have addr2line read the VM's own debug data, which takes seconds.
    fn lines(&self) -> Result<Claims, Failure> {
        const LIST: &str = "jitted.txt";
        let entries = fs::read_dir(self.dir).map_err(Error::at("read", self.dir))?;
        let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let list: String =
            names.filter(|name| name.starts_with("jitted-")).map(|name| name + "\n").collect();
        let path = self.dir.join(LIST);
        fs::write(&path, &list).map_err(Error::at("write", &path))?;

        let mut claims =
            script::lines(&self.script("perf script for samples", "tid,time,ip", &["-G"])?)?;
        if !list.is_empty() {
            let options = ["-G", &format!("--dsos=file://{LIST}")];
            let output = self.script("perf script for lines", "tid,time,ip,srcline", &options)?;
            claims.extend(script::lines(&output)?);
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
