//! The calls that a VM makes.

use std::fs::File;
use std::marker::PhantomData;
use std::time::Duration;

use crate::backend::Backend;
use crate::builder::Builder;
use crate::code::{Code, CodeId, CodeRange};
use crate::error::{Error, Stats};
use crate::formats::eh_frame;
use crate::process::Handle;
use crate::session::Event;
use crate::sys;

/// Announces a VM's code to profilers. Share one between all of the VM's threads.
///
/// When a call returns, its event is in the files, or in their [rings](Builder::deferred). A failure
/// to write is counted in [`stats`](Self::stats), not returned: `Err` means that the call itself was
/// wrong, or that memory has run out.
///
/// Dropping the agent leaves its files for the profiler.
#[derive(Debug)]
pub struct Agent {
    /// `None` when no back end is on.
    pub(crate) handle: Option<Handle>,
    // These are fixed for the agent's life, as the VM lays out its code by them.
    needs_unwind_gap: bool,
    pub(crate) may_publish: bool,
    mistake: Option<Error>,
}

impl Builder {
    /// Starts the back ends. With none, it creates nothing. Agents in one process that ask for the
    /// same file share it.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if a file cannot be created, which includes finding a symbolic link or another
    /// user's file at its path. [`Error::Unsupported`] or [`Error::Unavailable`] if a back end does
    /// not work on this system or in this build.
    pub fn build(mut self) -> Result<Agent, Error> {
        let may_have = |backend| self.standby || self.backends.contains(&backend);
        let (needs_unwind_gap, may_publish) =
            (may_have(Backend::Jitdump), may_have(Backend::Image));
        let (mistake, is_wanted) = (self.mistake.take(), self.standby || !self.backends.is_empty());
        let handle = if is_wanted { Handle::open(self)? } else { None };
        Ok(Agent { handle, needs_unwind_gap, may_publish, mistake })
    }
}

impl Agent {
    /// Starts to set up an agent, with no back end on.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// An agent as [`Builder::from_env`] sets it up. If `JITPROOF_EMIT` is unset or empty, the agent
    /// is disabled.
    ///
    /// # Errors
    ///
    /// Those of [`Builder::from_env`] and [`Builder::build`].
    pub fn from_env() -> Result<Self, Error> {
        Builder::from_env()?.build()
    }

    /// Starts a back end in a running process, and announces all live code to it before it returns.
    /// The agent must have been built with [`Builder::standby`], whichever back ends it has.
    ///
    /// It succeeds and does nothing for a back end that is on already, and for [`Backend::Vtune`]
    /// without a collector. [`Backend::Image`] takes effect at the next [`publish`](Self::publish).
    ///
    /// ```
    /// # use jitproof_agent::{Agent, Backend, Code, CodeRange};
    /// # let dir = tempfile::tempdir()?;
    /// let agent = Agent::builder().standby(true).dir(dir.path()).build()?;
    /// agent.load(&Code::new("early", &[CodeRange::new(0x1000, &[0xc3])]))?;
    /// // Much later, when someone asks for a profile:
    /// agent.enable(Backend::Jitdump)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::NotOnStandby`], and those of [`Builder::build`].
    pub fn enable(&self, backend: Backend) -> Result<(), Error> {
        self.handle.as_ref().ok_or(Error::NotOnStandby { backend })?.enable(backend, None)
    }

    /// Has a back end write to `file` from now on, starting with all live code. See [`Builder::file`].
    ///
    /// A forked child that may not create files makes this its first call, once for each back end.
    /// A back end that is off is [enabled](Self::enable).
    ///
    /// # Errors
    ///
    /// Those of [`enable`](Self::enable).
    pub fn set_file(&self, backend: Backend, file: File) -> Result<(), Error> {
        self.handle.as_ref().ok_or(Error::NotOnStandby { backend })?.enable(backend, Some(file))
    }

    /// Whether any back end is on, or the agent is on standby. If not, every call succeeds without looking at its
    /// arguments, so there is no need to build names and tables.
    #[inline]
    pub fn is_enabled(&self) -> bool {
        self.handle.is_some()
    }

    /// Announces new code. Call it before the code first runs. Any live code that it overlaps is freed.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidCode`] if there is no range, a range is empty or overlaps another, a table
    /// is unsorted or points outside the code, or the whole comes to more than 1 GiB.
    /// [`Error::OutOfMemory`].
    #[inline]
    pub fn load(&self, code: &Code<'_>) -> Result<CodeId, Error> {
        self.announce(Event::Load(code))
    }

