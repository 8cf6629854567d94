//! What all agents in a process share: one lock, and the ids and files that must not collide.
//!
//! With a single lock, `fork` has just one to take. The VM's own code never runs while it is held.

mod fork;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::thread;
use std::time::Duration;

use crate::formats::Stamp;
use crate::session::{Event, Session};
use crate::{Backend, Builder, CodeId, Error, Stats, sys};

static PROCESS: Mutex<Process> =
    Mutex::new(Process { pid: 0, last_id: CodeId(0), last_key: 0, sessions: BTreeMap::new() });

thread_local! {
    /// 0 until it is first needed.
    static THREAD_ID: Cell<u32> = const { Cell::new(0) };
}

struct Process {
    pid: u32,
    last_id: CodeId,
    last_key: u64,
    sessions: BTreeMap<u64, Box<Session>>,
}

fn lock() -> MutexGuard<'static, Process> {
    nested_lock(&PROCESS)
}

/// For state that is only used under the process's lock, so that nobody ever waits for it, and no
/// fork finds it held.
pub(crate) fn nested_lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `act` under the lock while the process exits, or gives up after a second: `exit` can come
/// from a signal handler that has interrupted the lock's holder.
pub(crate) fn while_exiting(act: impl FnOnce()) {
    for _ in 0..10_000 {
        match PROCESS.try_lock() {
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_micros(100)),
            _held => return act(),
        }
    }
}

impl Process {
    /// A method, so that the clock is read under the lock and times never fall within a file.
    fn stamp(&self) -> Stamp {
        if THREAD_ID.get() == 0 {
            THREAD_ID.set(sys::thread_id());
        }
        Stamp { time_ns: sys::monotonic_ns(), pid: self.pid, tid: THREAD_ID.get(), id_base: 0 }
    }
}

/// Owns one of the process's sessions.
#[derive(Debug)]
pub(crate) struct Handle {
    key: u64,
    standby: bool,
    /// Both are fixed for the agent's life, as the VM lays out its code by them.
    pub(crate) needs_unwind_gap: bool,
    may_publish: bool,
}

impl Handle {
    /// `None` if no event could ever reach anyone.
    pub(crate) fn open(options: &Builder) -> Result<Option<Self>, Error> {
        if sys::SUPPORTED {
            fork::watch().map_err(|cause| Error::io("the files of forked children", cause))?;
        }
        let key = {
            let process = &mut *lock();
            process.pid = std::process::id();
            let session = Session::open(options, process.stamp())?;
            session.is_needed().then(|| {
                process.last_key += 1;
                process.sessions.insert(process.last_key, Box::new(session));
                process.last_key
            })
        };
        options.backends.iter().copied().for_each(fork::watch_around);
        let may_have = |backend| options.standby || options.backends.contains(&backend);
        Ok(key.map(|key| Self {
            key,
            standby: options.standby,
            needs_unwind_gap: may_have(Backend::Jitdump),
            may_publish: may_have(Backend::Image),
        }))
    }

    pub(crate) fn enable(&self, backend: Backend) -> Result<(), Error> {
        if !self.standby {
            return Err(Error::NotOnStandby { backend });
        }
        self.with_session(|session, at, _| session.enable(backend, at))?;
        fork::watch_around(backend);
        Ok(())
    }

    pub(crate) fn publish(&self, memory: &sys::CodeMemory<'_>) {
        if self.may_publish {
            self.with_session(|session, at, _| session.publish(at, memory));
        }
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
        self.with_session(|session, at, _| session.stats(at))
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
        let mut process = lock();
        // Under the lock, since back ends let go of what they share.
        drop(process.sessions.remove(&self.key));
    }
}
