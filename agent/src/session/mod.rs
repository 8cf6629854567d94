//! One agent's state: what each event does to the live code, and what the back ends hear of it.

mod listing;
mod start;

use std::mem;
use std::ops::Range;
use std::path::PathBuf;

use self::listing::{with_listing, write_listing};
use crate::backend::Backend;
use crate::backends::emitters::{Emitters, Libraries};
use crate::builder::Builder;
use crate::code::{Code, CodeId, CodeRange, ListingKind};
use crate::code_copy::CodeCopy;
use crate::error::{Error, Stats};
use crate::formats::stamp::{Context, Stamp};
use crate::live_code::LiveCode;
use crate::memory::Fallible;
use crate::output::log::Log;
use crate::{check, sys};

#[derive(Clone, Copy)]
pub(crate) enum Event<'a> {
    Load(&'a Code<'a>),
    Move(CodeId, &'a [CodeRange<'a>]),
    Update(CodeId, &'a [CodeRange<'a>]),
    Free(CodeId),
}

/// What all agents in a process write to.
pub(crate) struct Shared {
    pub(crate) logs: Vec<Log>,
    pub(crate) libraries: Libraries,
    pub(crate) last_id: CodeId,
    pub(crate) is_exiting: bool,
}

/// What a session is lent for one call.
pub(crate) struct Call<'a> {
    pub(crate) at: &'a Stamp,
    pub(crate) shared: &'a mut Shared,
    pub(crate) other_sessions: [&'a [Option<Session>]; 2],
}

pub(crate) struct Session {
    options: Builder,
    /// Absolute, so that a later `chdir` does not change it.
    dir: PathBuf,
    /// The listing that back ends with one line table show, once one of them is on.
    shown_listing: Option<ListingKind>,
    /// Indexes into the shared ones.
    pub(crate) logs: Vec<usize>,
    pub(crate) emitters: Emitters,
    pub(crate) live: LiveCode,
    keeps_copies: bool,
    /// Moves that have yet to arrive, each with the thread whose run of moves it is in.
    in_transit: Vec<(u32, CodeId)>,
    /// The highest id that other code has overlapped. Its VM may still free it, or a lower one.
    last_overlapped: CodeId,
    pub(crate) stats: Stats,
}

impl Session {
    pub(crate) fn close(mut self, call: &mut Call<'_>) {
        self.emitters.end_traces(&self.live);
        for &index in &self.logs {
            call.shared.logs[index].leave(self.live.ids(), call.at);
        }
    }

    /// The event is written by the next [`flush`](Self::flush), at the latest.
    #[inline]
    pub(crate) fn apply(&mut self, event: Event<'_>, call: &mut Call<'_>) -> Result<CodeId, Error> {
        match event {
            Event::Load(code) => self.load(code, call),
            Event::Move(id, ranges) => self.depart(id, ranges, call).map(|()| id),
            Event::Update(id, ranges) => self.update(id, ranges, call).map(|()| id),
            Event::Free(id) => self.free(id, call).map(|()| id),
        }
    }

    #[inline]
    fn load(&mut self, code: &Code<'_>, call: &mut Call<'_>) -> Result<CodeId, Error> {
        check::load(code)?;
        self.end_run_of_moves(call);
        if self.shown_listing.is_none() {
            return self.add(code, call);
        }
        // On failure its lines stay source lines.
        let path = write_listing(code, self.shown_listing, &self.dir, call.at);
        let path = path.map_err(|error| self.stats.note(1, error)).unwrap_or_default();
        self.add(&with_listing(code, &path), call)
    }

    #[inline]
    fn add(&mut self, code: &Code<'_>, call: &mut Call<'_>) -> Result<CodeId, Error> {
        let id = CodeId(call.shared.last_id.0 + 1);
        let mut added = self.live.insert(id, code.ranges);
        if self.keeps_copies {
            added = added.and_then(|()| self.live.set_copy(id, CodeCopy::new(code)?));
        }
        for (index, range) in code.ranges.iter().enumerate() {
            added = added.and_then(|()| self.occupy((id, index), range.addresses(), call));
        }
        added.inspect_err(|_| self.live.remove(id))?;
        call.shared.last_id = id;
        self.each_log(call, |log, cx| log.load(cx, id, code));
        if self.keeps_copies {
            self.emitters.add(id, &self.live, &mut self.stats);
        }
        Ok(id)
    }

    /// Frees any code that is there.
    #[inline]
    fn occupy(
        &mut self,
        (id, index): (CodeId, usize),
        range: Range<u64>,
        call: &mut Call<'_>,
    ) -> Fallible {
        while let Some(overlapped) = self.live.owner_of(&range) {
            self.last_overlapped = self.last_overlapped.max(overlapped);
            self.remove(overlapped, call);
        }
        self.live.occupy(id, index, range)
    }

