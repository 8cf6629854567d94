//! `jitproof overhead`

use std::ffi::OsString;
use std::path::PathBuf;

use indicatif::ProgressBar;
use jitproof_agent::Backend;
use jitproof_judge::{Overhead, Status, Switchable};

use crate::result_file::ResultFile;
use crate::{Result, one_of, output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  jitproof overhead
  jitproof overhead --emit jitdump,perf-map --rounds 40 --html overhead.html
  jitproof overhead -- node app.js
  jitproof overhead --switch=--profile=jitdump -- wasmtime --profile=jitdump app.wasm")]
pub(crate) struct Args {
    /// Measure these back ends together [default: each file, then perf-map with jitdump]
    #[arg(long, value_name = "BACKEND,...", value_delimiter = ',')]
    #[arg(value_parser = one_of(Backend::ALL, Backend::name))]
    emit: Vec<Backend>,
    /// How often to measure each, from 6 to 1000; more rounds give narrower intervals
    #[arg(long, value_name = "COUNT", default_value_t = Overhead::default().rounds)]
    rounds: u32,
    /// The form of the report on stdout
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// Also write the report to FILE, as a web page with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// A variable that turns the command's announcements on; may be repeated
    #[arg(long = "env", value_name = "NAME=VALUE", value_parser = variable, requires = "command")]
    variables: Vec<(String, String)>,
    /// A word of the command that turns them on, and is left out to turn them off; may be repeated
    #[arg(long = "switch", value_name = "WORD", allow_hyphen_values = true, requires = "command")]
    switches: Vec<OsString>,
    /// Time this command with its announcements on and off, by turns [default: measure our agent]
    #[arg(value_name = "COMMAND", last = true, conflicts_with_all = ["emit", "html"])]
    command: Vec<OsString>,
}

fn variable(text: &str) -> std::result::Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(name, _)| !name.is_empty());
    parts.map(|(name, value)| (name.into(), value.into())).ok_or("write NAME=VALUE")
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

pub(crate) fn main(args: Args) -> Result<Status> {
    if !args.command.is_empty() {
        let mut command = Switchable::new(args.command, jitproof_collector::LIBRARY);
        (command.variables, command.switches) = (args.variables, args.switches);
        let cost = with_bar(|progress| command.overhead(args.rounds, progress))?;
        output::result(&match args.format {
            Format::Table => cost.table(),
            Format::Json => cost.json(),
        })?;
        return Ok(Status::AsExpected);
    }
    let page = args.html.as_deref().map(ResultFile::reserve).transpose()?;
    if cfg!(debug_assertions) {
        output::warning("this is a debug build, whose figures say little; use --release");
    }
    let report =
        with_bar(|progress| Overhead { backends: args.emit, rounds: args.rounds }.run(progress))?;
    let printed = output::result(&match args.format {
        Format::Table => report.table(),
        Format::Json => report.json(),
    });
    page.map_or(Ok(()), |page| page.write(&report.html()))?;
    printed.map(|()| Status::AsExpected)
}

fn with_bar<T>(work: impl FnOnce(&dyn Fn(u64, u64)) -> T) -> T {
    let bar = ProgressBar::no_length();
    let result = work(&|done, total| {
        bar.set_length(total);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    result
}
