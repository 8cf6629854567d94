//! The rules that need only the one file.

pub(crate) mod findings;
mod jitdump;
mod journal;
#[cfg(test)]
mod manual;
pub(crate) mod names;
mod perf_map;
mod records;
pub(crate) mod rules;

use std::fs::File;
use std::io;
use std::path::Path;

use serde_json::{Map, Value, json};

use self::findings::{Finding, Findings, Place};
use self::rules::{Rule, Severity};
use super::input::{Contents, Input};
use super::kind::{Format, without_compression_suffix};
use super::magic::START_BYTES;
use super::recover::has_ring;

const SCHEMA: u64 = 1;

/// What was found in one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// What the file is.
    pub format: Format,
    /// How many records it has of each type, or how many `entries` if it is a map.
    pub counts: Vec<(&'static str, u64)>,
    /// One for each rule that is broken: the gravest first, then in the order of the file.
    pub findings: Vec<Finding>,
    /// Whether a deferred agent's ring is beside it, so that it may lack its last events.
    pub has_unread_ring: bool,
}

impl Report {
    pub(crate) fn of_file(self, path: &Path) -> Self {
        Self { has_unread_ring: has_ring(path), ..self }
    }

    /// Whether a finding is an error.
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(|finding| finding.rule.severity == Severity::Error)
    }
}

/// Lints the file at `path`. An error of kind `InvalidData` holds a [`ReadError`](crate::ReadError).
pub fn file(path: &Path) -> io::Result<Report> {
    let (input, name) = open(path)?;
    Ok(check(&input, name.as_deref())?.finish().of_file(path))
}

/// Lints a file's bytes, which may be compressed. `file_name` is checked too, if there is one.
pub fn contents(file: &[u8], file_name: Option<&str>) -> io::Result<Report> {
    check(&Input::of_bytes(file.into())?, file_name).map(Checked::finish)
}

/// Also gives the file's name, if it has one.
pub(crate) fn open(path: &Path) -> io::Result<(Input, Option<String>)> {
    let file = File::open(path)?;
    // The name of a pipe is not the one that the runtime chose.
    let has_own_name =
        file.metadata()?.is_file() && !path.starts_with("/dev/fd") && path != "/dev/stdin";
    let name = path.file_name().filter(|_| has_own_name).map(|name| name.to_string_lossy().into());
    Ok((Input::of(file)?, name))
}

/// A report to which findings can still be added.
pub(crate) struct Checked {
    pub(crate) format: Format,
    counts: Vec<(&'static str, u64)>,
    pub(crate) findings: Findings,
}

impl Checked {
    pub(crate) fn finish(self) -> Report {
        Report {
            format: self.format,
            counts: self.counts,
            findings: self.findings.finish(self.format),
            has_unread_ring: false,
        }
    }
}

pub(crate) fn check(file: &Input, file_name: Option<&str>) -> io::Result<Checked> {
    let file_name = file_name.map(without_compression_suffix);
    let format = Format::of(&file.start(START_BYTES as u64), file_name.unwrap_or_default())?;
    let map = if format == Format::PerfMap { file.whole()? } else { Vec::new() };
    let mut findings = Findings::default();
    if let Some(damage) = &file.damage {
        let place = match format {
            Format::PerfMap => Place::Line(map.split(|&byte| byte == b'\n').count() as u64),
            _ => Place::Offset(damage.offset),
        };
        findings.add(&rules::BAD_COMPRESSION, place, &damage.message);
    }
    let counts = match format {
        Format::Jitdump => jitdump::check(file, file_name, &mut findings)?,
        Format::PerfMap => perf_map::check(&map, file_name, &mut findings),
        Format::Journal => journal::check(file, &mut findings)?,
    };
    Ok(Checked { format, counts, findings })
}

/// One document for the reports of several files, each with its path. `docs/reference/lint.md` has the keys.
pub fn to_json(reports: &[(String, Report)]) -> String {
    let files: Vec<_> = reports.iter().map(json_of_file).collect();
    format!("{:#}\n", json!({"schema": SCHEMA, "files": files}))
}

fn json_of_file((path, report): &(String, Report)) -> Value {
    let counts: Map<_, _> =
        report.counts.iter().map(|&(what, count)| (what.into(), count.into())).collect();
    let findings = report.findings.iter().map(|finding| {
        let (unit, number) = finding.place.parts();
        json!({
            "rule": finding.rule.name,
            "severity": finding.rule.severity.name(),
            "count": finding.count,
            "message": finding.message,
            unit: number,
            "hurts": finding.hurts,
            "fix": finding.rule.fix,
        })
    });
    let findings: Vec<_> = findings.collect();
    json!({"path": path, "format": report.format.name(), "counts": counts, "findings": findings})
}
