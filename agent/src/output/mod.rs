//! A file that grows by whole events, with the events that wait to be written to it.

mod file;
pub(crate) mod listing;
pub(crate) mod numbered;
mod shared;

use std::path::{Path, PathBuf};
use std::{fs, io, mem};

use file::AppendFile;
pub(crate) use shared::{SharedOutput, restart_in_child};

use crate::formats::{Format, Stamp};
use crate::{Backend, Error, Stats, sys};

/// A buffer that one huge batch has grown beyond this is not kept for small ones.
const MAX_IDLE_BUFFER_BYTES: usize = 4 << 20;

/// Writes to a deleted file succeed, so it takes a system call to notice. One for each event would
/// add half to its cost.
const EXISTENCE_CHECK_INTERVAL_NS: u64 = 1_000_000;

pub(crate) struct Output {
    backend: Backend,
    /// For the header and notes of losses, which are the same for every agent.
    format: &'static dyn Format,
    dir: PathBuf,
    path: PathBuf,
    parent_pid: Option<u32>,
    /// `None` while it cannot be created: in a forked child, or after its directory has vanished.
    file: Option<AppendFile>,
    marker: Option<sys::Marker>,
    /// See [`Stamp::id_base`].
    id_base: u64,
    existed_at_ns: u64,
    buffer: Vec<u8>,
    buffered_events: u64,
    written_events: u64,
    /// Dropped since the last write that worked.
    lost_events: u64,
    totals: Seen,
    last_failure: Option<Error>,
}

/// How much of an output's history one of its agents has dealt with.
#[derive(Clone, Copy, Default)]
pub(crate) struct Seen {
    starts: u64,
    failures: u64,
    dropped_events: u64,
}

impl Output {
    fn new(
        backend: Backend,
        format: &'static dyn Format,
        dir: &Path,
        at: Stamp,
        parent_pid: Option<u32>,
    ) -> Self {
        Self {
            backend,
            format,
            dir: dir.to_owned(),
            path: backend.path(dir, at.pid).unwrap_or_default(),
            parent_pid,
            file: None,
            marker: None,
            id_base: 0,
            existed_at_ns: at.time_ns,
            buffer: Vec::new(),
            buffered_events: 0,
            written_events: 0,
            lost_events: 0,
            // Even if there is no file yet, so that a child counts the code that it cannot announce.
            totals: Seen { starts: 1, ..Seen::default() },
            last_failure: None,
        }
    }

    fn open(&mut self, at: Stamp) -> Result<(), Error> {
        let file = AppendFile::open(&self.path).map_err(|cause| Error::io(&self.path, cause))?;
        if self.id_base == 0 {
            self.id_base = file.id_base;
        }
        self.start(file, at).map_err(|cause| {
            self.abandon();
            Error::io(&self.path, cause)
        })
    }

    fn start(&mut self, file: AppendFile, at: Stamp) -> io::Result<()> {
        let file = self.file.insert(file);
        let mut header = Vec::new();
        self.format.header(&mut header, at, self.parent_pid);
        file.begin_with(&header)?;
        // Last, since a live reader opens the file as soon as it sees the mapping.
        if self.format.needs_marker() {
            self.marker = Some(sys::Marker::map(&file.file)?);
        }
        Ok(())
    }

    /// Closes the file after a failed start, and removes it if it has nothing to offer.
    fn abandon(&mut self) {
        // Once a recording has the mapping, `perf inject` fails without the file.
        if self.file.take().is_some_and(|file| file.is_new) && self.marker.is_none() {
            // The failure that led here is the one to report.
            let _ = fs::remove_file(&self.path);
        }
    }

    pub(crate) fn seen(&self) -> Seen {
        self.totals
    }

    /// Creates the file again if it has gone. Returns whether it is a new one since `seen`.
    pub(crate) fn has_restarted(&mut self, at: Stamp, seen: &mut Seen) -> bool {
        if at.time_ns - self.existed_at_ns >= EXISTENCE_CHECK_INTERVAL_NS {
            self.check_file_exists(at);
        }
        if self.file.is_none() {
            match self.open(at) {
                Ok(()) => {
                    // These follow from events that the new file does not have.
                    let stranded_events = mem::take(&mut self.buffered_events);
                    self.drop_events(stranded_events);
                    self.buffer.clear();
                    self.totals.starts += 1;
                }
                Err(error) => self.fail(error),
            }
        }
        mem::replace(&mut seen.starts, self.totals.starts) != self.totals.starts
    }

    /// Lets go of a file that has been deleted, and counts everything in it as dropped.
    pub(crate) fn check_file_exists(&mut self, at: Stamp) {
        self.existed_at_ns = at.time_ns;
        if self.file.take_if(|file| file.is_deleted()).is_some() {
            self.marker = None;
            let written_events = mem::take(&mut self.written_events);
            self.drop_events(written_events);
            let cause = io::Error::new(io::ErrorKind::NotFound, "it has been deleted");
            self.fail(Error::io(&self.path, cause));
        }
    }

    /// Adds an event to the next write.
    pub(crate) fn push(&mut self, at: Stamp, encode: impl FnOnce(&mut Vec<u8>, Stamp)) {
        self.buffered_events += u64::from(self.push_rest(at, encode));
    }

    /// Adds the rest of an event that is already counted. Returns whether it had anything to add.
    pub(crate) fn push_rest(
        &mut self,
        at: Stamp,
        encode: impl FnOnce(&mut Vec<u8>, Stamp),
    ) -> bool {
        if self.lost_events > 0 && self.buffer.is_empty() {
            self.format.lost(&mut self.buffer, at, self.lost_events);
        }
        let size_bytes = self.buffer.len();
        encode(&mut self.buffer, Stamp { id_base: self.id_base, ..at });
        self.buffer.len() > size_bytes
    }

    pub(crate) fn flush(&mut self, limit_bytes: impl FnOnce() -> Option<u64>) {
        if self.buffer.is_empty() {
            return;
        }
        let events = mem::take(&mut self.buffered_events);
        match self.file.as_mut().map(|file| file.append(&self.buffer, limit_bytes())) {
            Some(Ok(())) => {
                self.written_events += events;
                self.lost_events = 0;
            }
            failure => {
                // The rest of a move can be alone in the buffer, if another thread wrote its start.
                self.drop_events(events.max(1));
                if let Some(Err(cause)) = failure {
                    self.fail(Error::io(&self.path, cause));
                }
            }
        }
        if self.buffer.capacity() > MAX_IDLE_BUFFER_BYTES.max(4 * self.buffer.len()) {
            self.buffer = Vec::new();
        }
        self.buffer.clear();
    }

    /// Adds what has failed since `seen`.
    pub(crate) fn report(&self, seen: &mut Seen, stats: &mut Stats) {
        stats.dropped_events += self.totals.dropped_events - seen.dropped_events;
        if seen.failures != self.totals.failures {
            stats.last_failure.clone_from(&self.last_failure);
        }
        *seen = Seen { starts: seen.starts, ..self.totals };
    }

    fn drop_events(&mut self, events: u64) {
        self.lost_events += events;
        self.totals.dropped_events += events;
    }

    fn fail(&mut self, error: Error) {
        self.totals.failures += 1;
        self.last_failure = Some(error);
    }
}
