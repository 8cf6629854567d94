//! The one owner of the process's state: every agent's session, and the files that they share.
//!
//! With a single lock, `fork` has just one to take. The VM's own code never runs while it is held.

use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, mem};

use crate::backend::Backend;
use crate::backends::emitters::Libraries;
use crate::backends::etw;
use crate::builder::Builder;
use crate::code::CodeId;
use crate::error::{Error, Stats};
use crate::formats::stamp::{Context, Stamp};
use crate::lock::Lock;
use crate::output::log::Log;
use crate::session::{Call, Event, Session, Shared};
use crate::{memory, sys};

/// For callers that the lock's holder may be waiting for, or may never return to.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

static PROCESS: Lock<Process> = Lock::new(Process {
    pid: 0,
    last_time_ns: 0,
    is_forking: false,
    is_new_child: false,
    exit_handlers: 0,
    sessions: Vec::new(),
    shared: Shared {
        logs: Vec::new(),
        libraries: Libraries::new(serve_traces),
        last_id: CodeId(0),
        is_exiting: false,
    },
});

struct Process {
    pid: u32,
    last_time_ns: u64,
    /// From the start of a fork until a child has noticed it.
    is_forking: bool,
    /// It has been forked, and has not called an agent since.
    is_new_child: bool,
    /// How many libraries were loaded when the last one was installed, plus 1.
    exit_handlers: usize,
    /// A [`Handle`] owns each.
    sessions: Vec<Option<Session>>,
    shared: Shared,
}

/// Runs `act` under the lock, with a time that is `age` ago. `None` if the lock cannot be had.
#[inline]
fn with_process<R>(
    timeout: Duration,
    age: Duration,
    act: impl FnOnce(&mut Process, &Stamp, u64) -> R,
) -> Option<R> {
    let mut process = PROCESS.lock(timeout)?;
    if process.is_during_fork() || sys::is_unhandled_fork() {
        process.thread_id = sys::thread_id();
        process.notice_fork();
    }
    // The clock is read under the lock, so that times never fall within a file.
    let (now_ns, age_ns) = (sys::monotonic_ns(), age.as_nanos().try_into().unwrap_or(u64::MAX));
    process.last_time_ns = process.last_time_ns.max(now_ns.saturating_sub(age_ns));
    let at = &Stamp { time_ns: process.last_time_ns, pid: process.pid, tid: process.thread_id };
    let result = act(&mut process, at, now_ns);
    if etw::requests::are_waiting() {
        process.serve_traces();
    }
    Some(result)
}

/// For all but events, which make no system call that could be cancelled unless they say so.
fn with_process_now<R>(
    timeout: Duration,
    act: impl FnOnce(&mut Process, &Stamp) -> R,
) -> Option<R> {
    let _uncancellable = sys::Uncancellable::begin();
    with_process(timeout, Duration::ZERO, |process, at, _| act(process, at))
}

impl Process {
    /// Lets go of what is the parent's. It writes nothing, since most children only call `exec`.
    #[cold]
    fn notice_fork(&mut self) {
        let _uncancellable = sys::Uncancellable::begin();
        // In a new pid namespace, a child can have its parent's pid.
        let is_child = sys::is_unhandled_fork() && self.is_forking;
        sys::set_unhandled_fork(false);
        let parent_pid = mem::replace(&mut self.pid, std::process::id());
        if is_child || parent_pid != self.pid {
            (self.is_new_child, self.is_forking) = (true, false);
            self.shared.logs.iter_mut().for_each(|log| log.leave_to_parent(parent_pid));
        }
    }

    /// Looks after the files of all agents. An idle one's code runs on, and it may never call again.
    #[inline]
    fn maintain(&mut self, at: &Stamp, now_ns: u64) {
        if self.is_new_child || self.shared.logs.iter().any(|log| log.needs_maintenance(now_ns)) {
            self.maintain_logs(at, now_ns, |log| log.needs_maintenance(now_ns));
            if self.is_new_child {
                self.restart_in_child(at);
            }
        }
    }

