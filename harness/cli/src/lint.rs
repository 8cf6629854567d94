//! `jitproof lint`

use std::path::PathBuf;

use anstyle::AnsiColor;
use jitproof_judge::Status;
use jitproof_profile::lint::{self, Finding, Report, Severity};
use jitproof_profile::printable;

use crate::Result;
use crate::output::{self, BOLD};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  jitproof lint jit-1234.dump /tmp/perf-1234.map
  jitproof lint jit-1234.dump --recording perf.data --format json")]
pub(crate) struct Args {
    /// Jitdumps, perf maps or journals; plain, or compressed with gzip, xz or zstd
    #[arg(value_name = "FILE", required = true)]
    paths: Vec<PathBuf>,
    /// Also check them against the samples in FILE, from `jitproof record` or `perf record`
    #[arg(long, value_name = "FILE")]
    recording: Option<PathBuf>,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(crate) fn main(args: Args) -> Result<Status> {
    let (mut reports, mut refusals) = (Vec::new(), Vec::new());
    let results = match &args.recording {
        Some(recording) => {
            let (results, damage) = lint::with_recording(&args.paths, recording)?;
            damage.iter().for_each(|it| output::warning(&format!("{}: {it}", recording.display())));
            results
        }
        None => args.paths.iter().map(|path| lint::file(path)).collect(),
    };
    for (path, result) in args.paths.iter().zip(results) {
        match result {
            Ok(report) => reports.push((path.display().to_string(), report)),
            Err(error) => refusals.push(format!("{}: {error}", path.display())),
        }
    }
    if !reports.is_empty() {
        output::result(&match args.format {
            Format::Text => reports.iter().map(as_text).collect::<Vec<_>>().join("\n"),
            Format::Json => lint::to_json(&reports),
        })?;
    }
    for (path, _) in reports.iter().filter(|(_, report)| report.has_unread_ring) {
        output::warning(&format!(
            "{path} has a ring, which is not read; if its process has ended, run `jitproof recover` first"
        ));
    }
    Ok(match output::errors_but_last(refusals) {
        Some(refusal) => Status::CannotRun(refusal),
        None if reports.iter().any(|(_, report)| report.has_errors()) => Status::Finding,
        None => Status::AsExpected,
    })
}

fn as_text((path, report): &(String, Report)) -> String {
    let counts: Vec<_> =
        report.counts.iter().map(|(what, count)| format!("{what} {count}")).collect();
    let (path, format) = (printable(path), report.format.name());
    let mut text = format!("{BOLD}{path}{BOLD:#}: {format}; {}\n", counts.join(", "));
    if report.findings.is_empty() {
        text += "  no findings\n";
    }
    for Finding { rule, count, place, message, hurts } in &report.findings {
        let colour = match rule.severity {
            Severity::Error => AnsiColor::Red,
            Severity::Warning => AnsiColor::Yellow,
            Severity::Note => AnsiColor::Cyan,
        };
        let (style, severity) = (colour.on_default().bold(), rule.severity.name());
        let (unit, number) = place.parts();
        let repeats = if *count > 1 { format!(", the first of {count}") } else { String::new() };
        text +=
            &format!("  {style}{severity}{style:#} {} at {unit} {number}{repeats}\n", rule.name);
        text += &output::hanging("    ", message);
        if !hurts.is_empty() {
            text += &output::hanging("    hurts: ", &hurts.join(", "));
        }
        text += &output::hanging("    fix: ", rule.fix);
    }
    text
}
