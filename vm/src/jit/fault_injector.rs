//! Commits a planted fault.

use std::mem;
use std::sync::Arc;

use crate::Fault;
use crate::cache::{Event, EventKind};
use crate::code::{Code, Link};

/// Stands between the code cache and the announcer, and commits the fault if there is one.
pub(super) struct FaultInjector {
    fault: Option<Fault>,
    held_back: Vec<Event>,
}

impl FaultInjector {
    pub(super) fn new(fault: Option<Fault>) -> Self {
        Self { fault, held_back: Vec::new() }
    }

    /// What to announce in place of one change's events.
    pub(super) fn distort(&mut self, mut events: Vec<Event>) -> Vec<Event> {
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
            Some(Fault::WrongInline) => edit_each(&mut events, |code| {
                let count = code.source.inlines.len() as u32;
                let calls = code.source.places.iter_mut().filter_map(|place| place.inline.as_mut());
                calls.for_each(|call| *call = (*call + count - 1) % count);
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
