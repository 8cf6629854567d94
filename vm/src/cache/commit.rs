//! Makes a [`Change`] real.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::{Change, CodeCache, Event, EventKind, Resident};
use crate::Stats;
use crate::code::{CodeId, Link, Target};
use crate::ledger::Entry;
use crate::threads::Parked;

/// Patching makes profilers copy all of the code again. So a function waits until it has one call
/// to link for this much code, or one that calls thousands of others would be copied as often.
const BYTES_PER_UNLINKED_CALL: usize = 2048;

impl Change<'_, '_, '_> {
    pub(crate) fn commit(mut self, threads: Parked<'_>) -> Vec<Event> {
        let (loaded, moved) = self.sort_placed();
        let patched = self.find_patched(&loaded, &moved);
        let Self { cache, stacks, freed, .. } = self;
        // The walk needs the addresses of before the change.
        let return_slots = if moved.is_empty() { &[] } else { stacks.return_slots(cache) };

        let mut events = Vec::new();
        let mut vacated = Vec::new();
        for id in freed {
            let resident = cache.residents.remove(&id).expect("freed once");
            vacated.extend(resident.footprints());
            if !resident.ranges.is_empty() {
                events.push(Event {
                    kind: EventKind::Free,
                    code: resident.code,
                    parts: Vec::new(),
                });
            }
        }
        for &id in moved.iter().chain(&loaded) {
            vacated.extend(cache.residents[&id].footprints());
            cache.settle(id);
        }
        let kinds =
            [(EventKind::Move, &moved), (EventKind::Load, &loaded), (EventKind::Patch, &patched)];
        let rewritten =
            kinds.into_iter().flat_map(|(kind, ids)| ids.iter().map(move |&id| (kind, id)));
        events.extend(rewritten.map(|(kind, id)| cache.link(kind, id)));
        if events.is_empty() {
            return events;
        }

        cache.publish(threads, &vacated, &events);
        for slot in return_slots.iter().filter(|slot| moved.contains(&slot.code)) {
            slot.word.set(cache.residents[&slot.code].address_of(slot.offset));
        }
        cache.record(&events);
        events
    }

    /// The code that is new, and the code that is no longer where it stands in memory.
    fn sort_placed(&self) -> (BTreeSet<CodeId>, BTreeSet<CodeId>) {
        let residents = &self.cache.residents;
        let placed = self.placed.difference(&self.freed).copied();
        placed
            .filter(|id| self.cache.planned_ranges(&residents[id]) != residents[id].ranges)
            .partition(|id| residents[id].ranges.is_empty())
    }

    /// The code that stays where it is, but has calls to bring up to date or must be announced again.
    fn find_patched(
        &mut self,
        loaded: &BTreeSet<CodeId>,
        moved: &BTreeSet<CodeId>,
    ) -> BTreeSet<CodeId> {
        let link_of = |id: &CodeId| self.cache.residents[id].code.link;
        // A call that is not linked yet still works, through the link's fallback.
        let (optional, required): (Vec<_>, Vec<_>) = loaded.iter().map(link_of).partition(|link| {
            matches!(link, Link::Function(_) | Link::FieldCache { position: 0, .. })
        });
        let required = required.into_iter().chain(moved.iter().map(link_of));
        let required = required.chain(self.broken_links.iter().copied());
        let callers = required.flat_map(|link| self.cache.callers(link));
        let mut patched: BTreeSet<_> =
            callers.filter_map(|(id, linked)| linked.then_some(id)).collect();
        for link in optional {
            let callers: Vec<_> = self.cache.callers(link).collect();
            callers.into_iter().for_each(|(id, _)| self.request_link(id, link));
        }
        patched.extend(self.with_new_requests.difference(&self.freed).filter(|id| {
            let Resident { code, unlinked, .. } = &self.cache.residents[id];
            unlinked.len() > code.machine.bytes.len() / BYTES_PER_UNLINKED_CALL
        }));
        let writes = [loaded, moved, &patched, &self.freed].iter().any(|ids| !ids.is_empty());
        if writes && self.cache.memory.writing_hides_code() {
            patched.extend(self.cache.residents.keys().filter(|id| !self.freed.contains(id)));
        }
        patched.retain(|id| !loaded.contains(id) && !moved.contains(id));
        patched
    }
}

