//! Tells a stack that reaches the start of its thread from one that was cut.

use crate::formats::file::base_name;
use crate::formats::recording::{Sample, StackEnd};
use crate::resolve::resolver::Site;

/// In these a thread starts, or its chain of frame pointers does.
const FIRST_FUNCTIONS: &[&[u8]] = &[
    b"_start",
    b"_dl_start_user",
    b"__libc_start_main",
    b"__libc_start_call_main",
    b"libc_start_main_stage2",
    b"start_thread",
    b"thread_start",
    b"start",
    b"clone",
    b"clone3",
    b"__clone",
    b"__clone3",
    b"__start_context",
    b"runtime.goexit.abi0",
    b"RtlUserThreadStart",
    b"BaseThreadInitThunk",
];

/// Whether a thread starts at an address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    Yes,
    /// It is in the C library, whose symbols for those functions are usually stripped.
    Perhaps,
    /// It is in `main`, or in native code with no symbol, which may be that.
    InMain,
    No,
}

impl Start {
    pub(super) fn of(site: Site<'_>) -> Self {
        let is_c_library = |path| {
            [&b"libc."[..], b"libc-", b"libpthread", b"ld-"]
                .iter()
                .any(|it| base_name(path).starts_with(it))
        };
        match site {
            Site::Native { symbol: Some(symbol), .. } if FIRST_FUNCTIONS.contains(&symbol.name) => {
                Self::Yes
            }
            Site::Native { module, symbol: None, .. } if is_c_library(&module.location.path) => {
                Self::Perhaps
            }
            Site::Native { symbol, .. } if symbol.is_none_or(|it| it.name == b"main") => {
                Self::InMain
            }
            _ => Self::No,
        }
    }
}

/// What the outermost frame of a stack must be, for the stack to be whole.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Root {
    #[default]
    Anything,
    LikelyStart,
    CertainStart,
}

impl Root {
    /// `knows_starts` is whether the recording's threads start in the functions above.
    pub(super) fn of(sample: &Sample, knows_starts: bool) -> Self {
        match sample.stack_end {
            StackEnd::Root => Self::Anything,
            StackEnd::Cut => Self::CertainStart,
            _ if sample.callers.len() == Sample::MAX_CALLERS => Self::CertainStart,
            StackEnd::Unstated if sample.callers.is_empty() => Self::Anything,
            _ if !knows_starts => Self::Anything,
            // Much runs in the C library that has been called, but little that has called.
            _ if sample.callers.len() == usize::from(sample.is_in_kernel) => Self::CertainStart,
            _ => Self::LikelyStart,
        }
    }

    /// The C library also calls back, as `qsort` does. A process's first thread has `main` next to its start.
    pub(super) fn of_first_thread(second_outermost: Start) -> Self {
        if second_outermost == Start::No { Self::CertainStart } else { Self::LikelyStart }
    }

    pub(super) fn accepts(self, start: Start) -> bool {
        self == Self::Anything
            || start == Start::Yes
            || (self, start) == (Self::LikelyStart, Start::Perhaps)
    }
}
