//! What all agents in a process share: one lock, and the ids and files that must not collide.
//!
//! With a single lock, `fork` has just one to take. The VM's own code never runs while it is held.

mod fork;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::formats::Stamp;
use crate::output::OwnFiles;
use crate::session::{Event, Session};
use crate::{Builder, CodeId, Error, Stats, sys};

static PROCESS: Mutex<Process> = Mutex::new(Process {
    pid: 0,
    last_id: CodeId(0),
    last_key: 0,
    sessions: BTreeMap::new(),
    files: OwnFiles::new(),
});

thread_local! {
    /// 0 until it is first needed.
    static THREAD_ID: Cell<u32> = const { Cell::new(0) };
}

struct Process {
    pid: u32,
    last_id: CodeId,
    last_key: u64,
    sessions: BTreeMap<u64, Box<Session>>,
    files: OwnFiles,
}

fn lock() -> MutexGuard<'static, Process> {
    PROCESS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Process {
    /// A method, so that the clock is read under the lock and times never fall within a file.
    fn stamp(&self) -> Stamp {
        if THREAD_ID.get() == 0 {
            THREAD_ID.set(sys::thread_id());
        }
        Stamp { time_ns: sys::monotonic_ns(), pid: self.pid, tid: THREAD_ID.get() }
    }
}

/// Owns one of the process's sessions.
#[derive(Debug)]
pub(crate) struct Handle {
    key: u64,
}

impl Handle {
    pub(crate) fn open(options: &Builder) -> Result<Self, Error> {
        if let Some(&backend) = options.backends.first().filter(|_| !sys::SUPPORTED) {
            return Err(Error::Unsupported { backend });
        }
        fork::watch().map_err(|cause| Error::io("the files of forked children", cause))?;
        let process = &mut *lock();
        process.pid = std::process::id();
        let session = Session::open(options, process.stamp(), &mut process.files)?;
        process.last_key += 1;
        process.sessions.insert(process.last_key, Box::new(session));
        Ok(Self { key: process.last_key })
    }

    pub(crate) fn announce(&self, event: Event<'_>) -> Result<CodeId, Error> {
        self.with_session(|session, at, last_id| {
            let id = session.queue(event, at, last_id)?;
            session.flush(at);
            Ok(id)
        })
    }

    pub(crate) fn queue(&self, event: Event<'_>) -> Result<CodeId, Error> {
        self.with_session(|session, at, last_id| session.queue(event, at, last_id))
    }

    pub(crate) fn flush(&self) {
        self.with_session(|session, at, _| session.flush(at));
    }

    pub(crate) fn stats(&self) -> Stats {
        self.with_session(|session, _, _| session.stats.clone())
    }

    pub(crate) fn unwind_gap_bytes(&self, rule_count: usize) -> u32 {
        self.with_session(|session, _, _| session.unwind_gap_bytes(rule_count))
    }

    fn with_session<R>(&self, act: impl FnOnce(&mut Session, Stamp, &mut CodeId) -> R) -> R {
        let process = &mut *lock();
        let at = process.stamp();
        let session = process.sessions.get_mut(&self.key);
        act(
            session.expect("only dropping the handle removes its session"),
            at,
            &mut process.last_id,
        )
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        lock().sessions.remove(&self.key);
    }
}
