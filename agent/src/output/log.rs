//! The records of one back end in one directory, for all agents that ask for it.
//!
//! It keeps no description of a code, only where its records are. A move reads them back, and so
//! does a new file: that of a forked child, or one in place of a file that was deleted.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::mem;
use std::path::{Path, PathBuf};

use super::backlog::Backlog;
use super::log_file::LogFile;
use super::ring_file;
use super::stored::{Part, Span, Stored};
use crate::backend::Backend;
use crate::code::CodeId;
use crate::error::{Error, Stats};
use crate::formats::cursor::Cursor;
use crate::formats::encoder::Encoder;
use crate::formats::stamp::Stamp;
use crate::memory::Fallible;
use crate::{memory, sys};

/// A buffer that one huge batch has grown beyond this is not kept for small ones.
const MAX_IDLE_BUFFER_BYTES: usize = 4 << 20;

/// A time for the next check that has always passed. No event goes into the ring before that check.
pub(super) const AT_NEXT_CALL: u64 = 0;

pub(crate) struct Log {
    pub(crate) backend: Backend,
    pub(super) dir: PathBuf,
    pub(super) encoder: Encoder,
    pub(super) file: LogFile,
    pub(super) state: State,
    /// Files that still have the only records of some code in the backlog.
    pub(super) earlier_files: Vec<LogFile>,
    /// How many agents write to it. With none it stays open, which shows others that it is in use.
    pub(crate) agents: usize,
    /// All of them want a ring, which the next event will start.
    awaits_ring: bool,
    pub(super) is_deferred: bool,
    /// Events that wait for the end of their call or batch, at the start of the buffer.
    waiting: Vec<(CodeId, Change, usize)>,
    buffer: Vec<u8>,
    waiting_bytes: usize,
    pub(super) stored: Stored,
    pub(super) backlog: Backlog,
    /// The file has a mark for the start of the present failure.
    pub(super) is_gap_marked: bool,
    pub(super) next_check_ns: u64,
    pub(super) written_events: u64,
    /// What its agents have yet to hear of.
    pub(crate) stats: Stats,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Open,
    Deleted,
    /// The file is that of the process with this pid.
    Inherited(u32),
}

/// What an event's records do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    Load,
    /// The second half of a move, after a `Removal`.
    Arrival,
    /// These replace a part of what is stored, or nothing.
    Revision(Option<Part>),
    Removal,
}

impl Change {
    /// Whether so many bytes of it count as an event. A move has been counted by its first half.
    #[inline]
    fn is_event(self, size_bytes: usize) -> bool {
        size_bytes > 0 && self != Self::Arrival
    }

    #[inline]
    fn part(self) -> Option<Part> {
        match self {
            Self::Load | Self::Arrival => Some(Part::Load),
            Self::Revision(part) => part,
            Self::Removal => None,
        }
    }
}

impl Log {
    /// It has no agent until one [joins](Self::join).
    pub(crate) fn open(
        backend: Backend,
        dir: &Path,
        given: Option<File>,
        at: &Stamp,
    ) -> Result<Self, Error> {
        let mut encoder = Encoder::new(backend);
        let path = backend.path(dir, at.pid).unwrap_or_default();
        let file = LogFile::open(&path, given, &mut encoder, (at, 0), 0)?;
        Ok(Self {
            backend,
            dir: dir.to_owned(),
            encoder,
            file,
            state: State::Open,
            earlier_files: Vec::new(),
            agents: 0,
            awaits_ring: false,
            is_deferred: false,
            waiting: Vec::new(),
            buffer: Vec::new(),
            waiting_bytes: 0,
            stored: Stored::default(),
            backlog: Backlog::default(),
            is_gap_marked: false,
            next_check_ns: AT_NEXT_CALL,
            written_events: 0,
            stats: Stats::default(),
        })
    }

    /// Whether an agent that asks for this back end and directory should [join](Self::join).
    pub(crate) fn serves(&mut self, backend: Backend, dir: &Path) -> bool {
        let is_it = self.backend == backend && (self.dir == dir || backend == Backend::PerfMap);
        is_it && self.file.path().is_some() && !self.is_spent()
    }

    /// Whether it has a file of this process's own, which lacks something.
    pub(crate) fn is_behind(&self) -> bool {
        self.agents > 0 && self.state == State::Open && !self.backlog.is_empty()
    }

    /// Nothing will be written to it again.
    pub(crate) fn is_spent(&mut self) -> bool {
        let has_no_future = self.state != State::Open || self.file.path().is_none();
        self.agents == 0 && (has_no_future || self.file.is_deleted())
    }

    pub(crate) fn join(&mut self, is_deferred: bool) {
        if self.agents == 0 {
            let taken = self.file.take_over_ring();
            taken.unwrap_or_else(|cause| self.fail(cause));
        }
        self.set_deferred(is_deferred && (self.agents == 0 || self.is_deferred));
        self.agents += 1;
        self.start_ring();
    }

