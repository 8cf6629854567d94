//! Mistakes that can be planted between the VM and the agent.

use crate::choice::named_choice;

/// A deliberate mistake in what the agent is told. The ledger stays true, so a judge must notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// Moves are not announced.
    DropMove,
    /// Frees are not announced.
    DropFree,
    /// Trampolines, wrappers and inline caches are not announced.
    DropStubs,
    /// Each load is announced only when the code cache next changes.
    LateLoad,
    /// Only the first quarter of each range is announced.
    ShortSize,
    /// Every line number is one too high.
    ShiftLines,
    /// Inlined calls are not announced.
    DropInlines,
    /// Inlined code is given to the call that was inlined before its own.
    WrongInline,
    /// The unwind rules ignore all that a function pushes.
    BadUnwind,
}

impl Fault {
    /// Every fault.
    pub const ALL: &[Self] = &[
        Self::DropMove,
        Self::DropFree,
        Self::DropStubs,
        Self::LateLoad,
        Self::ShortSize,
        Self::ShiftLines,
        Self::DropInlines,
        Self::WrongInline,
        Self::BadUnwind,
    ];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::DropMove => "drop-move",
            Self::DropFree => "drop-free",
            Self::LateLoad => "late-load",
            Self::ShortSize => "short-size",
            Self::DropStubs => "drop-stubs",
            Self::ShiftLines => "shift-lines",
            Self::DropInlines => "drop-inlines",
            Self::WrongInline => "wrong-inline",
            Self::BadUnwind => "bad-unwind",
        }
    }

    /// What the fault does, as one clause.
    pub fn description(self) -> &'static str {
        match self {
            Self::DropMove => "moves are not announced",
            Self::DropFree => "frees are not announced",
            Self::LateLoad => "each load is announced only when the code cache next changes",
            Self::ShortSize => "only the first quarter of each range is announced",
            Self::DropStubs => "trampolines, wrappers and inline caches are not announced",
            Self::ShiftLines => "every line number is one too high",
            Self::DropInlines => "inlined calls are not announced",
            Self::WrongInline => "inlined code is given to the wrong inlined function",
            Self::BadUnwind => "the unwind rules ignore all that a function pushes",
        }
    }
}

named_choice!(Fault, "fault");
