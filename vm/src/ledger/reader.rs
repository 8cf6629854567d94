//! Finds and reads ledgers.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::{Entry, VERSION};
use crate::Error;

/// The ledgers in `dir` with the pid of each, in the order of pids.
pub fn find(dir: &Path) -> io::Result<Vec<(u32, PathBuf)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let pid = name.strip_prefix("ledger-").and_then(|rest| rest.strip_suffix(".jsonl"));
        if let Some(pid) = pid.and_then(|pid| pid.parse().ok()) {
            found.push((pid, path));
        }
    }
    found.sort();
    Ok(found)
}

/// Reads a whole ledger. Its first entry is an [`Entry::Start`].
pub fn read(path: &Path) -> Result<Vec<Entry>, Error> {
    File::open(path)
        .and_then(|file| parse(BufReader::new(file)))
        .map_err(|cause| Error::Ledger { path: path.to_owned(), cause })
}

fn parse(text: impl BufRead) -> io::Result<Vec<Entry>> {
    /// The one part of a ledger that every version shares.
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u32,
    }

    let invalid = |message: String| io::Error::new(io::ErrorKind::InvalidData, message);
    let mut entries = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let line = line?;
        if number == 1
            && let Ok(Versioned { version }) = serde_json::from_str(&line)
            && version > VERSION
        {
            return Err(invalid(format!("version {version} needs a newer jitproof")));
        }
        let entry = serde_json::from_str(&line);
        entries.push(entry.map_err(|error| invalid(format!("line {number}: {error}")))?);
    }
    match entries.first() {
        Some(Entry::Start { .. }) => Ok(entries),
        _ => Err(invalid("line 1: not a start entry".to_owned())),
    }
}
