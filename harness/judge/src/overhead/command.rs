//! What a command's own announcements cost: it runs with them and without, by turns.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use jitproof_consumers::{Error, Workspace, sys};
use jitproof_profile::{Purpose, Switches, timed};
use serde::Serialize;

use super::estimate::{Estimate, check_rounds};
use crate::verify::Program;

/// What turns our own agent on.
const AGENT_VARIABLE: &str = "JITPROOF_EMIT";
/// A file's time can be this much behind the clock.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// A command whose announcements can be turned on and off.
#[derive(Clone, Debug, Default)]
pub struct Switchable {
    /// The program and its arguments, with its announcements on.
    pub words: Vec<OsString>,
    /// Those of the words that are left out to turn them off.
    pub switches: Vec<OsString>,
    /// Variables that are set only to turn them on, besides those of the known runtimes.
    pub variables: Vec<(String, String)>,
    /// The library for Java and for VTune's API, or empty.
    pub collector: &'static [u8],
    /// Where it runs, if not here. Its output then goes there too.
    pub(crate) dir: Option<PathBuf>,
}

/// What [`Switchable::overhead`] has found.
#[derive(Clone, Debug, Serialize)]
pub struct CommandOverhead {
    schema: u32,
    rounds: u32,
    off_seconds: Estimate,
    on_seconds: Estimate,
    pub(crate) slowdown_percent: Estimate,
}

impl Switchable {
    /// One that only the known runtimes' variables turn on.
    pub fn new(words: Vec<OsString>, collector: &'static [u8]) -> Self {
        Self { words, collector, ..Self::default() }
    }

    /// With the known runtimes' switches for `purpose`; or with none of those.
    pub fn program(&self, purpose: Option<Purpose>) -> Result<Program, Error> {
        let is_off = purpose == Some(Purpose::Silent);
        let mut words = self.words.iter().filter(|it| !(is_off && self.switches.contains(it)));
        let mut command =
            Command::new(words.next().ok_or_else(|| Error::Usage("there is no command".into()))?);
        command.args(words);
        self.dir.iter().for_each(|dir| _ = command.current_dir(dir));
        if is_off {
            let names = self.variables.iter().map(|it| &*it.0).chain([AGENT_VARIABLE]);
            names.for_each(|name| _ = command.env_remove(name));
        } else {
            command.envs(self.variables.iter().cloned());
        }
        let switches =
            purpose.map(|it| Switches::add_to(&mut command, self.collector, it)).transpose();
        let switches = switches.map_err(Error::at("write to", &std::env::temp_dir()))?;
        Ok(Program(command, switches.flatten()))
    }

    /// Tells `progress` how many runs are done of how many. The command's stdout is dropped.
    pub fn overhead(
        &self,
        rounds: u32,
        progress: &dyn Fn(u64, u64),
    ) -> Result<CommandOverhead, Error> {
        check_rounds(rounds)?;
        if let Some(stray) = self.switches.iter().find(|it| !self.words.contains(it)) {
            return Err(Error::Usage(format!(
                "the switch {stray:?} is not a word of the command; write it there too"
            )));
        }
        // A signal then waits for the run's files to be removed.
        let _workspace = Workspace::create(None)?;
        // The first round warms the caches, and is not counted.
        let (mut seconds, runs) = ([Vec::new(), Vec::new()], 2 * (u64::from(rounds) + 1));
        for run in 0..runs {
            progress(run, runs);
            // On, off, off, on: neither is always first.
            let is_on = (run + 1) % 4 < 2;
            let taken = self.seconds(is_on)?;
            seconds[usize::from(is_on)].extend((run >= 2).then_some(taken));
        }
        let [off, on] = &seconds;
        Ok(CommandOverhead {
            schema: 1,
            rounds,
            off_seconds: Estimate::of(off.iter().copied()),
            on_seconds: Estimate::of(on.iter().copied()),
            slowdown_percent: Estimate::of(
                on.iter().zip(off).map(|(on, off)| 100.0 * (on / off - 1.0)),
            ),
        })
    }

    fn seconds(&self, is_on: bool) -> Result<f64, Error> {
        let Program(mut command, switches) =
            self.program(Some(if is_on { Purpose::Announce } else { Purpose::Silent }))?;
        command.stdin(Stdio::null()).stdout(Stdio::null());
        self.dir.iter().for_each(|_| _ = command.stderr(Stdio::null()));
        let started = SystemTime::now();
        let (recorded, elapsed) = timed(command, switches)?;
        // Each run would leave its own. An older file is someone else's.
        let is_new = |path: &&String| {
            fs::metadata(path)
                .and_then(|it| it.created())
                .is_ok_and(|it| it + CLOCK_TICK >= started)
        };
        recorded.jit_files.iter().filter(is_new).for_each(|path| _ = fs::remove_file(path));
        let problem = match (recorded.exit_status, recorded.jit_files.first()) {
            _ if sys::interrupted() => return Err(Error::Interrupted),
            (Some(status), _) if !status.success() => format!("the command failed ({status}) with its announcements {}", if is_on { "on" } else { "off" }),
            (_, None) if is_on => "the command wrote no jitdump, perf map or journal. Say what turns them on, with --env or --switch".into(),
            (_, Some(path)) if !is_on => format!("the command wrote {path} with its announcements off. Say what turns them on, with --env or --switch"),
            _ => return Ok(elapsed.as_secs_f64()),
        };
        Err(Error::Usage(problem))
    }
}

impl CommandOverhead {
    /// For programs.
    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("it is numbers") + "\n"
    }

    /// For a terminal.
    pub fn table(&self) -> String {
        let [off, on] = [self.off_seconds, self.on_seconds]
            .map(|it| it.text(|seconds| format!("{seconds:.3}")));
        let Estimate { low, high, .. } = self.slowdown_percent;
        let noise = if low <= 0.0 && high >= 0.0 {
            "\nThis slowdown cannot be told from noise."
        } else {
            ""
        };
        format!(
            "off, seconds  {off}\non, seconds   {on}\nslowdown      {}\n\nEach is the median of {} rounds, with its 95% interval.{noise}\n",
            self.slowdown(),
            self.rounds
        )
    }

    pub(crate) fn slowdown(&self) -> String {
        self.slowdown_percent.text(|percent| format!("{percent:+.0}%"))
    }
}
