//! `jitproof overhead`

use std::path::PathBuf;

use indicatif::ProgressBar;
use jitproof_agent::Backend;
use jitproof_judge::{Overhead, Status};

use crate::result_file::ResultFile;
use crate::{Result, one_of, output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  jitproof overhead
  jitproof overhead --emit jitdump,perf-map --rounds 40 --html overhead.html")]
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
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

pub(crate) fn main(args: Args) -> Result<Status> {
    let page = args.html.as_deref().map(ResultFile::reserve).transpose()?;
    if cfg!(debug_assertions) {
        output::warning("this is a debug build, whose figures say little; use --release");
    }
    let overhead = Overhead { backends: args.emit, rounds: args.rounds };
    let bar = ProgressBar::no_length();
    let report = overhead.run(&|done, total| {
        bar.set_length(total);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    let report = report?;
    let printed = output::result(&match args.format {
        Format::Table => report.table(),
        Format::Json => report.json(),
    });
    page.map_or(Ok(()), |page| page.write(&report.html()))?;
    printed.map(|()| Status::AsExpected)
}
