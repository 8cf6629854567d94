//! `jitproof record`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use jitproof_judge::Status;
use jitproof_profile::{
    Event, Purpose, RecordOptions, Recorded, Stacks, Switches, Target, grouped,
};

use crate::recording_file::RecordingFile;
use crate::selection::{DEFAULT_RECORDING, seconds};
use crate::{Result, output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  jitproof record -g -- node app.js
  jitproof record --pid 1234 --duration 10 -o server.samples

Known runtimes are made to announce their code, by variables. Ctrl-C ends a recording and saves it.")]
#[command(group = clap::ArgGroup::new("target").args(["pid", "command"]).required(true))]
pub(crate) struct Args {
    /// Where to save the recording
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_RECORDING)]
    output: PathBuf,
    /// Record each sample's stack, by unwind rules
    #[arg(short = 'g', long)]
    stacks: bool,
    /// Record each sample's stack by frame pointers alone, which costs less
    #[arg(long)]
    frame_pointers: bool,
    /// Samples a second, of each running thread and for each event; lowered to the system's limit
    #[arg(short = 'F', long = "freq", value_name = "HZ", default_value_t = RecordOptions::default().frequency_hz)]
    frequency_hz: u32,
    /// What triggers a sample, as `jitproof list` shows; may be repeated
    #[arg(short = 'e', long = "event", value_name = "NAME", value_delimiter = ',')]
    #[arg(default_values_t = [Event::default()])]
    events: Vec<Event>,
    /// Stop after this long. A command and its descendants are then asked to end
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    duration: Option<Duration>,
    /// Set no variables: leave the command's runtimes as they are
    #[arg(long)]
    as_is: bool,
    /// Record this running process and its descendants
    #[arg(short, long, value_name = "PID", value_parser = clap::value_parser!(u32).range(1..=i32::MAX.into()))]
    pid: Option<u32>,
    /// Run this command, and record it with its threads and children
    #[arg(value_name = "COMMAND", trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub(crate) fn main(args: Args) -> Result<Status> {
    if args.output == Path::new("-") {
        return Err("a recording cannot go to stdout, which is the command's; name a file".into());
    }
    let signals = jitproof_consumers::sys::CaughtSignals::catch()?;
    let mut file = RecordingFile::create(&args.output)?;
    let target = match (args.pid, args.command.split_first()) {
        (Some(pid), _) => Target::Process(pid),
        (None, Some((program, arguments))) => {
            let mut command = Command::new(program);
            signals.pass_on_ignored(command.args(arguments));
            let added = (!args.as_is).then(|| {
                Switches::add_to(&mut command, jitproof_collector::LIBRARY, Purpose::Record)
            });
            let switches = added.transpose().map(Option::flatten).unwrap_or_else(|error| {
                output::warning(&format!("no runtime gets its switches, as the temporary folder takes no files: {error}. Choose another with TMPDIR"));
                None
            });
            switches.iter().flat_map(Switches::notes).for_each(|note| output::note(note));
            Target::Command(command.into(), switches)
        }
        (None, None) => unreachable!("clap requires one of the two"),
    };
    let options = RecordOptions {
        events: args.events,
        frequency_hz: args.frequency_hz,
        stacks: match (args.frame_pointers, args.stacks) {
            (true, _) => Stacks::FramePointers,
            (false, true) => Stacks::Unwound,
            (false, false) => Stacks::None,
        },
        duration: args.duration,
    };

    let Recorded { samples, jit_files, exit_status, warnings, write_error, .. } =
        jitproof_profile::record(target, &options, file.writer(), &signals.stop)?;
    warnings.iter().for_each(|warning| output::warning(warning));
    file.finish(write_error, samples)?;
    let (count, path) = (grouped(samples), args.output.display());
    output::note(&match jit_files.len() {
        0 => format!("saved {count} samples in {path}; no jitdump, perf map or journal was found"),
        1..=3 => {
            let names = jit_files.iter().filter_map(|it| Path::new(it).file_name()?.to_str());
            format!("saved {count} samples in {path}, with {}", Vec::from_iter(names).join(", "))
        }
        files => format!("saved {count} samples in {path}, with {files} JIT files"),
    });
    Ok(match exit_status.filter(|status| !status.success()) {
        Some(status) => {
            output::warning(&format!("the command failed ({status})"));
            Status::Finding
        }
        None => Status::AsExpected,
    })
}
