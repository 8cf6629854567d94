//! Times a command, and removes the files that its switches caused.

use std::io;
use std::process::{Child, Command};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use super::error::SamplerError;
use super::session::{Companion, RecordOptions, Recorded, Target, record_with};
use super::stream::Stream;
use super::switches::Switches;

/// Runs a command to its end. Its files are read only then, so that this does not slow it.
pub fn timed(
    command: Command,
    switches: Option<Switches>,
) -> Result<(Recorded, Duration), SamplerError> {
    let mut clock = Stopwatch { started: Instant::now(), elapsed: Duration::ZERO };
    let options = RecordOptions { frequency_hz: 1, ..RecordOptions::default() };
    let target = Target::Command(command.into(), switches);
    let recorded =
        record_with(target, &options, &mut io::sink(), &AtomicBool::new(false), &mut clock)?;
    Ok((recorded, clock.elapsed))
}

struct Stopwatch {
    started: Instant,
    elapsed: Duration,
}

impl Companion for Stopwatch {
    fn begin(&mut self, _: u32) -> Result<(), SamplerError> {
        self.started = Instant::now();
        Ok(())
    }

    fn pass_time(&mut self, _: &mut Stream, child: Option<&mut Child>) {
        // The child keeps its status for the next to ask.
        _ = child.map(Child::wait);
        self.elapsed = self.started.elapsed();
    }
}
