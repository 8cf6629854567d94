//! `jitproof report`

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use jitproof_judge::Status;
use jitproof_profile::view::{self, Neighbours, Report, ReportOptions, Windows};
use jitproof_profile::{Detail, Inlined};

use crate::own_output::Kind;
use crate::{Result, destination, output, selection};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  jitproof report
  jitproof report --callers fib
  jitproof report perf.data --jit /tmp/jit-1234.dump --by line
  jitproof report --format svg -o flame.svg")]
pub(crate) struct Args {
    /// From `jitproof record` or `perf record -k mono`; - is stdin
    #[arg(value_name = "RECORDING", default_value = selection::DEFAULT_RECORDING)]
    recording: PathBuf,
    #[command(flatten)]
    selection: selection::Args,
    /// What a row of the table or the JSON is; `source` joins a function's tiers, in any format [default: function]
    #[arg(long, value_enum)]
    by: Option<By>,
    /// Show inlined functions as frames of their own: those of a journal, and of native code with debug data
    #[arg(long)]
    inline: bool,
    /// Give an inlined function's time to its caller, also in Java and in the exports
    #[arg(long, conflicts_with = "inline")]
    no_inline: bool,
    /// Show who calls the functions of this name, or part of a name
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    callers: Option<String>,
    /// Show what the functions of this name call
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new(), conflicts_with = "callers")]
    callees: Option<String>,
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

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum By {
    Function,
    Source,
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
    let (by, has_rows) =
        (args.by.unwrap_or(By::Function), matches!(args.format, Format::Table | Format::Json));
    let has_neighbours = args.callers.is_some() || args.callees.is_some();
    if !has_rows
        && (args.windows.is_some() || has_neighbours || !matches!(by, By::Function | By::Source))
    {
        return Err(
            "--by, --callers, --callees and --windows go with --format table or json".into()
        );
    } else if has_neighbours && by == By::Thread {
        return Err("a thread has no callers or callees; choose another --by".into());
    }
    let inputs = [&args.recording].into_iter().chain(&args.selection.jit).chain(&args.windows);
    let kind = if args.format == Format::Folded { Kind::Folded } else { Kind::Marked };
    let destination = args.destination.prepare(inputs, kind)?;
    if args.format == Format::Pprof && destination.is_terminal() {
        return Err("pprof is a binary format; name a file with -o".into());
    }
    let mut options = ReportOptions {
        windows: args.windows.map(Windows::read).transpose()?,
        by: match by {
            By::Function | By::Source => view::By::Function,
            By::Line => view::By::Line,
            By::Address => view::By::Address,
            By::Tier => view::By::Tier,
            By::Thread => view::By::Thread,
        },
        neighbours: None,
    };

    let (mut opening, has_all) =
        (args.selection.options(), matches!(args.format, Format::Pprof | Format::Firefox));
    opening.detail = if has_all { Detail::LinesAndAddresses } else { options.by.detail() };
    opening.is_by_source = by == By::Source;
    opening.inlined = match by {
        _ if args.no_inline => Inlined::None,
        _ if args.inline || has_all => Inlined::All,
        // An instruction is in the code that was compiled.
        By::Address => Inlined::None,
        _ => Inlined::Usual,
    };
    let profile = selection::open(&args.recording, &opening)?;
    if has_neighbours || !has_rows {
        profile.lack_of_callers().into_iter().for_each(output::warning);
    }
    let callers = args.callers.map(|name| Neighbours::callers(&profile, &name));
    options.neighbours =
        callers.or_else(|| Some(Neighbours::callees(&profile, &args.callees?))).transpose()?;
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
