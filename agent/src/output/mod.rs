//! One back end at work: its format, the events waiting to be written, and its file.

mod file;
pub(crate) mod listing;
mod numbered;

use std::path::{Path, PathBuf};
use std::{fs, io, mem};

use file::AppendFile;
pub(crate) use file::OwnFiles;

use crate::formats::{Format, Stamp};
use crate::{Backend, Error, Stats, sys};

/// A buffer that one huge batch has grown beyond this is not kept for small ones.
const MAX_IDLE_BUFFER_BYTES: usize = 4 << 20;

pub(crate) struct Output {
    backend: Backend,
    pub(crate) format: &'static dyn Format,
    path: PathBuf,
    /// `None` in a forked child that could not create its own.
    file: Option<AppendFile>,
    marker: Option<sys::Marker>,
    buffer: Vec<u8>,
    buffered_events: u64,
    /// Dropped since the last write that worked.
    lost_events: u64,
}

impl Output {
    pub(crate) fn new(backend: Backend, format: &'static dyn Format) -> Self {
        Self {
            backend,
            format,
            path: PathBuf::new(),
            file: None,
            marker: None,
            buffer: Vec::new(),
            buffered_events: 0,
            lost_events: 0,
        }
    }

    /// Starts the file of the process `at.pid`, forgetting any other along with its unwritten events.
    pub(crate) fn open(
        &mut self,
        dir: &Path,
        at: Stamp,
        parent_pid: Option<u32>,
        own_files: &mut OwnFiles,
    ) -> Result<(), Error> {
        *self = Self::new(self.backend, self.format);
        self.path = self.backend.file_path(dir, at.pid);
        let file = own_files.open(&self.path).map_err(|cause| Error::io(&self.path, cause))?;
        self.start(file, at, parent_pid).map_err(|cause| {
            self.abandon();
            Error::io(&self.path, cause)
        })
    }

    fn start(&mut self, file: AppendFile, at: Stamp, parent_pid: Option<u32>) -> io::Result<()> {
        let file = self.file.insert(file);
        let mut header = Vec::new();
        self.format.header(&mut header, at, parent_pid);
        if file.was_empty && !header.is_empty() {
            file.append(&header, sys::file_size_limit_bytes())?;
        }
        // Last, since a live reader opens the file as soon as it sees the mapping.
        if self.format.needs_marker() {
            self.marker = Some(sys::Marker::map(&file.file).map_err(|cause| {
                let hint = "it must be mapped as executable, which a noexec mount forbids";
                io::Error::new(cause.kind(), format!("{hint}: {cause}"))
            })?);
        }
        Ok(())
    }

    /// Closes the file after a failed start, and removes it if it has nothing to offer.
    pub(crate) fn abandon(&mut self) {
        // Once a recording has the mapping, `perf inject` fails without the file.
        if self.file.take().is_some_and(|file| file.was_empty) && self.marker.is_none() {
            // The failure that led here is the one to report.
            let _ = fs::remove_file(&self.path);
        }
    }

    /// Adds an event to the next write.
    pub(crate) fn push(&mut self, at: Stamp, encode: impl FnOnce(&dyn Format, &mut Vec<u8>)) {
        self.buffered_events += u64::from(self.push_rest(at, encode));
    }

    /// Adds the rest of an event that is already counted. Returns whether it had anything to add.
    pub(crate) fn push_rest(
        &mut self,
        at: Stamp,
        encode: impl FnOnce(&dyn Format, &mut Vec<u8>),
    ) -> bool {
        if self.lost_events > 0 && self.buffer.is_empty() {
            self.format.lost(&mut self.buffer, at, self.lost_events);
        }
        let size_bytes = self.buffer.len();
        encode(self.format, &mut self.buffer);
        self.buffer.len() > size_bytes
    }

    pub(crate) fn has_unwritten(&self) -> bool {
        !self.buffer.is_empty()
    }

    pub(crate) fn flush(&mut self, limit_bytes: Option<u64>, stats: &mut Stats) {
        if !self.has_unwritten() {
            return;
        }
        // The rest of a move can be alone in the buffer, if another thread wrote its start.
        let events = mem::take(&mut self.buffered_events).max(1);
        match self.file.as_mut().map(|file| file.append(&self.buffer, limit_bytes)) {
            Some(Ok(())) => self.lost_events = 0,
            failure => {
                self.lost_events += events;
                stats.dropped_events += events;
                if let Some(Err(cause)) = failure {
                    stats.last_failure = Some(Error::io(&self.path, cause));
                }
            }
        }
        if self.buffer.capacity() > MAX_IDLE_BUFFER_BYTES.max(4 * self.buffer.len()) {
            self.buffer = Vec::new();
        }
        self.buffer.clear();
    }
}