    pub(crate) fn set_deferred(&mut self, is_deferred: bool) {
        self.is_deferred = is_deferred;
        self.awaits_ring = is_deferred && self.file.ring.is_none();
        self.next_check_ns = AT_NEXT_CALL;
        if !is_deferred {
            self.file.stop_ring(false);
        }
    }

    /// An agent has gone, and with it the need to announce its `codes` again.
    pub(crate) fn leave(&mut self, codes: impl Iterator<Item = CodeId>, at: &Stamp) {
        self.agents -= 1;
        self.flush(at);
        if self.agents > 0 {
            return codes.for_each(|id| self.stored.remove_code(id));
        }
        self.mark_losses(at);
        self.file.stop_ring(true);
        (self.stored, self.backlog, self.buffer, self.earlier_files) = Default::default();
    }

    /// Takes back an `open`, as another back end could not start.
    pub(crate) fn abandon(self) {
        self.file.abandon();
    }

    /// Holds on to a code's load, which is not in the file as it is now.
    pub(super) fn keep(&mut self, id: CodeId, records: Option<Vec<u8>>) {
        // Even with no records it stays known, so that its free is written.
        let kept = self.stored.set_copy(id, Part::Load, records.as_deref().unwrap_or_default());
        if records.is_none() || kept.is_err() {
            self.fail(memory::io_error(
                ErrorKind::InvalidData,
                "a code's records cannot be read back",
            ));
            self.count_lost(1);
        }
    }

    pub(super) fn read(&mut self, id: CodeId, part: Part) -> Option<Vec<u8>> {
        if let Some(copy) = self.stored.copy(id, part) {
            return memory::copy(copy).ok().filter(|it| !it.is_empty());
        }
        let span = self.stored.span(id, part).filter(|span| span.size_bytes() > 0)?;
        let size_bytes = span.size_bytes();
        if let Some(offset) = span.position.checked_sub(self.file.end) {
            return memory::copy(self.buffer.get(offset as usize..)?.get(..size_bytes)?).ok();
        }
        let _uncancellable = sys::Uncancellable::begin();
        let mut records = memory::zeros(size_bytes).ok()?;
        let mut files = self.earlier_files.iter_mut().chain([&mut self.file]);
        files.find(|file| span.position < file.end)?.read(span, &mut records).then_some(records)
    }

    pub(super) fn emit(
        &mut self,
        id: CodeId,
        change: Change,
        mut encode: impl FnMut(&mut Encoder, &mut Cursor),
    ) {
        self.try_emit(id, change, |encoder, out| {
            encode(encoder, out);
            Ok(())
        });
    }

