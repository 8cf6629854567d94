//! GDB and LLDB. The VM runs under one, which prints a backtrace at each stop in generated code.
//!
//! A timer's signal picks the moments, and the debugger breaks in its handler. That gives each stop
//! a time and a witness that do not come from the debugger.

mod gdb;
mod lldb;
mod stop;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use jitproof_agent::Backend;

use super::interface::{About, Consumer, Form, Needs, Reader};
use crate::host::{distribution, find_program, version_in};
use crate::text::excerpt;
use crate::{
    Answer, Error, Failure, Host, Lack, Launch, Obstacle, PROBES, Question, Recorded, Recorder,
    Sampling, Workdir, join_recordings, process, sys,
};
use stop::Stop;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Debugger {
    Gdb,
    Lldb,
}

impl Recorder for Debugger {
    fn name(&self) -> &str {
        self.program()
    }

    fn sampling(&self, _: &Host) -> Sampling {
        Sampling::Probes
    }

    fn record(&self, dir: &Workdir, launch: &Launch) -> Result<Recorded, Failure> {
        let script = match self {
            Self::Gdb => gdb::script(),
            Self::Lldb => lldb::script(),
        };
        let mut command =
            self.command(&self.find(dir.host)?, &script, &launch.program, dir.path)?;
        dir.run(self.name(), command.args(&launch.args)).map_err(Failure::of_consumer)?;
        Ok(Recorded::of(join_recordings(dir.path, PROBES)?.samples))
    }
}

impl Debugger {
    fn program(self) -> &'static str {
        match self {
            Self::Gdb => "gdb",
            Self::Lldb => "lldb",
        }
    }

    fn find(self, host: &Host) -> Result<PathBuf, Obstacle> {
        // Debian's packages add the major version to the name.
        let numbered = || (15..40).rev().find_map(|major| find_program(&format!("lldb-{major}")));
        let found =
            host.tools.locate(self.name()).or_else(|| numbered().filter(|_| self == Self::Lldb));
        found.ok_or_else(|| {
            let problem = format!("{} is not installed, or not on PATH", self.name());
            Obstacle::Lack(Lack { problem, fix: distribution::install_package(self.program()) })
        })
    }

    /// The program's arguments may be added to it.
    fn command(
        self,
        path: &Path,
        script: &str,
        program: &Path,
        dir: &Path,
    ) -> Result<Command, Error> {
        let file_name = format!("{}.commands", self.name());
        fs::write(dir.join(&file_name), script).map_err(Error::at("write to", dir))?;
        let options = match self {
            Self::Gdb => ["--batch", "--nx", "--command", &file_name, "--args"],
            Self::Lldb => ["--batch", "--no-lldbinit", "--source", &file_name, "--"],
        };
        let mut command = Command::new(path);
        // GDB starts the program through the user's shell, and quotes for this one.
        command.args(options).arg(program).env("SHELL", "/bin/sh");
        Ok(command)
    }
}

impl Consumer for Debugger {
    fn about(&self) -> About<'_> {
        let description = match self {
            Self::Gdb => "GDB's backtraces, through its JIT interface",
            Self::Lldb => "LLDB's backtraces, through GDB's JIT interface",
        };
        About { form: Form::Stops, ..About::of_tool(self.name(), self.name(), description) }
    }

    fn needs(&self, question: Question) -> Result<Needs<'_>, &'static str> {
        match question {
            Question::StackFp => Err("a debugger walks the stack by its unwind rules"),
            _ => Ok(Needs::new(self, &[Backend::Gdb])),
        }
    }

    /// It also debugs `true`, which fails where ptrace is forbidden.
    fn version(&self, host: &Host) -> Result<String, Obstacle> {
        if !sys::IS_LINUX {
            return Err(Obstacle::lack(
                "a debugger stops in the sampler's signal handler, which needs Linux",
            ));
        }
        let path = self.find(host)?;
        let (trial, version): (_, fn(&str) -> Option<&str>) = match self {
            Self::Gdb => (gdb::TRIAL, gdb::version),
            Self::Lldb => (lldb::TRIAL, lldb::version),
        };
        let program = find_program("true").unwrap_or_else(|| "/bin/true".into());
        let answer =
            host.tools.ask(self.name(), |dir| self.command(&path, trial, &program, dir))?;
        let version = answer.and_then(|answer| version_in(&answer, version));
        version.map_err(|why| {
            Obstacle::lack(format!("{} cannot debug a program here: {why}", path.display()))
        })
    }

    fn open<'a>(&'a self, dir: &'a Workdir, _: &'a Recorded) -> Result<Reader<'a>, Failure> {
        let transcript = dir.read_output(process::stdout_name(self.name()))?;
        let transcript = String::from_utf8_lossy(&transcript);
        let stops = match self {
            Self::Gdb => gdb::stops(&transcript),
            Self::Lldb => lldb::stops(&transcript),
        };
        let stops = stops.map_err(|line| {
            format!("{} printed a line that is not understood: `{}`", self.name(), excerpt(line))
        })?;
        Ok(Box::new(move |_| {
            Ok(Answer::Stacks(stops.iter().filter_map(Stop::backtrace).collect()))
        }))
    }
}