    /// The first half of a move.
    fn depart(
        &mut self,
        id: CodeId,
        to: &[CodeRange<'_>],
        call: &mut Call<'_>,
    ) -> Result<(), Error> {
        check::moved(self.ranges(id)?, to)?;
        self.in_transit.try_reserve(1)?;
        let copy = self.copy_with(id, to)?;
        let (from, was_in_transit) = (self.live.ranges(id), self.live.is_in_transit(id));
        self.each_log(call, |log, cx| match log.backend {
            Backend::Jitdump if self.options.jitdump_move_records => {
                log.move_by_record(cx, id, from, to)
            }
            Backend::Jitdump if was_in_transit => log.depart(cx, id, &[], to),
            _ => log.depart(cx, id, from, to),
        });
        if !was_in_transit {
            self.emitters.remove(id, &self.live, &mut self.stats);
        }
        self.live.relocate(id, to);
        self.in_transit.push((call.at.tid, id));
        Ok(copy.map_or(Ok(()), |copy| self.live.set_copy(id, copy))?)
    }

    /// Arrivals wait until now, or the tombstone of a later move could cover an earlier one's new place.
    #[inline]
    fn end_run_of_moves(&mut self, call: &mut Call<'_>) {
        if !self.in_transit.is_empty() {
            self.arrive_all(call);
        }
    }

    fn arrive_all(&mut self, call: &mut Call<'_>) {
        let (mut moves, tid) = (mem::take(&mut self.in_transit), call.at.tid);
        // All take their places first, so that each one's unwind data can keep clear of the others.
        moves.retain(|&(thread, id)| thread != tid || self.settle(id, call));
        moves.retain(|&(thread, id)| {
            if thread == tid && !self.live.is_in_transit(id) {
                if !self.options.jitdump_move_records {
                    self.each_log(call, |log, cx| log.arrive(cx, id));
                }
                self.emitters.add(id, &self.live, &mut self.stats);
            }
            thread != tid
        });
        self.in_transit = moves;
    }

    /// Has code that is in transit occupy its ranges. Returns whether it was.
    fn settle(&mut self, id: CodeId, call: &mut Call<'_>) -> bool {
        let range_count = if self.live.is_in_transit(id) { self.live.ranges(id).len() } else { 0 };
        for index in 0..range_count {
            let occupied = self.occupy((id, index), self.live.ranges(id)[index].clone(), call);
            occupied.unwrap_or_else(|error| self.stats.note(1, error.into()));
        }
        range_count > 0
    }

    fn update(
        &mut self,
        id: CodeId,
        ranges: &[CodeRange<'_>],
        call: &mut Call<'_>,
    ) -> Result<(), Error> {
        check::update(self.ranges(id)?, ranges)?;
        let copy = self.copy_with(id, ranges)?;
        self.end_run_of_moves(call);
        self.ranges(id)?;
        copy.map_or(Ok(()), |copy| self.live.set_copy(id, copy))?;
        // If another thread is still moving it, this is its arrival.
        let has_arrived = self.settle(id, call);
        self.each_log(call, |log, cx| log.update(cx, id, ranges));
        let tell = if has_arrived { Emitters::add } else { Emitters::update };
        tell(&mut self.emitters, id, &self.live, &mut self.stats);
        Ok(())
    }

    fn free(&mut self, id: CodeId, call: &mut Call<'_>) -> Result<(), Error> {
        if !(CodeId(1)..=self.last_overlapped).contains(&id) {
            self.ranges(id)?;
        }
        self.end_run_of_moves(call);
        if self.ranges(id).is_ok() {
            self.remove(id, call);
        }
        Ok(())
    }

    #[inline(never)]
    fn remove(&mut self, id: CodeId, call: &mut Call<'_>) {
        let is_in_transit = self.live.is_in_transit(id);
        let has_tombstone = is_in_transit && !self.options.jitdump_move_records;
        let ranges = if has_tombstone { &[] } else { self.live.ranges(id) };
        self.each_log(call, |log, cx| log.free(cx, id, ranges));
        if !is_in_transit {
            self.emitters.remove(id, &self.live, &mut self.stats);
        }
        self.live.remove(id);
    }

    fn ranges(&self, id: CodeId) -> Result<&[Range<u64>], Error> {
        Some(self.live.ranges(id)).filter(|it| !it.is_empty()).ok_or(Error::UnknownCode { id })
    }

    fn copy_with(&self, id: CodeId, ranges: &[CodeRange<'_>]) -> Result<Option<CodeCopy>, Error> {
        Ok(self.live.copy(id).map(|code| CodeCopy::new(&Code { ranges, ..*code })).transpose()?)
    }

    #[inline]
    fn each_log(&self, call: &mut Call<'_>, act: impl FnMut(&mut Log, &Context)) {
        self.each_of(&self.logs, call, act);
    }

    #[inline]
    fn each_of(
        &self,
        logs: &[usize],
        call: &mut Call<'_>,
        mut act: impl FnMut(&mut Log, &Context),
    ) {
        let is_occupied = |addresses: &_| is_occupied(&self.live, call.other_sessions, addresses);
        let cx = Context { at: call.at, is_occupied: &is_occupied };
        logs.iter().for_each(|&index| act(&mut call.shared.logs[index], &cx));
    }

    /// Ends a call or a batch.
    #[inline]
    pub(crate) fn flush(&mut self, call: &mut Call<'_>) {
        self.end_run_of_moves(call);
        self.write(call);
    }

    #[inline]
    fn write(&mut self, call: &mut Call<'_>) {
        self.each_log(call, |log, cx| log.flush(cx.at));
        if self.keeps_copies {
            self.emitters.flush(&self.live, &mut self.stats);
        }
    }

    pub(crate) fn publish(&mut self, memory: &sys::CodeMemory<'_>, call: &mut Call<'_>) {
        self.flush(call);
        self.emitters.publish(memory, &self.live, call.at, &mut self.stats);
    }

    /// A forked child has made its first call.
    pub(crate) fn restart_in_child(&mut self, call: &mut Call<'_>) {
        self.stats = Stats::default();
        let place = (&*self.dir, &mut call.shared.libraries);
        self.emitters.restart_in_child(&self.options, place, &self.live, &mut self.stats);
        // The threads that would have ended these runs of moves are gone.
        self.in_transit.iter_mut().for_each(|(thread, _)| *thread = call.at.tid);
        self.flush(call);
    }
}

fn is_occupied(own: &LiveCode, others: [&[Option<Session>]; 2], addresses: &Range<u64>) -> bool {
    let others = others.into_iter().flatten().flatten().map(|session| &session.live);
    others.chain([own]).any(|live| live.owner_of(addresses).is_some())
}
