//! `jitproof survey`

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use jitproof_consumers::{Error, platform};
use jitproof_judge::{Format, Status};

use crate::own_output::Kind;
use crate::result_file::ResultFile;
use crate::{Result, output, progress};

const HARDWARE_EVENT: &str = "cycles";

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  jitproof survey --host zen5-laptop")]
pub(crate) struct Args {
    /// What the report calls this machine [default: its platform]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    host: Option<String>,
    /// Run only the scenarios that match, and no runtime; may be repeated
    #[arg(long = "scenario", value_name = "GLOB")]
    scenarios: Vec<String>,
    /// Where to save the report
    #[arg(short, long, value_name = "FILE", default_value = "jitproof-survey.json")]
    output: PathBuf,
}

pub(crate) fn main(args: Args) -> Result<Status> {
    let (suite, file) = (crate::suite()?, ResultFile::reserve_for(&args.output, Kind::Survey)?);
    let host = args.host.unwrap_or_else(platform);
    let mut usual = suite.check(&args.scenarios)?;
    let mut on_hardware = usual.clone();
    on_hardware.event = HARDWARE_EVENT.parse()?;
    on_hardware.consumers = vec!["builtin".into(), "perf-jitdump".into()];
    on_hardware.host = Some(format!("{host}+{HARDWARE_EVENT}"));
    usual.host = Some(host);
    if args.scenarios.is_empty() {
        suite.add_runtimes(&mut usual, &["*".into()], jitproof_collector::LIBRARY)?;
    }

    let mut report = progress::run(&usual)?;
    match progress::run(&on_hardware) {
        Ok(more) => {
            report.cells.splice(..0, more.cells);
            report.oracle += more.oracle;
        }
        Err(error @ (Error::Sampler(_) | Error::Usage(_))) => {
            report.notes.push(format!("no hardware event was sampled: {error}"))
        }
        Err(error) => return Err(error.into()),
    }
    file.write(&report.render(Format::Json))?;
    output::note(&format!("saved the report; `jitproof merge {}` shows it", args.output.display()));
    Ok(report.status())
}
