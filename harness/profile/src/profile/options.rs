//! How to open a profile.

use std::path::PathBuf;
use std::time::Duration;

/// How to open a [`Profile`](super::Profile).
#[derive(Clone, Debug, Default)]
pub struct ProfileOptions {
    /// Jitdumps, perf maps and journals, or folders to search for them. They go before any others.
    pub jit: Vec<PathBuf>,
    /// Leaves out the samples before this time, counted from the first sample.
    pub from: Duration,
    /// Leaves out the samples from this time on.
    pub until: Option<Duration>,
    /// The event for views that show only one. By default it is the first that has samples.
    pub event: Option<String>,
    /// What a frame has besides its function.
    pub detail: Detail,
    /// Which inlined functions are frames of their own.
    pub inlined: Inlined,
    /// Whether all the code of one source function is one function.
    pub is_by_source: bool,
    /// Takes the callers that frame pointers gave, though a sample has a copy of its stack too.
    pub ignores_stack_copies: bool,
    /// Reads no JIT file but those of `jit`.
    pub is_isolated: bool,
    /// Reads no program or library, so native code has no names and is not unwound.
    pub skips_native_files: bool,
}

/// Which inlined functions are frames of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inlined {
    /// Their time is their callers'.
    #[default]
    None,
    /// Those of a runtime whose users expect it, as Java's do.
    Usual,
    /// Every one that is known.
    All,
}

/// What a frame has besides its function. Less is faster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// Nothing.
    #[default]
    Functions,
    /// Its line.
    Lines,
    /// Its address.
    Addresses,
    /// Both of those.
    LinesAndAddresses,
    /// Its address and its code's bytes, which an [`Annotation`](super::view::Annotation) needs.
    Code,
}

impl Detail {
    pub(super) fn has_lines(self) -> bool {
        matches!(self, Self::Lines | Self::LinesAndAddresses)
    }

    pub(super) fn has_addresses(self) -> bool {
        matches!(self, Self::Addresses | Self::LinesAndAddresses | Self::Code)
    }
}
