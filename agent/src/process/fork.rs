//! Gives a forked child a free lock and files of its own.
//!
//! The child announces its code at once, not on its next call: it may run inherited code for the
//! rest of its life and never call the agent.

use std::cell::Cell;
use std::io;
use std::mem::{self, ManuallyDrop};
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use super::{Process, THREAD_ID, lock};
use crate::{Backend, output, sys};

type Guard = MutexGuard<'static, Process>;

thread_local! {
    /// The lock, while this thread forks. With no destructor to run, the variable can be used even
    /// while the thread is exiting.
    static HELD: Cell<Option<ManuallyDrop<Guard>>> = const { Cell::new(None) };
    /// How many sets of our handlers this thread is inside. Only the outermost acts.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// Installs the handlers. The caller must not hold the lock, since `fork` takes libc's first.
pub(super) fn watch() -> io::Result<()> {
    // Not a `Once`, which a fork could leave running for ever in the child. Racing threads may each
    // install the handlers instead, which does no harm.
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if !INSTALLED.load(Ordering::Acquire) {
        sys::on_fork(before, in_parent, in_child)?;
        INSTALLED.store(true, Ordering::Release);
    }
    Ok(())
}

/// Installs the handlers once more if `backend` has loaded a library, which may have handlers of
/// its own. The latest set runs outermost: we call the library under our lock, so ours must be
/// taken before the library's, and the child must not call it until it has recovered.
pub(super) fn watch_around(backend: Backend) {
    static SURROUNDED: AtomicU32 = AtomicU32::new(0);
    let bit = 1 << backend as u32;
    if backend.loads_a_library() && SURROUNDED.fetch_or(bit, Ordering::Relaxed) & bit == 0 {
        // Out of memory, the first set still serves.
        let _ = sys::on_fork(before, in_parent, in_child);
    }
}

/// The lock, once the outermost handler is reached.
fn take_held() -> Option<Guard> {
    DEPTH.set(DEPTH.get().saturating_sub(1));
    (DEPTH.get() == 0).then(|| HELD.take()).flatten().map(ManuallyDrop::into_inner)
}

extern "C" fn before() {
    if DEPTH.replace(DEPTH.get() + 1) == 0 {
        HELD.set(Some(ManuallyDrop::new(lock())));
    }
}

extern "C" fn in_parent() {
    drop(take_held());
}

extern "C" fn in_child() {
    let Some(mut guard) = take_held() else { return };
    let process = &mut *guard;
    THREAD_ID.set(0);
    let parent_pid = mem::replace(&mut process.pid, std::process::id());
    let at = process.stamp();
    output::restart_in_child(at, parent_pid);
    process.sessions.values_mut().for_each(|session| session.restart_in_child(at));
}
