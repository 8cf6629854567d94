//! Mistakes that can be planted between the VM and the agent.

use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, mem};

use crate::cache::{Event, EventKind};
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

/// Stands between the code cache and the announcer, and commits the fault if there is one.
pub(crate) struct Saboteur {
    fault: Option<Fault>,
    held_back: Vec<Event>,
}

impl Saboteur {
    pub(crate) fn new(fault: Option<Fault>) -> Self {
        Self { fault, held_back: Vec::new() }
    }

    /// What to announce in place of one change's events.
    pub(crate) fn distort(&mut self, mut events: Vec<Event>) -> Vec<Event> {
        match self.fault {
            None => {}
            // A patch would give the new address away.
            Some(Fault::DropMove) => {
                events.retain(|event| !matches!(event.kind, EventKind::Move | EventKind::Patch));
            }
            Some(Fault::DropFree) => events.retain(|event| event.kind != EventKind::Free),
            Some(Fault::LateLoad) => {
                let loads = events.extract_if(.., |event| event.kind == EventKind::Load).collect();
                events.splice(..0, mem::replace(&mut self.held_back, loads));
            }
            Some(Fault::ShortSize) => events.iter_mut().for_each(shorten),
        }
        events
    }
}

fn shorten(event: &mut Event) {
    for (_, bytes) in &mut event.parts {
        bytes.truncate(bytes.len().div_ceil(4));
    }
    // The agent would refuse tables that reach beyond the code.
    let machine = &mut Arc::make_mut(&mut event.code).machine;
    machine.origins.clear();
    machine.frame_rules.clear();
}
