//! A trace's requests for a rundown. They come on any thread, even one that is inside the agent, so
//! they are noted without a lock, and served by whoever holds it next.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::events::{DC_END, DC_START, END_RUNDOWN, Family, LOAD, RUNTIME, START_RUNDOWN};

const ENABLE: u32 = 1;
const CAPTURE_STATE: u32 = 2;

/// The keywords of the rundowns that have been asked for.
static WAITING: AtomicU64 = AtomicU64::new(0);

/// Takes the process's lock, and so has them served.
static SERVE: OnceLock<fn()> = OnceLock::new();

pub(super) fn send_to(serve: fn()) {
    SERVE.get_or_init(|| serve);
}

/// The provider's enable callback. A controller may stop its trace as soon as this returns, so it
/// waits for the rundown, though not for ever.
pub(super) fn on_control(control_code: u32, any_keywords: u64) {
    if !matches!(control_code, ENABLE | CAPTURE_STATE) {
        return;
    }
    let wanted = if any_keywords == 0 { u64::MAX } else { any_keywords };
    // A trace that would filter a start rundown out gets plain loads in its place.
    let start = if wanted & START_RUNDOWN != 0 { START_RUNDOWN } else { wanted & RUNTIME };
    WAITING.fetch_or(start | (wanted & END_RUNDOWN), Ordering::SeqCst);
    SERVE.get().inspect(|serve| serve());
}

#[derive(Clone, Copy)]
pub(crate) struct Rundowns(u64);

#[inline]
pub(crate) fn are_waiting() -> bool {
    (cfg!(windows) || cfg!(test)) && WAITING.load(Ordering::SeqCst) != 0
}

/// Those that have been asked for since the last call, if any.
pub(crate) fn take() -> Option<Rundowns> {
    are_waiting().then(|| Rundowns(WAITING.swap(0, Ordering::SeqCst)))
}

impl Rundowns {
    pub(super) fn families(self) -> impl Iterator<Item = &'static Family> {
        [&LOAD, &DC_START, &DC_END].into_iter().filter(move |it| it.method.keyword & self.0 != 0)
    }
}
