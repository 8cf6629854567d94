//! Mistakes that can be planted between the VM and the agent.

use std::fmt;
use std::str::FromStr;

use crate::error::{UnknownName, choose};

/// A deliberate mistake in what the agent is told. The ledger stays true, so a judge must notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// Moves are not announced.
    DropMove,
    /// Frees are not announced.
    DropFree,
    /// Each load is announced only when the code cache next changes.
    LateLoad,
    /// Only the first quarter of each range is announced.
    ShortSize,
}

impl Fault {
    /// Every fault.
    pub const ALL: &[Self] = &[Self::DropMove, Self::DropFree, Self::LateLoad, Self::ShortSize];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::DropMove => "drop-move",
            Self::DropFree => "drop-free",
            Self::LateLoad => "late-load",
            Self::ShortSize => "short-size",
        }
    }

    /// What the fault does, as one clause.
    pub fn description(self) -> &'static str {
        match self {
            Self::DropMove => "moves are not announced",
            Self::DropFree => "frees are not announced",
            Self::LateLoad => "each load is announced only when the code cache next changes",
            Self::ShortSize => "only the first quarter of each range is announced",
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Fault {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        choose("fault", name, Self::ALL, Self::name)
    }
}