    /// Calls `describe_and_load` only if the agent [is enabled](Self::is_enabled), so that a disabled
    /// one costs a test and a branch, and no name or table is built.
    ///
    /// ```
    /// # use jitproof_agent::{Agent, Code, CodeRange};
    /// # let (agent, index, ranges) = (Agent::builder().build()?, 7, [CodeRange::new(0x1000, &[0xc3])]);
    /// let id = agent.load_with(|| agent.load(&Code::new(&format!("function[{index}]"), &ranges)))?;
    /// agent.free(id)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of `describe_and_load`.
    #[inline]
    pub fn load_with<E>(
        &self,
        describe_and_load: impl FnOnce() -> Result<CodeId, E>,
    ) -> Result<CodeId, E> {
        if self.is_enabled() { describe_and_load() } else { Ok(UNANNOUNCED) }
    }

    /// As [`load`](Self::load), for code that may have been running for as long as `max_age`. It is
    /// for a runtime that tells of its code only afterwards.
    ///
    /// In a jitdump and a journal, the load is dated that much earlier, but never before the date
    /// of the previous call to an agent in this process. So times do not fall, and code that has
    /// been freed keeps its samples. Code that ran there and was never announced does not.
    ///
    /// # Errors
    ///
    /// Those of [`load`](Self::load).
    pub fn load_late(&self, code: &Code<'_>, max_age: Duration) -> Result<CodeId, Error> {
        self.handle
            .as_ref()
            .map_or(Ok(UNANNOUNCED), |it| it.announce(Event::Load(code), max_age, true))
    }

