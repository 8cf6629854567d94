//! What a consumer is asked about each sample: a level, in one of its variants.

use std::fmt;

use serde::Deserialize;

use crate::Level;

/// How much of the stack each sample holds for unwinding: 256 bytes for each frame that is judged.
pub(crate) const STACK_COPY_BYTES: u32 = 4096;

/// Scenarios and expectations name these under `levels`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Question {
    Function,
    Line,
    Inline,
    StackFp,
    StackDwarf,
}

impl Question {
    pub(crate) const ALL: [Self; 5] =
        [Self::Function, Self::Line, Self::Inline, Self::StackFp, Self::StackDwarf];

    /// The question of a cell.
    pub(crate) fn at(level: Level, variant: &str) -> Self {
        match level {
            Level::Function => Self::Function,
            Level::Line => Self::Line,
            Level::Inline => Self::Inline,
            Level::Stack if variant == Self::StackFp.variant() => Self::StackFp,
            Level::Stack => Self::StackDwarf,
        }
    }

    pub(crate) fn level(self) -> Level {
        match self {
            Self::Function => Level::Function,
            Self::Line => Level::Line,
            Self::Inline => Level::Inline,
            Self::StackFp | Self::StackDwarf => Level::Stack,
        }
    }

    pub(crate) fn variant(self) -> &'static str {
        match self {
            Self::StackFp => "fp",
            Self::StackDwarf => "dwarf",
            _ => "",
        }
    }

    /// The number of frames at which a consumer may cut a stack.
    pub(crate) fn depth(self) -> usize {
        match self {
            // The kernel's default limit.
            Self::StackFp => 127,
            Self::StackDwarf => 16,
            _ => 1,
        }
    }
}

/// As scenarios and expectations write it.
impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dash = if self.variant().is_empty() { "" } else { "-" };
        write!(f, "{}{dash}{}", self.level(), self.variant())
    }
}
