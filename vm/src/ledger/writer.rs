//! Writes this process's ledger.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::mem;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{Entry, VERSION};
use crate::lock::lock;
use crate::{Error, Stats, sys};

/// By default it keeps nothing, and costs nothing.
#[derive(Default)]
pub(crate) struct Ledger(Option<Mutex<Writer>>);

struct Writer {
    dir: PathBuf,
    cache: Range<u64>,
    witness: bool,
    phase: Option<String>,
    path: PathBuf,
    /// After a failure, its cause: the run goes on, and is refused at the end.
    file: io::Result<BufWriter<File>>,
}

impl Ledger {
    pub(crate) fn create(dir: &Path, cache: Range<u64>, witness: bool) -> Result<Self, Error> {
        Ok(Self(Some(Mutex::new(Writer::start(dir, cache, witness)?))))
    }

    /// Must precede a fork, or the child would write the same entries again.
    pub(crate) fn flush(&self) {
        if let Some(writer) = &self.0 {
            lock(writer).attempt(BufWriter::flush);
        }
    }

    /// Leaves the parent's file for one of this process's own.
    pub(crate) fn start_in_child(&self) -> Result<(), Error> {
        let Some(writer) = &self.0 else { return Ok(()) };
        let parents = {
            let mut writer = lock(writer);
            let own = Writer::start(&writer.dir, writer.cache.clone(), writer.witness)?;
            mem::replace(&mut *writer, own)
        };
        parents.phase.iter().for_each(|phase| self.phase(phase));
        Ok(())
    }

    /// Appends what `entries` makes of the present time.
    pub(crate) fn record(&self, entries: impl FnOnce(u64) -> Vec<Entry>) {
        if let Some(writer) = &self.0 {
            let mut writer = lock(writer);
            entries(sys::monotonic_ns()).iter().for_each(|entry| writer.append(entry));
        }
    }

    pub(crate) fn phase(&self, name: &str) {
        self.0.iter().for_each(|writer| lock(writer).phase = Some(name.to_owned()));
        self.record(|time_ns| vec![Entry::Phase { time_ns, name: name.to_owned() }]);
    }

    pub(crate) fn finish(&self, stats: Stats) -> Result<(), Error> {
        let Some(writer) = &self.0 else { return Ok(()) };
        self.record(|time_ns| vec![Entry::End { time_ns, stats, cpu_ns: Vec::new() }]);
        lock(writer).flush()
    }
}

impl Writer {
    fn start(dir: &Path, cache: Range<u64>, witness: bool) -> Result<Self, Error> {
        let pid = std::process::id();
        let path = dir.join(format!("ledger-{pid}.jsonl"));
        let (dir, file) = (dir.to_owned(), File::create(&path).map(BufWriter::new));
        let mut writer = Self { dir, cache: cache.clone(), witness, phase: None, path, file };
        let time_ns = Some(sys::monotonic_ns());
        writer.append(&Entry::Start { version: VERSION, pid, time_ns, cache, witness });
        writer.flush()?;
        Ok(writer)
    }

    fn append(&mut self, entry: &Entry) {
        self.attempt(|file| {
            serde_json::to_writer(&mut *file, entry)?;
            file.write_all(b"\n")
        });
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.attempt(BufWriter::flush);
        self.file.as_ref().map(drop).map_err(|cause| Error::Ledger {
            path: self.path.clone(),
            cause: io::Error::new(cause.kind(), cause.to_string()),
        })
    }

    fn attempt(&mut self, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        if let Ok(file) = &mut self.file
            && let Err(cause) = write(file)
        {
            self.file = Err(cause);
        }
    }
}