    /// Encodes an event straight into the ring if it can, or else for the next flush.
    #[inline]
    pub(super) fn try_emit(
        &mut self,
        id: CodeId,
        change: Change,
        mut encode: impl FnMut(&mut Encoder, &mut Cursor<'_>) -> Fallible,
    ) {
        let progress = self.encoder.progress();
        let is_in_turn =
            self.waiting.is_empty() && self.next_check_ns != AT_NEXT_CALL && !self.file.is_shared();
        if let Some(ring) = self.file.ring.as_mut().filter(|_| is_in_turn) {
            let mut out = Cursor::new(ring.room());
            if let Some(records) = encode(&mut self.encoder, &mut out).ok().and(out.written()) {
                let span = Span::new(self.file.end, records);
                let is_stored =
                    change.part().is_none_or(|it| self.stored.set_span(id, it, span).is_ok());
                if is_stored && ring.commit(span.size_bytes()) {
                    self.file.end += span.size_bytes() as u64;
                    self.written_events += u64::from(change.is_event(span.size_bytes()));
                    self.stats.unmapped_unwind_tables += self.encoder.take_unmapped_tables();
                    return;
                }
            }
        }
        if self.add_waiting(id, change, progress, &mut encode).is_err() {
            self.lose(1, Error::OutOfMemory);
        }
    }

    #[inline(never)]
    fn add_waiting(
        &mut self,
        id: CodeId,
        change: Change,
        progress: u64,
        encode: &mut impl FnMut(&mut Encoder, &mut Cursor<'_>) -> Fallible,
    ) -> Fallible {
        self.waiting.try_reserve(1)?;
        let records = loop {
            let mut out = Cursor::new(&mut self.buffer[self.waiting_bytes..]);
            self.encoder.rewind(progress);
            encode(&mut self.encoder, &mut out)?;
            let end = self.waiting_bytes + out.size_bytes();
            if end <= self.buffer.len() {
                break &self.buffer[self.waiting_bytes..end];
            }
            self.buffer.try_reserve(end - self.buffer.len())?;
            self.buffer.resize(self.buffer.capacity(), 0);
        };
        match change.part() {
            Some(part) if self.file.is_shared() => self.stored.set_copy(id, part, records)?,
            Some(part) => {
                let position = self.file.end + self.waiting_bytes as u64;
                self.stored.set_span(id, part, Span::new(position, records))?;
            }
            None => {}
        }
        self.waiting.push((id, change, records.len()));
        self.waiting_bytes += records.len();
        self.stats.unmapped_unwind_tables += self.encoder.take_unmapped_tables();
        Ok(())
    }

    /// Writes the events that wait.
    #[inline]
    pub(crate) fn flush(&mut self, at: &Stamp) {
        if !self.waiting.is_empty() {
            self.write_waiting(at);
        }
    }

    pub(crate) fn flush_if_large(&mut self, at: &Stamp) {
        if self.waiting_bytes > 64 << 10 {
            self.write_waiting(at);
        }
    }

    fn write_waiting(&mut self, at: &Stamp) {
        let _uncancellable = sys::Uncancellable::begin();
        let events =
            self.waiting.iter().filter(|(_, change, size)| change.is_event(*size)).count() as u64;
        // Nothing overtakes the backlog, which could then cover it.
        let is_up_to_date = self.state == State::Open && self.backlog.is_empty();
        let records = &self.buffer[..self.waiting_bytes];
        let written =
            (is_up_to_date && !records.is_empty()).then(|| self.file.append(records, true));
        if written.map_or(is_up_to_date, |it| it.map_err(|cause| self.fail(cause)).is_ok()) {
            self.written_events += events;
            self.waiting.clear();
            self.waiting_bytes = 0;
            self.start_ring();
        } else {
            // The rest of a move can be alone, if another thread has written its start.
            self.count_lost(events.max(u64::from(self.waiting_bytes > 0)));
            self.move_waiting_to_backlog();
            if !mem::replace(&mut self.is_gap_marked, true) {
                self.mark_losses(at);
            }
        }
        if self.buffer.len() > MAX_IDLE_BUFFER_BYTES {
            (self.buffer, self.waiting) = Default::default();
        }
    }

    /// Whatever there is no memory for stays lost.
    #[cold]
    pub(super) fn move_waiting_to_backlog(&mut self) {
        let mut offset = 0;
        for (id, change, size_bytes) in self.waiting.drain(..) {
            let records = &self.buffer[offset..offset + size_bytes];
            let span = Span::new(self.file.end + offset as u64, records);
            offset += size_bytes;
            if let Some(part) = change.part().filter(|&it| self.stored.span(id, it) == Some(span)) {
                let _ = self.stored.set_copy(id, part, records);
            }
            let _ = match change {
                Change::Removal => self.backlog.add_removal(id, records),
                _ => self.backlog.add_code(id, matches!(change, Change::Revision(_))),
            };
        }
        self.waiting_bytes = 0;
    }

    /// So that the file tells of a loss even if nothing else can ever be written to it.
    pub(crate) fn mark_losses(&mut self, at: &Stamp) {
        if self.backlog.lost_events > 0 && self.state == State::Open && self.waiting.is_empty() {
            let mark = self.encoder.lost(at, self.backlog.lost_events);
            if mark.is_ok_and(|mark| self.file.append(&mark, false).is_ok()) {
                self.backlog.lost_events = 0;
            }
        }
    }

    /// Puts in the file whatever is in its ring, and has the next maintenance look at it.
    pub(crate) fn empty_ring(&mut self) {
        self.file.empty_ring().unwrap_or_else(|cause| self.fail(cause));
        self.next_check_ns = AT_NEXT_CALL;
    }

    /// If there can be no ring, events are written at once. A child gets none until it has events
    /// of its own.
    #[inline]
    fn start_ring(&mut self) {
        if self.awaits_ring && self.state == State::Open {
            self.awaits_ring = false;
            // Another library's records would overtake ours.
            let Some(path) = self.file.path().filter(|_| !self.file.is_shared()) else { return };
            if memory::ensure_free(0).is_err() {
                return self.stats.note(0, Error::OutOfMemory);
            }
            let path = ring_file::path_beside(path);
            let started = self.file.start_ring(self.encoder.header_bytes());
            started.unwrap_or_else(|cause| self.stats.note(0, Error::io(path, cause)));
            self.next_check_ns = AT_NEXT_CALL;
        }
    }

    pub(super) fn lose(&mut self, events: u64, error: Error) {
        self.stats.note(0, error);
        self.count_lost(events);
    }

    pub(super) fn count_lost(&mut self, events: u64) {
        self.stats.dropped_events += events;
        self.backlog.lost_events += events;
        self.next_check_ns = AT_NEXT_CALL;
    }

    #[cold]
    pub(super) fn fail(&mut self, cause: io::Error) {
        self.stats
            .note(0, Error::io(self.file.path().unwrap_or(Path::new(self.backend.name())), cause));
    }
}
