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
mod names;
mod perf_map;
mod records;
mod rules;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub use findings::{Finding, Place};
pub use rules::{Rule, Severity};

use self::findings::Findings;
use crate::ReadError;
pub use crate::read::kind::Format;
use crate::read::unpack::{MAX_CONTENT_BYTES, Unpacked, unpack};

/// What was found in one file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// What the file is.
    pub format: Format,
    /// How many records it has of each type, or how many `entries` if it is a map.
    pub counts: Vec<(&'static str, u64)>,
    /// One for each rule that is broken: the gravest first, then in the order of the file.
    pub findings: Vec<Finding>,
}

impl Report {
    /// Whether a finding is an error.
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(|finding| finding.rule.severity == Severity::Error)
    }
}

/// Lints the file at `path`. An error of kind `InvalidData` holds a [`ReadError`].
pub fn file(path: &Path) -> io::Result<Report> {
    let refuse = |error| io::Error::new(io::ErrorKind::InvalidData, error);
    let too_large = || refuse(ReadError::TooLarge { limit_bytes: MAX_CONTENT_BYTES });
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_CONTENT_BYTES {
        return Err(too_large());
    }
    // A pipe has no size, and its name is not the one that the runtime chose.
    let has_own_name =
        file.metadata()?.is_file() && !path.starts_with("/dev/fd") && path != "/dev/stdin";
    let mut bytes = Vec::new();
    if file.take(MAX_CONTENT_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_CONTENT_BYTES {
        return Err(too_large());
    }
    let name = path.file_name().filter(|_| has_own_name).map(|name| name.to_string_lossy());
    contents(&bytes, name.as_deref()).map_err(refuse)
}

/// Lints a file's bytes, which may be compressed. `file_name` is checked too, if there is one.
pub fn contents(file: &[u8], file_name: Option<&str>) -> Result<Report, ReadError> {
    let Unpacked { contents: file, damage } = unpack(file)?;
    let file_name = file_name.map(names::without_compression_suffix);
    let format = Format::of(&file, file_name.unwrap_or_default())
        .ok_or_else(|| ReadError::wrong_kind("jitdump, perf map or journal", &file))?;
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
    Ok(Report { format, counts, findings: findings.finish(format) })
}
