//! One agent's state: what each event does to the live code, and what the back ends hear of it.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::{self, Path, PathBuf};
use std::{env, mem};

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
use crate::output::numbered;
use crate::{check, memory, sys};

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
    /// `None` if no event could ever reach anyone.
    pub(crate) fn open(mut options: Builder, call: &mut Call<'_>) -> Result<Option<Self>, Error> {
        let default_dir =
            || if sys::is_privileged() { sys::perf_map_dir() } else { env::temp_dir() };
        let dir = options.dir.take().unwrap_or_else(default_dir);
        let (mut backends, files) =
            (Vec::from_iter(options.backends.clone()), mem::take(&mut options.files));
        let mut session = Self {
            keeps_copies: options.standby,
            options,
            dir: path::absolute(&dir).unwrap_or(dir),
            shown_listing: None,
            logs: Vec::new(),
            emitters: Emitters::default(),
            live: LiveCode::default(),
            in_transit: Vec::new(),
            last_overlapped: CodeId(0),
            stats: Stats::default(),
        };
        // A file that has been mapped cannot be taken back, so it waits until the others are open.
        backends.sort_by_key(|&it| it == Backend::Jitdump);
        let with_file = |backend| {
            let file = files.get(&backend).map(|file| file.try_clone()).transpose();
            file.map(|file| (backend, file)).map_err(|cause| Error::io(backend.name(), cause))
        };
        session.start(backends.into_iter().map(with_file).collect::<Result<_, _>>()?, call)?;
        session.keeps_copies |= !session.emitters.is_empty();
        Ok((session.keeps_copies || !session.logs.is_empty()).then_some(session))
    }

    pub(crate) fn enable(
        &mut self,
        backend: Backend,
        file: Option<File>,
        call: &mut Call<'_>,
    ) -> Result<(), Error> {
        let own = self.logs.iter().find(|&&index| call.shared.logs[index].backend == backend);
        match (own, file) {
            (Some(&index), Some(file)) => call.shared.logs[index].replace_file(Some(file), call.at),
            _ if !self.options.standby => Err(Error::NotOnStandby { backend }),
            (Some(_), None) => Ok(()),
            (None, file) => self.start(vec![(backend, file)], call),
        }
    }

    /// Starts back ends and tells them of the live code. A failure leaves no new file or directory.
    fn start(
        &mut self,
        backends: Vec<(Backend, Option<File>)>,
        call: &mut Call<'_>,
    ) -> Result<(), Error> {
        let missing = self.dir.ancestors().filter(|dir| is_missing(dir));
        let (missing, mut logs) = (Vec::from_iter(missing.map(Path::to_owned)), Vec::new());
        let started = backends.into_iter().try_for_each(|(backend, file)| {
            logs.extend(self.open_backend(backend, file, call)?);
            Ok(())
        });
        if started.is_err() {
            logs.into_iter().filter_map(Result::err).for_each(Log::abandon);
            missing.iter().for_each(|dir| _ = fs::remove_dir(dir));
            return started;
        }
        for log in logs {
            let index = log.unwrap_or_else(|new| call.shared.add_log(new));
            self.logs.push(index);
            let (log, others) = (&mut call.shared.logs[index], call.other_sessions);
            log.join(self.options.deferred && !call.shared.is_exiting);
            for (id, code) in self.live.copies() {
                let is_occupied = |addresses: &_| is_occupied(&self.live, others, addresses);
                log.load(&Context { at: call.at, is_occupied: &is_occupied }, id, code);
                log.flush_if_large(call.at);
            }
        }
        self.write(call);
        Ok(())
    }

    /// A file that other agents have open is given by its index, and a new one as `Err`.
    fn open_backend(
        &mut self,
        backend: Backend,
        file: Option<File>,
        call: &mut Call<'_>,
    ) -> Result<Option<Result<usize, Log>>, Error> {
        if !backend.is_supported() {
            return Err(Error::Unsupported { backend });
        }
        if file.is_some() && !backend.writes_one_file() {
            return Err(Error::unavailable(backend, "it does not write to one file"));
        }
        let listing =
            self.options.line_target.listing_kind().filter(|_| backend.has_one_line_table());
        if listing.is_some() || backend.writes_to_dir() && file.is_none() {
            // The real path has one spelling, by which agents that share a file know it.
            self.dir =
                sys::create_private_dir(&self.dir).map_err(|cause| Error::io(&self.dir, cause))?;
        }
        if listing.is_some() && self.shown_listing.is_none() {
            self.shown_listing = listing;
            self.show_listings_of_copies(call.at)?;
        }
        if !backend.writes_one_file() {
            let place = (&*self.dir, &mut call.shared.libraries);
            self.emitters.start(backend, &self.options, place, &self.live, &mut self.stats)?;
            return Ok(None);
        }
        let logs = &mut call.shared.logs;
        Ok(Some(
            match logs.iter_mut().position(|log| file.is_none() && log.serves(backend, &self.dir)) {
                Some(index) => Ok(index),
                None => Err(Log::open(backend, &self.dir, file, call.at)?),
            },
        ))
    }

    fn show_listings_of_copies(&mut self, at: &Stamp) -> Result<(), Error> {
        for id in memory::collect(self.live.ids().count(), self.live.ids())? {
            let Some(code) = self.live.copy(id) else { continue };
            match write_listing(code, self.shown_listing, &self.dir, at) {
                Ok(path) => self.live.set_copy(id, CodeCopy::new(&with_listing(code, &path))?)?,
                Err(error) => self.stats.note(1, error),
            }
        }
        Ok(())
    }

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
    fn each_log(&self, call: &mut Call<'_>, mut act: impl FnMut(&mut Log, &Context)) {
        let is_occupied = |addresses: &_| is_occupied(&self.live, call.other_sessions, addresses);
        let cx = Context { at: call.at, is_occupied: &is_occupied };
        self.logs.iter().for_each(|&index| act(&mut call.shared.logs[index], &cx));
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

impl Shared {
    fn add_log(&mut self, log: Log) -> usize {
        let Some(index) = self.logs.iter_mut().position(Log::is_spent) else {
            self.logs.push(log);
            return self.logs.len() - 1;
        };
        self.logs[index] = log;
        index
    }
}

fn is_occupied(own: &LiveCode, others: [&[Option<Session>]; 2], addresses: &Range<u64>) -> bool {
    let others = others.into_iter().flatten().flatten().map(|session| &session.live);
    others.chain([own]).any(|live| live.owner_of(addresses).is_some())
}

/// Puts a code's listing, if it has that one, where a profiler can find it as if it were source.
fn write_listing(
    code: &Code<'_>,
    kind: Option<ListingKind>,
    dir: &Path,
    at: &Stamp,
) -> Result<Option<(ListingKind, PathBuf)>, Error> {
    let Some(listing) = kind.and_then(|kind| code.listings[kind as usize]) else { return Ok(None) };
    let _uncancellable = sys::Uncancellable::begin();
    let (text, extension) =
        (listing.text, if listing.kind == ListingKind::Ir { "ir" } else { "bytecode" });
    let (path, ()) = numbered::create(dir, at.pid, extension, text.len() as u64, |file| {
        file.write_all(text.as_bytes())
    })?;
    let shown = Some((listing.kind, path));
    let fits = check::fits(&with_listing(code, &shown));
    if fits {
        Ok(shown)
    } else {
        Err(Error::invalid_code("its listing's line table could come to more than 1 GiB"))
    }
}

fn with_listing<'a>(code: &Code<'a>, listing: &'a Option<(ListingKind, PathBuf)>) -> Code<'a> {
    let shown_listing =
        listing.as_ref().map(|(kind, path)| (*kind, path.as_os_str().as_encoded_bytes()));
    Code { shown_listing, ..*code }
}

/// A path with `..` in it can be missing now, and lead to someone's directory later.
fn is_missing(dir: &Path) -> bool {
    !dir.components().any(|it| it == path::Component::ParentDir)
        && sys::look_at(dir).is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}
