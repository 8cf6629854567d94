//! The `jitproof` command: arguments and printing. `docs/reference/commands.md` is its manual.

mod annotate;
mod check;
mod completions;
mod destination;
mod diff;
mod doctor;
mod limits;
mod lint;
mod list;
#[cfg(test)]
mod manual;
mod matrix;
mod merge;
mod output;
mod overhead;
mod own_output;
mod progress;
mod record;
mod recording_file;
mod recover;
mod report;
mod result_file;
mod run;
mod selection;
mod source;
mod survey;
mod verify;

use std::process::ExitCode;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand};
use jitproof_judge::{Status, Suite};

/// Anything that stops a command: bad usage or unreadable input. It exits 2.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
#[command(version, about, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
To test profilers, start with `check`; to test your VM, `verify`; to profile, `record`.
`jitproof COMMAND --help` has examples.
Exit status: 0 all is as expected, 1 a finding, 2 bad usage or unreadable input.";

#[derive(Subcommand)]
enum Command {
    /// Judge profilers on code that moves, is freed and is replaced, and print the matrix
    Check(check::Args),
    /// Find out whether what any VM announces of its generated code is true
    Verify(verify::Args),
    /// Run every check that this machine allows, hardware events too, into one file for `merge`
    Survey(survey::Args),
    /// Make one matrix of the JSON reports from several machines or test partitions
    Merge(merge::Args),
    /// Run a toy program on the reference VM
    Run(run::Args),
    /// Say what perf and samply will get wrong in a jitdump, perf map or journal, and how to fix it
    Lint(lint::Args),
    /// Sample a command or a running process, and keep its JIT files with the samples
    Record(record::Args),
    /// Show where a recording's samples are, naming generated code as it stood at the time
    Report(report::Args),
    /// Show the hottest code of a recording as disassembly, with a share for each instruction
    Annotate(annotate::Args),
    /// Compare two recordings by source function, and mark the changes that exceed sampling noise
    Diff(diff::Args),
    /// Measure what announcing code costs: in a command's VM, or in our agent
    Overhead(overhead::Args),
    /// Complete the files of a process that died while its agent's writes were deferred
    Recover(recover::Args),
    /// List the scenarios, runtimes, consumers, faults, back ends and events
    #[command(after_help = "Example:\n  jitproof list")]
    List,
    /// Say what is installed and permitted here, and how to fix each lack
    #[command(after_help = "Example:\n  jitproof doctor")]
    Doctor,
    /// Print a script that completes these commands in a shell
    Completions(completions::Args),
}

fn main() -> ExitCode {
    jitproof_judge::enter_if_child();
    let command = Cli::parse().command;
    if !matches!(command, Command::Run(_)) {
        limits::report_from_now_on();
    }
    let result = match command {
        Command::Check(args) => check::main(args),
        Command::Verify(args) => verify::main(args),
        Command::Survey(args) => survey::main(args),
        Command::Merge(args) => merge::main(args),
        Command::Run(args) => run::main(args),
        Command::Lint(args) => lint::main(args),
        Command::Record(args) => record::main(args),
        Command::Report(args) => report::main(args),
        Command::Annotate(args) => annotate::main(args),
        Command::Diff(args) => diff::main(args),
        Command::Overhead(args) => overhead::main(args),
        Command::Recover(args) => recover::main(args),
        Command::List => list::main(),
        Command::Doctor => doctor::main(),
        Command::Completions(args) => completions::main(args),
    };
    let status = result.unwrap_or_else(|error| Status::CannotRun(error.to_string()));
    if let Status::CannotRun(why) = &status {
        output::error(why);
    }
    ExitCode::from(status.exit_code())
}

fn suite() -> Result<Suite> {
    use jitproof_conformance::{EXPECTATIONS, RUNTIMES, SCENARIOS, WORKLOADS};
    Ok(Suite::parse(SCENARIOS, EXPECTATIONS)?.with_runtimes(RUNTIMES, WORKLOADS)?)
}

/// A parser for one of `choices`, which `--help` then lists.
fn one_of<T>(
    choices: &[T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> + use<T>
where
    T: Copy + Send + Sync + FromStr<Err: std::error::Error + Send + Sync> + 'static,
{
    PossibleValuesParser::new(choices.iter().copied().map(name)).try_map(|name| name.parse())
}
