//! Mistakes that can be planted between the VM and the agent.

use std::mem;
use std::sync::Arc;

use crate::cache::{Event, EventKind};
use crate::code::{Code, Link};
use crate::error::named_choice;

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
            Self::BadUnwind => "the unwind rules ignore all that a function pushes",
        }
    }
}

named_choice!(Fault, "fault");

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
            Some(Fault::DropStubs) => events.retain(|event| {
                !matches!(event.code.link, Link::Stub(_) | Link::FieldCache { .. })
            }),
            Some(Fault::ShiftLines) => edit_each(&mut events, |code| {
                code.source.places.iter_mut().for_each(|place| place.position.line += 1);
            }),
            Some(Fault::DropInlines) => edit_each(&mut events, |code| {
                code.source.places.iter_mut().for_each(|place| place.inline = None);
                code.source.inlines.clear();
            }),
            Some(Fault::BadUnwind) => edit_each(&mut events, |code| {
                // The first rule is that of a function which has just been called.
                code.machine.frame_rules.truncate(1);
                code.machine.from_cranelift = None;
            }),
        }
        events
    }
}

fn edit_each(events: &mut [Event], edit: impl Fn(&mut Code)) {
    events.iter_mut().for_each(|event| edit(Arc::make_mut(&mut event.code)));
}

fn shorten(event: &mut Event) {
    for (_, bytes) in &mut event.parts {
        bytes.truncate(bytes.len().div_ceil(4));
    }
    // The agent would refuse tables that reach beyond the code.
    let code = Arc::make_mut(&mut event.code);
    code.source = Default::default();
    code.listings.clear();
    code.machine.frame_rules.clear();
    code.machine.from_cranelift = None;
}