    #[cold]
    fn maintain_logs(&mut self, at: &Stamp, now_ns: u64, is_due: impl Fn(&Log) -> bool) {
        let sessions = self.sessions.iter().flatten();
        let is_occupied = |range: &_| sessions.clone().any(|it| it.live.owner_of(range).is_some());
        let logs = self.shared.logs.iter_mut().filter(|log| is_due(log));
        logs.for_each(|log| log.maintain(&Context { at, is_occupied: &is_occupied }, now_ns));
    }

    #[cold]
    fn restart_in_child(&mut self, at: &Stamp) {
        let _uncancellable = sys::Uncancellable::begin();
        self.is_new_child = false;
        for index in 0..self.sessions.len() {
            let (session, mut call) = self.lend(index, at);
            session.iter_mut().for_each(|session| session.restart_in_child(&mut call));
        }
    }

    #[inline]
    fn lend<'a>(&'a mut self, index: usize, at: &'a Stamp) -> (&'a mut Option<Session>, Call<'a>) {
        let (before, rest) = self.sessions.split_at_mut(index);
        let (own, after) = rest.split_at_mut(1);
        (&mut own[0], Call { at, shared: &mut self.shared, other_sessions: [before, after] })
    }

    /// Tells each agent what has happened to its files.
    fn hand_out_stats(&mut self) {
        for (index, log) in self.shared.logs.iter_mut().enumerate() {
            let (stats, sessions) = (mem::take(&mut log.stats), self.sessions.iter_mut().flatten());
            sessions.filter(|it| it.logs.contains(&index)).for_each(|it| it.stats.add(&stats));
        }
    }

    /// Handlers run latest first, and ours must come before those of a library that it calls.
    fn install_exit_handler(&mut self) {
        let wanted = 1 + self.shared.libraries.loaded_count();
        if mem::replace(&mut self.exit_handlers, wanted) != wanted {
            sys::at_exit(finish_at_exit, end_traces_at_exit);
        }
    }

    #[cold]
    fn serve_traces(&mut self) {
        while let Some(rundowns) = etw::requests::take() {
            for session in self.sessions.iter_mut().flatten() {
                session.emitters.run_down(rundowns, &session.live, &mut session.stats);
            }
        }
    }
}

/// If the lock does not come, its holder sends the rundowns at the end of its call.
fn serve_traces() {
    with_process_now(LONGEST_WAIT, |_, _| ());
}

extern "C" fn end_traces_at_exit() {
    with_process_now(LONGEST_WAIT, |process, _| {
        process.sessions.iter_mut().flatten().for_each(|it| it.emitters.end_traces(&it.live));
    });
}

/// Later events, such as those of other threads and handlers, are written at once.
extern "C" fn finish_at_exit() {
    with_process_now(LONGEST_WAIT, |process, at| {
        // A child that was made without fork's handlers has its parent's rings and threads.
        process.notice_fork();
        process.shared.is_exiting = true;
        for log in &mut process.shared.logs {
            log.mark_losses(at);
            log.set_deferred(false);
        }
        process.sessions.iter_mut().flatten().for_each(|it| it.emitters.stop_using_libraries());
        process.shared.libraries.close();
    });
}

/// Installs the handlers, once. The caller must not hold the lock, since `fork` takes libc's first.
fn watch_forks() -> io::Result<()> {
    // Not a `Once`, which a fork could leave running for ever in the child.
    static IS_INSTALLED: AtomicBool = AtomicBool::new(false);

    extern "C" fn before() {
        let _uncancellable = sys::Uncancellable::begin();
        if let Some(mut process) = PROCESS.lock(Duration::MAX) {
            // The child reads its code from the files, and a daemon's parent ends by `_exit`.
            process.shared.logs.iter_mut().for_each(|log| log.empty_ring());
            process.is_forking = true;
            process.begin_fork();
        }
    }
    extern "C" fn in_parent() {
        PROCESS.end_fork_in_parent();
    }
    extern "C" fn in_child() {
        sys::set_unhandled_fork(true);
        PROCESS.end_fork_in_child();
        with_process_now(Duration::ZERO, |_, _| ());
    }
    if IS_INSTALLED.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    sys::on_fork(before, in_parent, in_child)
        .inspect_err(|_| IS_INSTALLED.store(false, Ordering::Relaxed))
}

fn unreachable_state() -> Error {
    let reason = "a fork or a signal handler has interrupted another call";
    Error::io("the agent's files", memory::io_error(io::ErrorKind::Deadlock, reason))
}

