//! OProfile's `libopagent` and `opjitconv`. Its sampler needs a PMU, so ours takes the samples, and
//! `addr2line` reads the converted file with the library that `opreport` uses.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::SystemTime;

use jitproof_agent::Backend;

use super::interface::{About, Consumer, Needs, Reader};
use crate::host::{distribution, version_in};
use crate::recorder::BUILTIN;
use crate::{
    Answer, Error, Failure, Frame, Host, Lack, Obstacle, Question, Recorded, Workdir, sys,
};

const PROGRAM: &str = "opjitconv";
/// Where a session has a folder for each process with samples in anonymous memory.
const ANONYMOUS: &str = "session/samples/current/{root}/vm/{dep}/{anon:anon}";
/// It fails if any file in its shared folder goes while it runs, as another check's may.
const TRIES: usize = 3;

pub(super) struct Oprofile;

impl Consumer for Oprofile {
    fn about(&self) -> About<'_> {
        About::of_tool(PROGRAM, "oprofile", "OProfile's libopagent and opjitconv, on our samples")
    }

    fn needs(&self, question: Question) -> Result<Needs<'_>, &'static str> {
        match question {
            Question::Function | Question::Line => Ok(Needs::new(BUILTIN, &[Backend::Oprofile])),
            _ => Err(
                "libopagent takes no inlining or unwind rules, and our samples for it no stacks",
            ),
        }
    }

    /// opjitconv does not tell it.
    fn version(&self, host: &Host) -> Result<String, Obstacle> {
        let converter = find(host)?;
        find_addr2line(host)?;
        let answer = host.tools.ask_version("opreport", &converter.with_file_name("opreport"))?;
        let version = answer.and_then(|answer| {
            version_in(&answer, |it| it.rsplit_once(" oprofile ")?.1.split_whitespace().next())
        });
        version.map_err(Obstacle::Broken)
    }

    fn prepare(&self, dir: &Workdir) -> Result<Vec<(&'static str, PathBuf)>, Failure> {
        let converter = find(dir.host)?;
        let folders =
            ["../lib/oprofile", "../lib64/oprofile"].map(|it| converter.with_file_name(it));
        Ok(folders
            .into_iter()
            .find(|it| it.is_dir())
            .map(|it| ("LD_LIBRARY_PATH", it))
            .into_iter()
            .collect())
    }

    fn open<'a>(&'a self, dir: &'a Workdir, recorded: &'a Recorded) -> Result<Reader<'a>, Failure> {
        convert(dir, &recorded.pids)?;
        let mut known = HashMap::new();
        for &pid in &recorded.pids {
            let samples = recorded.samples.iter().filter(|sample| sample.pid == pid);
            let addresses: BTreeSet<_> = samples.map(|sample| sample.address).collect();
            let frames = look_up(dir, pid, &addresses)?;
            known.extend(addresses.iter().map(|&address| (pid, address)).zip(frames));
        }
        Ok(Box::new(move |_| {
            let stacks = recorded.samples.iter().map(|sample| {
                let frame = known.get(&(sample.pid, sample.address)).cloned();
                ((sample.tid, sample.time_ns), Vec::from_iter(frame))
            });
            Ok(Answer::Stacks(stacks.collect()))
        }))
    }
}

fn find(host: &Host) -> Result<PathBuf, Obstacle> {
    let found = host.tools.locate(PROGRAM).filter(|_| sys::IS_LINUX);
    found.ok_or_else(|| {
        Obstacle::lack(format!(
            "OProfile is not installed, or not on PATH; install it, or name its converter with \
             --tool {PROGRAM}=PATH"
        ))
    })
}

fn find_addr2line(host: &Host) -> Result<PathBuf, Obstacle> {
    host.tools.locate("addr2line").ok_or_else(|| {
        let problem = "addr2line is not installed, or not on PATH".into();
        Obstacle::Lack(Lack { problem, fix: distribution::install_package("binutils") })
    })
}

fn convert(dir: &Workdir, pids: &[u32]) -> Result<(), Failure> {
    for pid in pids {
        let folder = format!("{ANONYMOUS}/{pid}.0x0.0x0");
        dir.log(format!("mkdir -p '{folder}'"));
        fs::create_dir_all(dir.path.join(folder)).map_err(Error::at("write to", dir.path))?;
    }
    // Code that is never unloaded lives until the session's end.
    let end_seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() + 1;
    let run = || {
        let args = ["--non-root", "--session-dir=session", "0", &end_seconds.to_string()];
        dir.run(PROGRAM, Command::new(find(dir.host)?).args(args))
    };
    (1..TRIES).fold(run(), |result, _| result.or_else(|_| run())).map(drop)
}

/// A frame for each address, or none if the process got no file.
fn look_up(dir: &Workdir, pid: u32, addresses: &BTreeSet<u64>) -> Result<Vec<Frame>, Failure> {
    let file = format!("{ANONYMOUS}/{pid}.jo");
    if addresses.is_empty() || !dir.path.join(&file).exists() {
        return Ok(Vec::new());
    }
    let mut addr2line = Command::new(find_addr2line(dir.host)?);
    addr2line.args(["-f", "-e", &file]).args(addresses.iter().map(|it| format!("{it:#x}")));
    let printed = dir.run("addr2line", &mut addr2line)?;
    let printed = String::from_utf8_lossy(&printed);
    let frame = |&[name, place]: &[&str; 2]| {
        let (file, line) = place.rsplit_once(':').unwrap_or_default();
        let line = line.parse().ok().filter(|&line| line != 0).map(|line| (file.into(), line));
        Frame { line, ..Frame::named((name != "??").then(|| announced(name).into())) }
    };
    Ok(Vec::from_iter(printed.lines()).as_chunks().0.iter().map(frame).collect())
}

/// Without the marks for a name that is repeated (`~2`) or has won an overlap (`%66`).
fn announced(mut name: &str) -> &str {
    while let Some((start, mark)) = name.rsplit_once(['~', '%'])
        && mark.parse::<u64>().is_ok()
    {
        name = start;
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_oprofiles_own_marks_are_taken_off_a_name() {
        assert_eq!(["f#1%66~2", "a~b", "50%"].map(announced), ["f#1", "a~b", "50%"]);
    }
}
