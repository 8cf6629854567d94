//! The calls that a VM makes.

use std::marker::PhantomData;

use crate::process::Handle;
use crate::session::Event;
use crate::{Builder, Code, CodeId, CodeRange, Error};

/// Announces a VM's code to profilers. Share one between all of the VM's threads.
///
/// When a call returns, its event is in the files. A failure to write is counted in
/// [`stats`](Self::stats), not returned: `Err` always means that the call itself was wrong.
///
/// Dropping the agent closes its files and leaves them for the profiler.
#[derive(Debug)]
pub struct Agent {
    /// `None` when no back end is on.
    handle: Option<Handle>,
}

/// What an agent has failed to write in this process.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// Events that are missing from a file, counted once for each such file.
    pub dropped_events: u64,
    /// The latest failure to create or write a file.
    pub last_failure: Option<Error>,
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

    pub(crate) fn start(builder: &Builder) -> Result<Self, Error> {
        let handle = (!builder.backends.is_empty()).then(|| Handle::open(builder));
        Ok(Self { handle: handle.transpose()? })
    }

    /// Whether any back end is on. If none is, every call succeeds without looking at its
    /// arguments, so there is no need to build names and tables.
    #[inline]
    pub fn is_enabled(&self) -> bool {
        self.handle.is_some()
    }

    /// Announces new code. Call it before the code first runs. The agent copies what it needs.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidCode`] if there is no range, a range is empty or overlaps another, a table
    /// is unsorted or points outside the code, or the whole comes to more than 1 GiB.
    #[inline]
    pub fn load(&self, code: &Code<'_>) -> Result<CodeId, Error> {
        self.announce(Event::Load(code))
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

    /// Announces that code is gone. Call it before announcing anything else at those addresses,
    /// or the tombstone will cover the newcomer.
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
    /// perf pretends that a range's unwind data is mapped just behind it. Other code in that space
    /// loses its samples, or hides the data. The answer is an upper bound, and 0 if there are no
    /// rules or no back end needs the space.
    pub fn unwind_gap_bytes(&self, rule_count: usize) -> u32 {
        self.handle.as_ref().map_or(0, |handle| handle.unwind_gap_bytes(rule_count))
    }

    /// What could not be written so far. A forked child starts from nothing.
    pub fn stats(&self) -> Stats {
        self.handle.as_ref().map(Handle::stats).unwrap_or_default()
    }

    #[inline]
    fn announce(&self, event: Event<'_>) -> Result<CodeId, Error> {
        self.handle.as_ref().map_or(Ok(UNANNOUNCED), |handle| handle.announce(event))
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
        self.handle.map_or(Ok(UNANNOUNCED), |handle| handle.queue(event))
    }
}

impl Drop for Batch<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(handle) = self.handle {
            handle.flush();
        }
    }
}
