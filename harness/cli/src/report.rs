//! `jitproof report`

use std::path::PathBuf;

use jitproof_judge::Status;
use jitproof_profile::Detail;
use jitproof_profile::view::{self, Report, ReportOptions, Windows};

use crate::{Result, destination, output, selection};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  jitproof report jitproof.samples
  jitproof report perf.data --jit /tmp/jit-1234.dump --by line
  jitproof report jitproof.samples --format svg -o flame.svg")]
pub(crate) struct Args {
    /// From `jitproof record` or `perf record -k mono`; - is stdin
    #[arg(value_name = "RECORDING")]
    recording: PathBuf,
    #[command(flatten)]
    selection: selection::Args,
    /// What a row of the table or the JSON is [default: function]
    #[arg(long, value_enum)]
    by: Option<By>,
    /// Show inlined functions as frames of their own: those of a journal, and of native code with debug data
    #[arg(long)]
    inline: bool,
    /// Score the names against FILE, whose lines are `NAME START_NS END_NS`
    #[arg(long, value_name = "FILE")]
    windows: Option<PathBuf>,
    /// How many rows the table has at most; 0 for all
    #[arg(long, value_name = "ROWS", default_value_t = 40)]
    top: usize,
    /// The form of the report
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    #[command(flatten)]
    destination: destination::Args,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    Function,
    Line,
    Address,
    Tier,
    Thread,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// For the terminal
    Table,
    /// Every row
    Json,
    /// A line for each stack, for flamegraph.pl, inferno and speedscope
    Folded,
    /// A flame graph
    Svg,
    /// For `go tool pprof`
    Pprof,
    /// For the Firefox Profiler
    Firefox,
}

pub(crate) fn main(args: Args) -> Result<Status> {
    let has_rows = matches!(args.format, Format::Table | Format::Json);
    if !has_rows && (args.windows.is_some() || !matches!(args.by, None | Some(By::Function))) {
        return Err("--by and --windows go with --format table or json".into());
    }
    let inputs = [&args.recording].into_iter().chain(&args.selection.jit).chain(&args.windows);
    let destination = args.destination.prepare(inputs, args.format == Format::Folded)?;
    if args.format == Format::Pprof && destination.is_terminal() {
        return Err("pprof is a binary format; name a file with -o".into());
    }
    let options = ReportOptions {
        windows: args.windows.map(Windows::read).transpose()?,
        by: match args.by.unwrap_or(By::Function) {
            By::Function => view::By::Function,
            By::Line => view::By::Line,
            By::Address => view::By::Address,
            By::Tier => view::By::Tier,
            By::Thread => view::By::Thread,
        },
    };

    let mut opening = args.selection.options();
    (opening.detail, opening.inlined) = match args.format {
        Format::Pprof => (Detail::LinesAndAddresses, true),
        _ => (options.by.detail(), args.inline),
    };
    let profile = selection::open(&args.recording, &opening)?;
    let report = || {
        let report = Report::new(&profile, &options);
        report.warnings().iter().for_each(|warning| output::warning(warning));
        report
    };
    match args.format {
        Format::Table => destination.styled(&report().table(max_rows(args.top))),
        Format::Json => destination.stream(|out| report().write_json(out)),
        Format::Folded => destination.stream(|out| view::folded(&profile, out)),
        Format::Svg => destination.bytes(&view::flame_graph(&profile)?),
        Format::Pprof => destination.stream(|out| view::pprof(&profile, out)),
        Format::Firefox => destination.stream(|out| view::firefox(&profile, out)),
    }?;
    Ok(Status::AsExpected)
}

pub(crate) fn max_rows(top: usize) -> usize {
    if top == 0 { usize::MAX } else { top }
}