/// Owns one of the process's sessions.
#[derive(Debug)]
pub(crate) struct Handle(usize);

impl Handle {
    /// `None` if no event could ever reach anyone.
    pub(crate) fn open(options: Builder) -> Result<Option<Self>, Error> {
        watch_forks().map_err(|cause| Error::io("the files of forked children", cause))?;
        let opened = with_process_now(Duration::MAX, |process, at| {
            memory::ensure_free(0)?;
            if process.pid == 0 {
                process.pid = std::process::id();
            }
            let at = &Stamp { pid: process.pid, ..*at };
            process.maintain(at, at.time_ns);
            // A newcomer does not count what was lost before it came.
            process.hand_out_stats();
            let index = process.sessions.iter().position(Option::is_none).unwrap_or_else(|| {
                process.sessions.push(None);
                process.sessions.len() - 1
            });
            let (session, mut call) = process.lend(index, at);
            *session = Session::open(options, &mut call)?;
            let handle = session.is_some().then(|| Self(index));
            process.install_exit_handler();
            Ok(handle)
        });
        opened.unwrap_or_else(|| Err(unreachable_state()))
    }

    pub(crate) fn enable(&self, backend: Backend, file: Option<File>) -> Result<(), Error> {
        let enabled = with_process_now(Duration::MAX, |process, at| {
            memory::ensure_free(0)?;
            // A child that is handed files must not try to create the others meanwhile.
            if file.is_none() {
                process.maintain(at, at.time_ns);
            }
            process.hand_out_stats();
            let (session, mut call) = process.lend(self.0, at);
            session
                .iter_mut()
                .zip([file])
                .try_for_each(|(it, file)| it.enable(backend, file, &mut call))?;
            process.install_exit_handler();
            process.maintain_logs(at, at.time_ns, Log::is_behind);
            Ok(())
        });
        enabled.unwrap_or_else(|| Err(unreachable_state()))
    }

    #[inline]
    pub(crate) fn announce(
        &self,
        event: Event<'_>,
        age: Duration,
        ends_call: bool,
    ) -> Result<CodeId, Error> {
        // A whole `Result` would be copied out through memory, which waits for the event's stores.
        let mut failure = None;
        let id = self.call(age, |session, call| {
            let id = session.apply(event, call).map_err(|error| failure = Some(error)).ok();
            if ends_call && id.is_some() {
                session.flush(call);
            }
            id.unwrap_or(CodeId(0))
        });
        failure.map_or(Ok(id.unwrap_or(CodeId(0))), Err)
    }

    pub(crate) fn end_batch(&self) {
        self.call(Duration::ZERO, Session::flush);
    }

    pub(crate) fn with_session<R>(
        &self,
        act: impl FnOnce(&mut Session, &mut Call<'_>) -> R,
    ) -> Option<R> {
        let _uncancellable = sys::Uncancellable::begin();
        self.call(Duration::ZERO, act)
    }

    #[inline]
    fn call<R>(
        &self,
        age: Duration,
        act: impl FnOnce(&mut Session, &mut Call<'_>) -> R,
    ) -> Option<R> {
        with_process(Duration::MAX, age, |process, at, now_ns| {
            process.maintain(at, now_ns);
            let (session, mut call) = process.lend(self.0, at);
            Some(act(session.as_mut()?, &mut call))
        })?
    }

    /// First puts in the files all that is on its way there.
    pub(crate) fn add_stats(&self, stats: &mut Stats) {
        let added = with_process_now(Duration::MAX, |process, at| {
            for log in &mut process.shared.logs {
                log.flush(at);
                log.empty_ring();
            }
            process.maintain(at, at.time_ns);
            process.shared.logs.iter_mut().for_each(|log| log.empty_ring());
            process.hand_out_stats();
            process.sessions[self.0].iter().for_each(|session| stats.add(&session.stats));
        });
        added.unwrap_or_else(|| stats.note(0, unreachable_state()));
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        with_process_now(Duration::MAX, |process, at| {
            // It is too late for a new file, such as in a child that has only been exiting.
            process.maintain_logs(at, at.time_ns, Log::is_behind);
            let (session, mut call) = process.lend(self.0, at);
            session.take().into_iter().for_each(|session| session.close(&mut call));
        });
    }
}
