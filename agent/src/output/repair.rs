//! Makes a file right again: after failed writes, in place of a deleted one, and in a forked child.

use std::fs::File;
use std::io::ErrorKind;
use std::mem;

use super::backlog::Backlog;
use super::log::{AT_NEXT_CALL, Log, State};
use super::log_file::LogFile;
use super::stored::{Part, Span};
use crate::backend::Backend;
use crate::code::CodeId;
use crate::error::{Error, Stats};
use crate::formats::journal;
use crate::formats::stamp::{Context, Stamp};
use crate::memory::{self, Fallible};
use crate::sys;

/// Writes to a deleted file succeed, and it takes a slow system call to notice.
const DELETION_CHECK_INTERVAL_NS: u64 = 1_000_000;
const MAX_WRITE_BYTES: usize = 64 << 10;

impl Log {
    /// Whether [`maintain`](Self::maintain) has anything to do.
    #[inline]
    pub(crate) fn needs_maintenance(&self, now_ns: u64) -> bool {
        let has_news = || self.file.ring.as_ref().is_some_and(|ring| ring.has_news());
        self.agents > 0 && (now_ns >= self.next_check_ns || has_news())
    }

    /// Replaces a file that is deleted or a parent's, and brings it up to date after failed writes.
    #[cold]
    pub(crate) fn maintain(&mut self, cx: &Context, now_ns: u64) {
        let _uncancellable = sys::Uncancellable::begin();
        if self.file.ring.as_ref().is_some_and(|ring| ring.is_asked_to_stop()) {
            self.set_deferred(false);
        }
        if self.state == State::Open && self.file.is_deleted() {
            self.state = State::Deleted;
            self.file.stop_ring(true);
            let events = mem::take(&mut self.written_events);
            self.count_lost(events);
            self.fail(memory::io_error(ErrorKind::NotFound, "it has been deleted"));
        }
        if self.state != State::Open {
            if let Err(error) = self.replace_file(None, cx.at) {
                // A child has announced nothing, of all that it has inherited.
                let is_first = self.state != State::Deleted && self.backlog.lost_events == 0;
                self.lose(if is_first { self.stored.ids().count() as u64 } else { 0 }, error);
            }
        }
        if self.state == State::Open && !self.backlog.is_empty() {
            self.flush(cx.at);
            self.repair(cx);
        }
        self.next_check_ns = match self.file.ring {
            _ if self.state != State::Open || !self.backlog.is_empty() => AT_NEXT_CALL,
            // Its thread looks.
            Some(_) => u64::MAX,
            None => now_ns + DELETION_CHECK_INTERVAL_NS,
        };
    }

    /// Carries on in a new file, which the next maintenance tells of all live code.
    pub(crate) fn replace_file(&mut self, given: Option<File>, at: &Stamp) -> Result<(), Error> {
        self.move_waiting_to_backlog();
        memory::ensure_free(0)?;
        let mut backlog = Backlog { lost_events: self.backlog.lost_events, ..Backlog::default() };
        let parent_pid = if let State::Inherited(pid) = self.state { pid } else { 0 };
        let path = self.backend.path(&self.dir, at.pid).unwrap_or_default();
        let file = LogFile::open(&path, given, &mut self.encoder, (at, parent_pid), self.file.end)?;
        let _ = self.stored.ids().try_for_each(|id| backlog.add_code(id, false));
        self.file.stop_ring(true);
        self.earlier_files.push(mem::replace(&mut self.file, file));
        (self.state, self.backlog, self.written_events) = (State::Open, backlog, 0);
        self.set_deferred(self.is_deferred);
        Ok(())
    }

    /// Writes the backlog for as long as that works: a little at first, since it may well not.
    fn repair(&mut self, cx: &Context) {
        let mut goal_bytes = 1;
        while !self.backlog.is_empty() {
            let Ok(true) = self.repair_some(cx, goal_bytes) else { return };
            goal_bytes = (16 * goal_bytes).min(MAX_WRITE_BYTES);
        }
        (self.is_gap_marked, self.earlier_files) = Default::default();
    }

    fn repair_some(&mut self, cx: &Context, goal_bytes: usize) -> Fallible<bool> {
        // A read that fails for lack of memory would look like one from a file that was cut.
        memory::ensure_free(2 * MAX_WRITE_BYTES)?;
        let lost_events = Some(self.backlog.lost_events).filter(|&events| events > 0);
        let mut bytes = lost_events.map_or(Ok(Vec::new()), |it| self.encoder.lost(cx.at, it))?;
        let goal_bytes = bytes.len() + goal_bytes;
        let add = |bytes: &mut Vec<u8>, records: &[u8]| {
            bytes.try_reserve(records.len()).map(|()| bytes.extend_from_slice(records))
        };
        let (mut removal_count, mut codes, mut next_id) = (0, Vec::new(), 0);
        while bytes.len() < goal_bytes {
            if let Some((id, records)) = self.backlog.removals.get_mut(removal_count) {
                self.encoder.restamp(records, cx, *id);
                add(&mut bytes, records)?;
                removal_count += 1;
                continue;
            }
            let Some(&(id, is_in_file)) = self.backlog.codes.iter_from(next_id).next() else {
                break;
            };
            let (id, start) = (CodeId(id), bytes.len());
            let part = if is_in_file && self.backend == Backend::Journal {
                Part::Placement
            } else {
                Part::Load
            };
            add(&mut bytes, &self.current_records(cx, id, part).unwrap_or_default())?;
            memory::push(&mut codes, (id, part, start..bytes.len()))?;
            next_id = id.0 + 1;
        }
        // These have been counted once already.
        self.encoder.take_unmapped_tables();
        let position = self.file.end;
        if self.file.append(&bytes, true).map_err(|cause| self.fail(cause)).is_err() {
            return Ok(false);
        }
        self.backlog.lost_events = 0;
        self.backlog.removals.drain(..removal_count);
        for (id, part, offsets) in codes {
            self.backlog.codes.remove(id.0);
            let (position, records) = (position + offsets.start as u64, &bytes[offsets]);
            self.written_events += u64::from(!records.is_empty());
            self.stored.remove(id, Part::Placement);
            match self.stored.span(id, Part::Load) {
                // Its agent has been dropped.
                None => {}
                Some(_) if records.is_empty() => self.keep(id, None),
                Some(_) if self.file.is_shared() => self.stored.set_copy(id, part, records)?,
                Some(_) => self.stored.set_span(id, part, Span::new(position, records))?,
            }
        }
        Ok(true)
    }

    fn current_records(&mut self, cx: &Context, id: CodeId, part: Part) -> Option<Vec<u8>> {
        let mut records = self.read(id, part)?;
        if part == Part::Load && self.stored.span(id, Part::Placement).is_some() {
            journal::relocate(&mut records, &self.read(id, Part::Placement)?)?;
        }
        self.encoder.restamp(&mut records, cx, id).map(|()| records)
    }

    /// In a forked child. It gets a file of its own only if it calls the agent.
    pub(crate) fn leave_to_parent(&mut self, parent_pid: u32) {
        // The fork has emptied the ring, unless that failed or a signal handler has forked.
        if let Some(unwritten) =
            self.file.ring.as_ref().map(|it| it.unwritten()).filter(|it| !it.is_empty())
        {
            self.stored.rescue(unwritten, |span, records| self.file.read_from_ring(span, records));
        }
        self.file.leave_to_parent();
        (self.state, self.stats, self.next_check_ns) =
            (State::Inherited(parent_pid), Stats::default(), AT_NEXT_CALL);
        (self.backlog.lost_events, self.is_gap_marked) = (0, false);
    }
}
