//! `jitproof annotate`

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use jitproof_judge::Status;
use jitproof_profile::Detail;
use jitproof_profile::view::{AnnotateOptions, Annotation, Interleaved};

use crate::own_output::Kind;
use crate::report::max_rows;
use crate::{Result, destination, output, selection};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  jitproof annotate
  jitproof annotate perf.data --function fib --format html -o fib.html")]
pub(crate) struct Args {
    /// From `jitproof record` or `perf record -k mono`; - is stdin
    #[arg(value_name = "RECORDING", default_value = selection::DEFAULT_RECORDING)]
    recording: PathBuf,
    #[command(flatten)]
    selection: selection::Args,
    /// Show the whole of the functions of this name, or part of a name, not the hottest regions
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    function: Option<String>,
    /// What goes between the instructions, where the JIT gave it [default: all three]
    #[arg(long, value_name = "KIND,...", value_enum, value_delimiter = ',')]
    lines: Vec<Lines>,
    /// How many regions are shown at most; 0 for all
    #[arg(long, value_name = "REGIONS", default_value_t = AnnotateOptions::default().max_regions)]
    top: usize,
    /// The form of the listing
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    destination: destination::Args,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Lines {
    Source,
    Bytecode,
    Ir,
    None,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Html,
}

pub(crate) fn main(args: Args) -> Result<Status> {
    let destination = args
        .destination
        .prepare(args.selection.jit.iter().chain([&args.recording]), Kind::Marked)?;
    let mut options = AnnotateOptions {
        function: args.function,
        max_regions: max_rows(args.top),
        ..Default::default()
    };
    if !args.lines.is_empty() {
        options.interleaved = args.lines.into_iter().filter_map(Lines::interleaved).collect();
    }
    let mut profile_options = args.selection.options();
    profile_options.detail = Detail::Code;

    let profile = selection::open(&args.recording, &profile_options)?;
    let annotation = Annotation::new(&profile, &options)?;
    annotation.warnings().iter().for_each(|warning| output::warning(warning));
    match args.format {
        Format::Text => destination.styled(&annotation.text())?,
        Format::Html => destination.bytes(annotation.html().as_bytes())?,
    }
    Ok(Status::AsExpected)
}

impl Lines {
    fn interleaved(self) -> Option<Interleaved> {
        match self {
            Self::Source => Some(Interleaved::Source),
            Self::Bytecode => Some(Interleaved::Bytecode),
            Self::Ir => Some(Interleaved::Ir),
            Self::None => None,
        }
    }
}
