//! Finds what in a jitdump, perf map or journal makes a profiler go wrong. `docs/lint.md` is the
//! manual.
//!
//! ```
//! use jitproof_profile::lint;
//!
//! let report = lint::contents(b"1000 20 fib\n1020 10 f\n", Some("perf-7.map"))?;
//! assert_eq!(report.findings[0].rule.name, "short-name");
//! assert_eq!(report.findings[0].place, lint::Place::Line(2));
//! # Ok::<(), jitproof_profile::ReadError>(())
//! ```

mod findings;
mod jitdump;
mod journal;
mod json;
#[cfg(test)]
mod manual;
mod names;
mod perf_map;
mod recorded;
mod records;
mod rules;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

pub use findings::{Finding, Place};
pub use json::to_json;
pub use rules::{Rule, Severity};

use self::findings::Findings;
use crate::jit::{self, Announced, Candidate, Origin};
use crate::profile::read_run;
use crate::read::contents::Contents;
pub use crate::read::kind::Format;
use crate::read::kind::without_compression_suffix;
use crate::read::unpack::{Unpacked, unpack};
use crate::{Damage, FileError, ReadError};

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
    fn of_file(self, path: &Path) -> Self {
        Self { has_unread_ring: crate::recover::has_ring(path), ..self }
    }

    /// Whether a finding is an error.
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(|finding| finding.rule.severity == Severity::Error)
    }
}

/// Lints the file at `path`. An error of kind `InvalidData` holds a [`ReadError`].
pub fn file(path: &Path) -> io::Result<Report> {
    let (bytes, name) = read(path)?;
    Ok(contents(&bytes, name.as_deref())?.of_file(path))
}

/// Lints each of `paths` as [`file()`] does, and also by what became of a recording's samples. That
/// is one of ours, or a perf.data. Also gives warnings about the recording itself.
pub fn with_recording(
    paths: &[PathBuf],
    recording: &Path,
) -> Result<(Vec<io::Result<Report>>, Vec<Damage>), FileError> {
    let (run, damage) = read_run(recording)?;
    let open = |path: &PathBuf| -> io::Result<_> {
        let (bytes, name) = read(path)?;
        let unfinished = check(&bytes, name.as_deref())?;
        let file = jit::load(&Candidate::of(path, Origin::Given, bytes)?, &run);
        Ok((unfinished, file))
    };
    let (mut unfinished, mut announced) = (Vec::new(), Vec::new());
    for result in paths.iter().map(open) {
        let mut file = None;
        unfinished.push(result.map(|(checked, loaded)| {
            file = loaded;
            checked
        }));
        announced.push(file.map(|file| Announced::new(vec![file])));
    }
    let reports = unfinished.into_iter().zip(&announced).zip(paths).map(|((checked, own), path)| {
        let Checked { format, counts, mut findings } = checked?;
        let peers: Vec<_> =
            announced.iter().flatten().filter(|it| it.files[0].format == format).collect();
        match own {
            Some(own) => recorded::check(&run, own, &peers, &mut findings),
            None => {
                let message =
                    "it is of no process in the recording and covers no sample, or cannot be read";
                findings.add(&rules::NOT_RECORDED, Place::start_of(format), message);
            }
        }
        Ok(Checked { format, counts, findings }.finish().of_file(path))
    });
    Ok((reports.collect(), damage))
}

/// Also gives the file's name, if it has one.
fn read(path: &Path) -> io::Result<(Contents, Option<String>)> {
    let file = File::open(path)?;
    // The name of a pipe is not the one that the runtime chose.
    let has_own_name =
        file.metadata()?.is_file() && !path.starts_with("/dev/fd") && path != "/dev/stdin";
    let name = path.file_name().filter(|_| has_own_name).map(|name| name.to_string_lossy().into());
    Ok((Contents::of(file)?, name))
}

/// Lints a file's bytes, which may be compressed. `file_name` is checked too, if there is one.
pub fn contents(file: &[u8], file_name: Option<&str>) -> Result<Report, ReadError> {
    check(file, file_name).map(Checked::finish)
}

/// A report to which findings can still be added.
struct Checked {
    format: Format,
    counts: Vec<(&'static str, u64)>,
    findings: Findings,
}

impl Checked {
    fn finish(self) -> Report {
        Report {
            format: self.format,
            counts: self.counts,
            findings: self.findings.finish(self.format),
            has_unread_ring: false,
        }
    }
}

fn check(file: &[u8], file_name: Option<&str>) -> Result<Checked, ReadError> {
    let Unpacked { contents: file, damage } = unpack(file)?;
    let file_name = file_name.map(without_compression_suffix);
    let format = Format::of(&file, file_name.unwrap_or_default())?;
    let mut findings = Findings::default();
    if let Some(damage) = damage {
        let place = match format {
            Format::PerfMap => Place::Line(file.split(|&byte| byte == b'\n').count() as u64),
            _ => Place::Offset(damage.offset),
        };
        findings.add(&rules::BAD_COMPRESSION, place, damage.message);
    }
    let counts = match format {
        Format::Jitdump => jitdump::check(&file, file_name, &mut findings)?,
        Format::PerfMap => perf_map::check(&file, file_name, &mut findings),
        Format::Journal => journal::check(&file, &mut findings)?,
    };
    Ok(Checked { format, counts, findings })
}