impl CodeCache<'_> {
    /// In a forked child, makes the inherited code the child's own, in memory and in its ledger.
    /// Gives what is to be announced beyond what the agent does by itself at a fork.
    pub(crate) fn adopt_in_child(&mut self, threads: Parked<'_>) -> io::Result<Vec<Event>> {
        let ids: Vec<_> = self.residents.keys().copied().collect();
        let events: Vec<_> = ids.into_iter().map(|id| self.link(EventKind::Load, id)).collect();
        self.record(&events);
        self.stats = Stats::default();
        if !self.memory.unshare()? {
            return Ok(Vec::new());
        }
        self.publish(threads, &[], &events);
        Ok(events.into_iter().map(|event| Event { kind: EventKind::Patch, ..event }).collect())
    }

    fn publish(&mut self, threads: Parked<'_>, vacated: &[Range<u64>], events: &[Event]) {
        let trap_byte = self.architecture.trap_byte();
        let tables = &mut self.function_tables;
        vacated.iter().for_each(|range| tables.remove(range));
        self.memory.write(threads, |editor| {
            for range in vacated {
                editor.bytes(range).fill(trap_byte);
            }
            for Event { kind, code, parts } in events {
                for (part, (address, bytes)) in code.machine.parts().zip(parts) {
                    editor.bytes(&extent(*address, bytes)).copy_from_slice(bytes);
                    let at = |offset: u32| address + u64::from(offset - part.start);
                    for (entry, distance) in code.machine.entries_of(part.clone()) {
                        let info = extent(address + u64::from(distance), &entry.unwind_info);
                        editor.bytes(&info).copy_from_slice(&entry.unwind_info);
                        if *kind != EventKind::Patch {
                            tables
                                .insert(at(entry.offsets.start)..at(entry.offsets.end), info.start);
                        }
                    }
                }
            }
        });
        if let Err(cause) = tables.register_changes() {
            self.table_failure = Some(cause);
        }
    }

    fn planned_ranges(&self, resident: &Resident) -> Vec<Range<u64>> {
        let parts = resident.code.machine.parts().zip(&resident.block_starts);
        let ranges = parts.map(|(part, &block_start)| {
            let start = self.memory.range().start + u64::from(block_start);
            start..start + part.len() as u64
        });
        ranges.collect()
    }

    /// Takes the layout's word for where the code stands.
    fn settle(&mut self, id: CodeId) {
        let ranges = self.planned_ranges(&self.residents[&id]);
        let mut overlapped = ranges.iter().flat_map(|range| self.last_owners.overlapping(range));
        self.stats.reuses += u64::from(overlapped.any(|(_, &owner)| owner != id));
        self.last_owners.extend(ranges.iter().map(|range| (range.clone(), id)));
        self.residents.get_mut(&id).expect("placed code is resident").ranges = ranges;
    }

    /// The code's bytes as they must be, given where everything stands.
    fn link(&mut self, kind: EventKind, id: CodeId) -> Event {
        self.residents.get_mut(&id).expect("linked code is resident").unlinked.clear();
        let resident = &self.residents[&id];
        let machine = &resident.code.machine;
        let mut bytes = machine.bytes.clone();
        for relocation in &machine.relocations {
            let target = match relocation.target {
                Target::Own { offset } => resident.address_of(offset),
                Target::Link(link) => self
                    .address(link, 0)
                    .or_else(|| self.address(Link::Stub(link.fallback()), 0))
                    .expect("stubs are loaded first"),
            };
            let field = &mut bytes[relocation.offset as usize..];
            self.architecture.relocate(field, resident.address_of(relocation.offset), target);
        }
        let parts = machine.parts().zip(&resident.ranges).map(|(part, range)| {
            (range.start, bytes[part.start as usize..part.end as usize].to_vec())
        });
        Event { kind, code: Arc::clone(&resident.code), parts: parts.collect() }
    }

    fn record(&mut self, events: &[Event]) {
        let count = |kind| events.iter().filter(|event| event.kind == kind).count() as u64;
        self.stats.loads += count(EventKind::Load);
        self.stats.moves += count(EventKind::Move);
        self.stats.frees += count(EventKind::Free);
        let optimised = |event: &&Event| event.kind == EventKind::Load && event.code.optimised;
        self.stats.optimisations += events.iter().filter(optimised).count() as u64;
        self.ledger.record(|time_ns| {
            let entries = events.iter().filter_map(|event| {
                let id = event.code.id;
                let ranges = event.parts.iter().map(|(address, bytes)| extent(*address, bytes));
                let ranges = ranges.collect();
                match event.kind {
                    EventKind::Free => Some(Entry::Free { time_ns, id }),
                    EventKind::Move => Some(Entry::Move { time_ns, id, ranges }),
                    EventKind::Load => {
                        Some(Entry::Load { time_ns, code: event.code.for_ledger(), ranges })
                    }
                    EventKind::Patch => None,
                }
            });
            entries.collect()
        });
    }
}

fn extent(address: u64, bytes: &[u8]) -> Range<u64> {
    address..address + bytes.len() as u64
}
