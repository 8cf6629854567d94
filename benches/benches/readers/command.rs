//! Runs commands and times them.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::Result;

pub(crate) struct Timed {
    /// The program, then its arguments.
    words: Vec<OsString>,
    dir: PathBuf,
}

impl Timed {
    pub(crate) fn new(program: impl AsRef<OsStr>, arguments: &str, dir: &Path) -> Self {
        Self { words: Vec::new(), dir: dir.into() }.arg(program).words(arguments)
    }

    pub(crate) fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.words.push(argument.as_ref().into());
        self
    }

    pub(crate) fn words(self, arguments: &str) -> Self {
        arguments.split(' ').fold(self, Self::arg)
    }

    /// Gives the seconds that it took.
    pub(crate) fn run(&self) -> Result<f64> {
        let start = Instant::now();
        self.stderr()?;
        Ok(start.elapsed().as_secs_f64())
    }

    pub(crate) fn peak_memory_kib(&self) -> Result<u64> {
        let measured = self.words.iter().fold(Self::new("time", "-f %M", &self.dir), Self::arg);
        Ok(measured.stderr()?.lines().last().unwrap_or_default().parse()?)
    }

    /// For a command that runs under `time -f %e`.
    pub(crate) fn printed_seconds(&self) -> Result<f64> {
        Ok(self
            .stderr()?
            .lines()
            .find_map(|line| line.parse().ok())
            .ok_or("no time was printed")?)
    }

    fn stderr(&self) -> Result<String> {
        let mut command = Command::new(&self.words[0]);
        // Whatever it writes or caches then goes with the folder.
        command.current_dir(&self.dir).envs([("HOME", &self.dir), ("TMPDIR", &self.dir)]);
        let output = command.args(&self.words[1..]).stdout(Stdio::null()).output();
        let output =
            output.map_err(|error| format!("cannot start {:?}: {error}", self.words[0]))?;
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        match output.status.success() {
            true => Ok(stderr),
            false => Err(format!("{:?} failed ({}): {stderr}", self.words, output.status).into()),
        }
    }
}

/// The median seconds of each, taking turns.
pub(crate) fn race<const N: usize>(commands: [&Timed; N], rounds: usize) -> Result<[f64; N]> {
    let mut seconds = commands.map(|_| Vec::new());
    for _ in 0..rounds {
        for (command, seconds) in commands.iter().zip(&mut seconds) {
            seconds.push(command.run()?);
        }
    }
    Ok(seconds.map(|mut all| *all.select_nth_unstable_by(rounds / 2, f64::total_cmp).1))
}