    /// Announces that code has moved, before it runs at its new addresses. Pass all of its ranges,
    /// with their bytes as they are now. To move code onto other code that is also moving, use a
    /// [`batch`](Self::batch).
    ///
    /// # Errors
    ///
    /// [`Error::UnknownCode`], or [`Error::InvalidCode`] if the ranges overlap or differ from the
    /// load's in number or size.
    #[inline]
    pub fn moved(&self, id: CodeId, ranges: &[CodeRange<'_>]) -> Result<(), Error> {
        self.announce(Event::Move(id, ranges)).map(drop)
    }

    /// Announces that code was patched in place. Pass all of its ranges, whole.
    ///
    /// # Errors
    ///
    /// Those of [`moved`](Self::moved), and [`Error::InvalidCode`] if an address has changed.
    #[inline]
    pub fn update(&self, id: CodeId, ranges: &[CodeRange<'_>]) -> Result<(), Error> {
        self.announce(Event::Update(id, ranges)).map(drop)
    }

    /// Announces that code is gone. Call it before anything else runs at those addresses. For code
    /// that a later one has overlapped, it does nothing.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownCode`].
    #[inline]
    pub fn free(&self, id: CodeId) -> Result<(), Error> {
        self.announce(Event::Free(id)).map(drop)
    }

    /// Announces several events with one write to each file, made when `announce` ends. Run the
    /// code only after that.
    ///
    /// Consecutive moves in a batch are simultaneous, so a compaction can list them in any order.
    /// No lock is held between the calls: other threads carry on, and one that writes meanwhile
    /// takes the batch's earlier events with it.
    ///
    /// ```
    /// # use jitproof_agent::{Agent, Backend, Code, CodeRange};
    /// # let dir = tempfile::tempdir()?;
    /// # let agent = Agent::builder().backend(Backend::Jitdump).dir(dir.path()).build()?;
    /// # let bytes = [0x90; 16];
    /// let low = [CodeRange::new(0x1000, &bytes)];
    /// let high = [CodeRange::new(0x2000, &bytes)];
    /// let first = agent.load(&Code::new("first", &low))?;
    /// let second = agent.load(&Code::new("second", &high))?;
    ///
    /// // The two swap places.
    /// agent.batch(|batch| {
    ///     batch.moved(first, &high)?;
    ///     batch.moved(second, &low)
    /// })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn batch<R>(&self, announce: impl FnOnce(&mut Batch<'_>) -> R) -> R {
        announce(&mut Batch { handle: self.handle.as_ref(), one_thread: PhantomData })
    }

    /// How many bytes to leave free after each range of a code that has `rule_count` unwind rules.
    ///
    /// perf pretends that a range's unwind data is mapped just behind it. With other code in that
    /// space, it names both but cannot unwind the first. The answer is an upper bound, and 0 if
    /// there are no rules or no back end needs the space.
    pub fn unwind_gap_bytes(&self, rule_count: usize) -> u32 {
        if self.needs_unwind_gap { eh_frame::gap_bytes(rule_count) } else { 0 }
    }

    /// For [`Backend::Image`]: copies the pages of `memory` that events have touched since they
    /// were last published into a new ELF file, and maps that over them. Without that back end it
    /// does nothing. Windows needs [`publish_dll`](Self::publish_dll) instead.
    ///
    /// Call it after announcing a change and before running the code, with the whole code cache.
    /// The pages keep their addresses and contents, and are then readable and executable. They can
    /// be made writable again, and threads can run in them during the call. A page that cannot be
    /// read is left as it is.
    ///
    /// ```
    /// # use jitproof_agent::{Agent, Code, CodeRange};
    /// # let agent = Agent::builder().build()?;
    /// # let pages = region::alloc(1, region::Protection::READ_EXECUTE)?;
    /// # let cache = unsafe { std::slice::from_raw_parts(pages.as_ptr::<u8>(), pages.len()) };
    /// agent.load(&Code::new("f", &[CodeRange::new(cache.as_ptr() as u64, &cache[..16])]))?;
    /// // SAFETY: the cache is a private mapping of our own, and is not writable now.
    /// unsafe { agent.publish(cache) }?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::UnalignedMemory`]. A file that cannot be written is counted in
    /// [`stats`](Self::stats), and the next call tries its pages again.
    ///
    /// # Safety
    ///
    /// - `memory` is a private mapping that the caller owns: not shared memory, not one of two
    ///   views, and not the heap.
    /// - Nothing writes to it during the call, or afterwards without making it writable again.
    /// - Nothing relies on its staying anonymous: `MADV_DONTNEED` no longer zeroes it.
    /// - The files are not changed or truncated while it is mapped. They can be deleted.
    #[allow(unsafe_code)]
    pub unsafe fn publish(&self, memory: &[u8]) -> Result<(), Error> {
        let Some(handle) = &self.handle else { return Ok(()) };
        let (address, size_bytes) = (memory.as_ptr().addr() as u64, memory.len() as u64);
        if (address | size_bytes) % sys::page_bytes() != 0 {
            return Err(Error::UnalignedMemory { address, size_bytes });
        }
        if self.may_publish {
            // SAFETY: these are whole pages, and our caller has promised the rest.
            let memory = unsafe { sys::CodeMemory::new(memory) };
            handle.with_session(|session, call| session.publish(&memory, call));
        }
        Ok(())
    }

    /// Waits until every event so far is in its files, or writing has failed. A
    /// [deferred](Builder::deferred) agent needs it before `exec` or `_exit`, or to read its own files.
    /// In a forked child, it announces the inherited code in files of the child's own.
    pub fn flush(&self) {
        self.stats();
    }

    /// What could not be written so far, after a [`flush`](Self::flush). A forked child starts from nothing.
    pub fn stats(&self) -> Stats {
        let mut stats = Stats::default();
        stats.add_failure(self.mistake.as_ref());
        self.handle.iter().for_each(|handle| handle.add_stats(&mut stats));
        stats
    }

    #[inline]
    fn announce(&self, event: Event<'_>) -> Result<CodeId, Error> {
        self.handle
            .as_ref()
            .map_or(Ok(UNANNOUNCED), |handle| handle.announce(event, Duration::ZERO, true))
    }
}

/// What a disabled agent hands out. Real ids start at 1.
const UNANNOUNCED: CodeId = CodeId(0);

/// Collects the events of one [`Agent::batch`]. A call that fails leaves the others standing.
#[derive(Debug)]
pub struct Batch<'a> {
    handle: Option<&'a Handle>,
    /// A run of simultaneous moves is known by its thread.
    one_thread: PhantomData<*const ()>,
}

impl Batch<'_> {
    /// As [`Agent::load`].
    #[inline]
    pub fn load(&mut self, code: &Code<'_>) -> Result<CodeId, Error> {
        self.queue(Event::Load(code))
    }

    /// As [`Agent::moved`], and simultaneous with the moves just before and after it.
    #[inline]
    pub fn moved(&mut self, id: CodeId, ranges: &[CodeRange<'_>]) -> Result<(), Error> {
        self.queue(Event::Move(id, ranges)).map(drop)
    }

    /// As [`Agent::update`].
    #[inline]
    pub fn update(&mut self, id: CodeId, ranges: &[CodeRange<'_>]) -> Result<(), Error> {
        self.queue(Event::Update(id, ranges)).map(drop)
    }

    /// As [`Agent::free`].
    #[inline]
    pub fn free(&mut self, id: CodeId) -> Result<(), Error> {
        self.queue(Event::Free(id)).map(drop)
    }

    #[inline]
    fn queue(&self, event: Event<'_>) -> Result<CodeId, Error> {
        self.handle.map_or(Ok(UNANNOUNCED), |handle| handle.announce(event, Duration::ZERO, false))
    }
}

impl Drop for Batch<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(handle) = self.handle {
            handle.end_batch();
        }
    }
}
