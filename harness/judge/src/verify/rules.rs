//! The four rules, and each thing that a probe can find under them.

use jitproof_profile::lint::Severity;

/// Fewer probes than this can be a race with a thread that patches the code.
pub(super) const MIN_PROBES_FOR_ERROR: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    Unannounced,
    Late,
    WrongBytes,
    WrongStack,
}

impl Rule {
    pub(super) const ALL: [Self; 4] =
        [Self::Unannounced, Self::Late, Self::WrongBytes, Self::WrongStack];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Unannounced => "unannounced",
            Self::Late => "late",
            Self::WrongBytes => "wrong-bytes",
            Self::WrongStack => "wrong-stack",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Unannounced,
    UnannouncedJump,
    UnannouncedCaller,
    MissingFromOneFile,
    Unflushed,
    Late,
    Blank,
    Replaced,
    Patched,
    WrongUnwindRule,
    WrongUnwindRuleNearReturn,
    WrongUnwindRuleAtEdge,
    NoFrame,
    NoFrameInStub,
    NoFrameAtEdge,
}

impl Kind {
    pub(super) fn rule(self) -> Rule {
        match self {
            Self::Unannounced
            | Self::UnannouncedJump
            | Self::UnannouncedCaller
            | Self::MissingFromOneFile
            | Self::Unflushed => Rule::Unannounced,
            Self::Late => Rule::Late,
            Self::Blank | Self::Replaced | Self::Patched => Rule::WrongBytes,
            _ => Rule::WrongStack,
        }
    }

    /// `count` of the `all` probes in generated code found it.
    pub(super) fn severity(self, count: u64, all: u64) -> Severity {
        let is_error_from = |percent| count >= MIN_PROBES_FOR_ERROR && 100 * count >= percent * all;
        match self {
            Self::Patched | Self::NoFrameAtEdge => Severity::Note,
            // That is no stub or epilogue, but where the program does its work.
            Self::NoFrameInStub | Self::WrongUnwindRuleNearReturn if is_error_from(50) => {
                Severity::Error
            }
            Self::NoFrameInStub => Severity::Note,
            Self::Late if is_error_from(1) => Severity::Error,
            Self::Late => Severity::Note,
            Self::UnannouncedJump if is_error_from(5) => Severity::Error,
            Self::Unannounced
            | Self::Unflushed
            | Self::Blank
            | Self::Replaced
            | Self::WrongUnwindRule
            | Self::NoFrame
                if is_error_from(0) =>
            {
                Severity::Error
            }
            _ => Severity::Warning,
        }
    }

    /// A profiler that follows the announcement cannot be blamed for its name there.
    pub(super) fn refutes_name(self) -> bool {
        matches!(self, Self::Late | Self::Replaced)
    }

    /// What the probes found, after "N probes".
    pub(super) fn summary(self) -> &'static str {
        match self {
            Self::Unannounced => "ran generated code that nothing announced",
            Self::UnannouncedJump => "ran a lone jump that nothing announced",
            Self::UnannouncedCaller => "had a caller in generated code that nothing announced",
            Self::MissingFromOneFile => "ran code that one of the files has and another lacks",
            Self::Unflushed => "ran code whose record was still in a buffer when its process ended",
            Self::Late => "ran code before the time of its announcement",
            Self::Blank => "ran code whose announced bytes are zeros",
            Self::Replaced => "ran other instructions than were announced",
            Self::Patched => "ran code that was patched after its announcement",
            Self::WrongUnwindRule => "met an unwind rule that does not lead to the caller",
            Self::WrongUnwindRuleAtEdge => {
                "met an unwind rule that is wrong in a prologue or an epilogue"
            }
            Self::NoFrame => {
                "met code with no unwind rules, whose frame pointer does not lead to the caller"
            }
            Self::WrongUnwindRuleNearReturn => {
                "met an unwind rule that is wrong in the last instructions before a return"
            }
            Self::NoFrameInStub => {
                "met short code with no frame and no unwind rules, whose caller a frame pointer skips"
            }
            Self::NoFrameAtEdge => {
                "met a prologue or an epilogue, where a frame pointer skips the caller"
            }
        }
    }

    pub(super) fn fix(self) -> &'static str {
        match self {
            Self::Unannounced | Self::UnannouncedJump | Self::UnannouncedCaller => {
                "Announce all generated code, stubs too, at its full size, and again when it moves"
            }
            Self::MissingFromOneFile => {
                "Write each load to every file, and flush each before the exit"
            }
            Self::Unflushed => {
                "Flush the file before the process exits, or write each record at once"
            }
            Self::Late => "Announce code before it can run, and stamp it with CLOCK_MONOTONIC",
            Self::Blank => "Announce code once its bytes are in place",
            Self::Replaced => {
                "Announce code once its bytes are final, and announce each reuse of its address"
            }
            Self::Patched => {
                "None is needed for a patch. If this is another function with the same instructions, announce it"
            }
            Self::WrongUnwindRule
            | Self::WrongUnwindRuleNearReturn
            | Self::WrongUnwindRuleAtEdge => {
                "Give a rule after each instruction that moves the stack pointer or saves the frame pointer"
            }
            Self::NoFrame | Self::NoFrameInStub => {
                "Keep a frame pointer in this code, or announce unwind rules for it"
            }
            Self::NoFrameAtEdge => "None is needed. Unwind rules would make these stacks whole too",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_race_or_a_trampoline_can_cause_is_no_error() {
        for (kind, count, severity) in [
            (Kind::Replaced, 2, Severity::Warning),
            (Kind::Replaced, 3, Severity::Error),
            (Kind::Late, 9, Severity::Note),
            (Kind::Late, 10, Severity::Error),
            (Kind::UnannouncedJump, 49, Severity::Warning),
            (Kind::UnannouncedJump, 50, Severity::Error),
            (Kind::Patched, 1000, Severity::Note),
        ] {
            assert_eq!(kind.severity(count, 1000), severity, "{kind:?} {count}");
        }
    }
}
