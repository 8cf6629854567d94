//! `jitproof check`

use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::NonEmptyStringValueParser;
use jitproof_consumers::{ConsumerFile, Error, Level, Tool};
use jitproof_judge::{Conditions, Scenario, Status};
use jitproof_profile::Event;
use jitproof_vm::Fault;

use crate::matrix;
use crate::source::Source;
use crate::{Result, one_of, output, progress};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  jitproof check
  jitproof check --scenario 'reuse*' --consumer perf-map --html matrix.html
  jitproof check --scenario move --fault drop-move
  jitproof check --program mine.toy --consumer perf-jitdump --level stack
  jitproof check --runtime '*'

`jitproof list` shows every name that these options take.
JITPROOF_TIMEOUT_SECONDS limits each process that a check starts (default: 60).")]
pub(crate) struct Args {
    /// Run only the scenarios that match, such as 'reuse*'; may be repeated
    #[arg(long = "scenario", value_name = "GLOB")]
    scenarios: Vec<String>,
    /// Verify the real runtimes that match, such as '*', and run no scenario unless it is named; may be repeated
    #[arg(long = "runtime", value_name = "GLOB", conflicts_with_all = ["program", "fault", "update_expectations"])]
    runtimes: Vec<String>,
    /// Judge only this consumer, which must be able to run; may be repeated
    #[arg(long = "consumer", value_name = "NAME", value_delimiter = ',')]
    consumers: Vec<String>,
    /// Judge the profiler that this file describes, and no other unless it is named; may be repeated
    #[arg(long = "consumer-file", value_name = "FILE.toml")]
    consumer_files: Vec<PathBuf>,
    /// Use this program for a tool, such as perf=/opt/perf; repeat it to compare versions
    #[arg(long = "tool", value_name = "NAME=PATH")]
    tools: Vec<Tool>,
    /// Judge only at this level; may be repeated
    #[arg(long = "level", value_name = "LEVEL", value_delimiter = ',')]
    #[arg(value_parser = one_of(Level::ALL, Level::name))]
    levels: Vec<Level>,
    /// Score this program instead of the scenarios, under a small code cache
    #[arg(long, value_name = "FILE.toy", conflicts_with = "scenarios")]
    program: Option<PathBuf>,
    /// Plant a mistake between the VM and the agent, to see it caught
    #[arg(long, value_name = "NAME", value_parser = one_of(Fault::ALL, Fault::name))]
    fault: Option<Fault>,
    /// Run the agent in deferred mode, in which every cell must hold too
    #[arg(long)]
    deferred: bool,
    /// What triggers a sample; hardware events such as cycles need a PMU
    #[arg(long, value_name = "NAME", default_value_t)]
    event: Event,
    /// Read CONSUMER.toml files from DIR, in place of the built-in expectations
    #[arg(long, value_name = "DIR")]
    expectations: Option<PathBuf>,
    /// Rewrite the files in --expectations so that they fit this run
    #[arg(long, requires = "expectations", conflicts_with_all = ["program", "fault"])]
    update_expectations: bool,
    #[command(flatten)]
    report: matrix::Args,
    /// What the report calls this machine, for `merge` [default: its platform]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    host: Option<String>,
    /// Keep all files in a new folder under DIR, with a bug report for each failure of a real tool
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(crate) fn main(args: Args) -> Result<Status> {
    let program = args.program.as_deref().map(Source::read).transpose()?;
    let mut suite = crate::suite()?;
    args.expectations.iter().try_for_each(|dir| suite.read_expectations(dir))?;
    suite.conditions = Conditions { fault: args.fault, deferred: args.deferred };
    let mut check = match &program {
        None if args.scenarios.is_empty() && !args.runtimes.is_empty() => suite.check_of([]),
        None => suite.check(&args.scenarios)?,
        Some(source) => match Scenario::from_program(&source.name, &source.bytes) {
            Ok(scenario) => suite.check_of([scenario]),
            Err(error) => return stopped(error, Some(source)),
        },
    };
    suite.add_runtimes(&mut check, &args.runtimes, jitproof_collector::LIBRARY)?;
    check.consumers = args.consumers;
    for path in &args.consumer_files {
        check.other_consumers.push(Arc::new(ConsumerFile::read(path)?));
    }
    check.tools = args.tools;
    check.levels = args.levels;
    check.event = args.event;
    let destination = args.report.prepare(args.program.as_slice(), args.out.as_deref())?;
    check.out_dir = args.out;
    check.host = args.host;
    check.keep_evidence = destination.has_page();

    let report = match progress::run(&check) {
        Ok(report) => report,
        Err(error) => return stopped(error, program.as_ref()),
    };
    let status = destination.write(&report)?;
    if let Some(dir) = args.expectations.filter(|_| args.update_expectations) {
        for path in check.expectations.rewrite(&report.cells, &dir)? {
            output::note(&format!("rewrote {}; fill in any empty reason", path.display()));
        }
    }
    Ok(status)
}

/// A mistake in the user's program is a finding, and any other error is not.
fn stopped(error: Error, program: Option<&Source>) -> Result<Status> {
    match (error, program) {
        (Error::Program(mistake), Some(source)) => {
            Ok(source.report(*mistake.downcast().map_err(Error::Program)?))
        }
        (error, _) => Err(error.into()),
    }
}
