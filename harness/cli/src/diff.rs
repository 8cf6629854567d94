//! `jitproof diff`

use std::path::PathBuf;

use jitproof_judge::Status;
use jitproof_profile::view::{Diff, Measure};
use jitproof_profile::{Inlined, ProfileOptions};

use crate::own_output::Kind;
use crate::report::max_rows;
use crate::{Result, destination, selection};

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  jitproof diff before.samples after.samples --absolute")]
pub(crate) struct Args {
    /// A recording from `jitproof record` or `perf record -k mono`
    before: PathBuf,
    /// Another, of the same event
    after: PathBuf,
    #[command(flatten)]
    selection: selection::Args,
    /// Compare CPU time or counts of events, not shares; for two runs of the same work
    #[arg(long)]
    absolute: bool,
    /// How many rows the table has, besides those that exceed the noise; 0 for all
    #[arg(long, value_name = "ROWS", default_value_t = 20)]
    top: usize,
    /// The form of the comparison
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    #[command(flatten)]
    destination: destination::Args,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

pub(crate) fn main(args: Args) -> Result<Status> {
    let inputs = args.selection.jit.iter().chain([&args.before, &args.after]);
    let destination = args.destination.prepare(inputs, Kind::Marked)?;
    let options =
        ProfileOptions { inlined: Inlined::Usual, is_by_source: true, ..args.selection.options() };
    let open = |recording| selection::open(recording, &options);
    let profiles = [open(&args.before)?, open(&args.after)?];
    let measure = if args.absolute { Measure::Amount } else { Measure::Share };
    let diff = Diff::new(&profiles[0], &profiles[1], measure)?;
    match args.format {
        Format::Table => destination.styled(&diff.table(max_rows(args.top)))?,
        Format::Json => destination.stream(|out| diff.write_json(out))?,
    }
    Ok(Status::AsExpected)
}
