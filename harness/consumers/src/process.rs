//! Runs other programs under a time limit, and leaves none of their processes behind.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command, ExitStatus};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::Error;
use crate::error::Failure;
use crate::sys::{self, Group};
use crate::text::excerpt;

const LIMIT_VARIABLE: &str = "JITPROOF_TIMEOUT_SECONDS";
const DEFAULT_LIMIT: Duration = Duration::from_secs(60);
/// From SIGINT to SIGKILL. perf removes its temporary files only on a clean exit, and
/// `perf inject` finishes the jitdump that it is reading first.
const MAX_GRACE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(5);

/// How long any one process may run.
pub(crate) fn time_limit() -> Result<Duration, Error> {
    let Some(text) = std::env::var_os(LIMIT_VARIABLE).filter(|text| !text.is_empty()) else {
        return Ok(DEFAULT_LIMIT);
    };
    match text.to_str().and_then(|text| text.parse::<u32>().ok()) {
        Some(seconds @ 1..) => Ok(Duration::from_secs(seconds.into())),
        _ => Err(Error::Usage(format!(
            "{LIMIT_VARIABLE} is {text:?}; it must be a whole number of seconds, from 1 to {}",
            u32::MAX
        ))),
    }
}

/// The file in its folder that holds what the process `label` printed.
pub(crate) fn stdout_name(label: &str) -> String {
    format!("{}.out", label.replace(' ', "-"))
}

/// A running program. Its output goes to `<label>.out` and `<label>.err` in its folder, where
/// nothing can block on a full pipe. Dropping it ends it.
pub(crate) struct Process {
    /// `None` once it has ended.
    group: Option<Group>,
    label: String,
    stdout: PathBuf,
    stderr: PathBuf,
    started: Instant,
    limit: Duration,
}

/// A program that exited by itself.
pub(crate) struct Exit {
    label: String,
    status: ExitStatus,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Process {
    /// `label` names it in messages, as in "perf inject timed out".
    pub(crate) fn start(
        label: &str,
        command: &mut Command,
        dir: &Path,
        limit: Duration,
    ) -> Result<Self, Failure> {
        if sys::interrupted() {
            return Err(Error::Interrupted.into());
        }
        let stdout = dir.join(stdout_name(label));
        let stderr = stdout.with_extension("err");
        command
            .current_dir(dir)
            .stdout(File::create(&stdout).map_err(Error::at("create", &stdout))?)
            .stderr(File::create(&stderr).map_err(Error::at("create", &stderr))?);
        let group =
            Group::spawn(command).map_err(|error| format!("cannot start {label}: {error}"))?;
        let label = label.to_owned();
        Ok(Self { group: Some(group), label, stdout, stderr, started: Instant::now(), limit })
    }

    pub(crate) fn pid(&self) -> u32 {
        self.group.as_ref().map_or(0, Group::pid)
    }

    pub(crate) fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.group.as_mut()?.take_stdin()
    }

    pub(crate) fn wait(mut self) -> Result<Exit, Failure> {
        loop {
            if let Some(exit) = self.poll()? {
                return Ok(exit);
            }
        }
    }

    /// Waits for the first line that it prints, and leaves it running.
    pub(crate) fn first_line(&mut self) -> Result<String, Failure> {
        let stdout = self.stdout.clone();
        self.wait_until(|| Some(fs::read_to_string(&stdout).ok()?.split_once('\n')?.0.to_owned()))
    }

    /// Waits until `find` finds something, and leaves it running.
    pub(crate) fn wait_until<T>(&mut self, find: impl Fn() -> Option<T>) -> Result<T, Failure> {
        loop {
            if let Some(exit) = self.poll()? {
                exit.output()?;
                return Err(format!("{} ended too soon", self.label).into());
            }
            if let Some(found) = find() {
                return Ok(found);
            }
        }
    }

    pub(crate) fn interrupt(&mut self) {
        self.group.iter_mut().for_each(Group::interrupt_leader);
    }

    /// Gives it a moment in which to exit.
    fn poll(&mut self) -> Result<Option<Exit>, Failure> {
        let label = &self.label;
        if sys::interrupted() {
            return Err(Error::Interrupted.into());
        }
        if let Some(group) = self.group.take_if(Group::leader_has_exited) {
            let status = group.end().map_err(|error| format!("lost {label}: {error}"))?;
            let (stdout, stderr) = (self.stdout.clone(), self.stderr.clone());
            return Ok(Some(Exit { label: label.clone(), status, stdout, stderr }));
        }
        if self.started.elapsed() > self.limit {
            let seconds = self.limit.as_secs();
            return Err(Failure::Cell(format!(
                "{label} timed out after {seconds} s and was ended; {LIMIT_VARIABLE} sets the limit"
            )));
        }
        sleep(POLL);
        Ok(None)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let Some(mut group) = self.group.take() else { return };
        group.ask_to_stop();
        let deadline = Instant::now() + self.limit.min(MAX_GRACE);
        while !group.leader_has_exited() && Instant::now() < deadline {
            sleep(POLL);
        }
        _ = group.end();
    }
}

impl Exit {
    /// What it wrote to stdout; or if it failed, how, with an excerpt of its stderr.
    pub(crate) fn output(&self) -> Result<Vec<u8>, String> {
        let Self { label, status, .. } = self;
        if !status.success() {
            let complaint = self.complaint().unwrap_or_default();
            let colon = if complaint.is_empty() { "" } else { ": " };
            return Err(format!("{label} failed ({status}){colon}{complaint}"));
        }
        fs::read(&self.stdout).map_err(|error| format!("cannot read {label}'s output: {error}"))
    }

    fn complaint(&self) -> std::io::Result<String> {
        let mut start = Vec::new();
        File::open(&self.stderr)?.take(4096).read_to_end(&mut start)?;
        let start = String::from_utf8_lossy(&start);
        Ok(excerpt(&start.split_whitespace().collect::<Vec<_>>().join(" ")))
    }
}
