//! What a consumer is asked about each sample: a level, in one of its variants.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// How much of the stack each sample holds for unwinding: 256 bytes for each frame that is judged.
pub(crate) const STACK_COPY_BYTES: u32 = 4096;

/// What a consumer is asked about each sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The name of the code that was running.
    #[default]
    Function,
    /// The file and line that it was running.
    Line,
    /// The inlined calls that led to that line.
    Inline,
    /// The names of the generated frames on the stack.
    Stack,
}

impl Level {
    /// Every level.
    pub const ALL: &[Self] = &[Self::Function, Self::Line, Self::Inline, Self::Stack];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::Line => "line",
            Self::Inline => "inline",
            Self::Stack => "stack",
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Level {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().copied().find(|level| level.name() == name);
        found.ok_or_else(|| Error::unknown("level", name, Self::ALL))
    }
}

/// A level in one of its variants. Scenarios and expectations name these under `levels`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Question {
    /// [`Level::Function`]
    Function,
    /// [`Level::Line`]
    Line,
    /// [`Level::Inline`]
    Inline,
    /// [`Level::Stack`], by frame pointers.
    StackFp,
    /// [`Level::Stack`], by unwind rules.
    StackDwarf,
}

impl Question {
    /// Every question.
    pub const ALL: [Self; 5] =
        [Self::Function, Self::Line, Self::Inline, Self::StackFp, Self::StackDwarf];

    /// The question of a cell.
    pub fn at(level: Level, variant: &str) -> Self {
        match level {
            Level::Function => Self::Function,
            Level::Line => Self::Line,
            Level::Inline => Self::Inline,
            Level::Stack if variant == Self::StackFp.variant() => Self::StackFp,
            Level::Stack => Self::StackDwarf,
        }
    }

    /// The level that it is asked at.
    pub fn level(self) -> Level {
        match self {
            Self::Function => Level::Function,
            Self::Line => Level::Line,
            Self::Inline => Level::Inline,
            Self::StackFp | Self::StackDwarf => Level::Stack,
        }
    }

    /// `fp` or `dwarf` for a stack, and otherwise empty.
    pub fn variant(self) -> &'static str {
        match self {
            Self::StackFp => "fp",
            Self::StackDwarf => "dwarf",
            _ => "",
        }
    }

    /// The number of frames at which a consumer may cut a stack.
    pub fn depth(self) -> usize {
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
