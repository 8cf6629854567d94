//! Ledgers on disk.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::Entry;
use crate::Error;

const VERSION: u32 = 1;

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

/// Writes this process's ledger.
pub(crate) struct Writer {
    path: PathBuf,
    file: BufWriter<File>,
}

impl Writer {
    pub(crate) fn create(dir: &Path, cache: Range<u64>, witness: bool) -> Result<Self, Error> {
        let pid = std::process::id();
        let path = dir.join(format!("ledger-{pid}.jsonl"));
        let mut writer = match File::create(&path) {
            Ok(file) => Self { path, file: BufWriter::new(file) },
            Err(cause) => return Err(Error::Ledger { path, cause }),
        };
        writer.append(&Entry::Start { version: VERSION, pid, cache, witness })?;
        Ok(writer)
    }

    pub(crate) fn append(&mut self, entry: &Entry) -> Result<(), Error> {
        serde_json::to_writer(&mut self.file, entry)
            .map_err(io::Error::from)
            .and_then(|()| self.file.write_all(b"\n"))
            .map_err(|cause| self.error(cause))
    }

    pub(crate) fn flush(&mut self) -> Result<(), Error> {
        self.file.flush().map_err(|cause| self.error(cause))
    }

    fn error(&self, cause: io::Error) -> Error {
        Error::Ledger { path: self.path.clone(), cause }
    }
}
