//! Gives a forked child a free lock and files of its own.
//!
//! The child announces its code at once, not on its next call: it may run inherited code for the
//! rest of its life and never call the agent.

use std::cell::Cell;
use std::io;
use std::mem::{self, ManuallyDrop};
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Process, THREAD_ID, lock};
use crate::output::OwnFiles;
use crate::sys;

type Guard = MutexGuard<'static, Process>;

thread_local! {
    /// The lock, while this thread forks. With no destructor to run, the variable can be used even
    /// while the thread is exiting.
    static HELD: Cell<Option<ManuallyDrop<Guard>>> = const { Cell::new(None) };
}

/// Installs the handlers. The caller must not hold the lock, since `fork` takes libc's first.
pub(super) fn watch() -> io::Result<()> {
    // Not a `Once`, which a fork could leave running for ever in the child. Racing threads may each
    // install the handlers instead, and a second set finds nothing to do.
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if !INSTALLED.load(Ordering::Acquire) {
        sys::on_fork(before, in_parent, in_child)?;
        INSTALLED.store(true, Ordering::Release);
    }
    Ok(())
}

fn take_held() -> Option<Guard> {
    HELD.take().map(ManuallyDrop::into_inner)
}

extern "C" fn before() {
    HELD.set(Some(ManuallyDrop::new(take_held().unwrap_or_else(lock))));
}

extern "C" fn in_parent() {
    drop(take_held());
}

extern "C" fn in_child() {
    let Some(mut guard) = take_held() else { return };
    let process = &mut *guard;
    THREAD_ID.set(0);
    let parent_pid = mem::replace(&mut process.pid, std::process::id());
    process.files = OwnFiles::new();
    let at = process.stamp();
    for session in process.sessions.values_mut() {
        session.restart_in_child(at, parent_pid, &mut process.files);
    }
}
