//! The code cache against a naive model: one array with the owner of every byte.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::layout::{End, Layout};
use super::{ALIGNMENT_BYTES, Change, CodeCache, EventKind, Memory};
use crate::arch;
use crate::bytecode::FunctionId;
use crate::code::{Code, CodeId, Link, MachineCode};
use crate::ledger::Ledger;
use crate::threads::Parked;

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

#[derive(Clone, Debug)]
enum Step {
    Load { slot: u32, hot_bytes: u32, cold_bytes: u32 },
    Free(u32),
    Move(u32),
    Compact,
}

fn steps(most: usize) -> impl Strategy<Value = Vec<Step>> {
    let load = (0..8_u32, 1..200_u32, 0..60_u32);
    let step = prop_oneof![
        4 => load.prop_map(|(slot, hot_bytes, cold_bytes)| Step::Load { slot, hot_bytes, cold_bytes }),
        2 => (0..8_u32).prop_map(Step::Free),
        2 => (0..8_u32).prop_map(Step::Move),
        1 => Just(Step::Compact),
    ];
    prop::collection::vec(step, 1..most)
}

/// Its bytes tell whose they are.
fn code(id: CodeId, link: Link, hot_bytes: u32, cold_bytes: u32) -> Code {
    let bytes = vec![id as u8; (hot_bytes + cold_bytes) as usize];
    let machine = MachineCode { bytes, cold_bytes, ..MachineCode::default() };
    Code {
        id,
        name: id.to_string(),
        link,
        announced: true,
        optimised: false,
        machine,
        source: Default::default(),
        listings: Vec::new(),
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_layout_is_first_fit_from_each_end(steps in steps(60)) {
        const CAPACITY: usize = 600;
        let (mut layout, mut model) = (Layout::new(CAPACITY as u32), vec![None; CAPACITY]);
        let end_of = |slot: u32| if slot < 5 { End::Low } else { End::High };
        let start_of = |model: &[_], slot| model.iter().position(|&owner| owner == Some(slot));
        for step in steps {
            match step {
                Step::Load { slot, hot_bytes, .. } if start_of(&model, slot).is_none() => {
                    let mut places = model.windows(hot_bytes as usize);
                    let vacant = |place: &[Option<u32>]| place.iter().all(Option::is_none);
                    let start = match end_of(slot) {
                        End::Low => places.position(vacant),
                        End::High => places.rposition(vacant),
                    };
                    let allocated = layout.allocate(slot, hot_bytes, end_of(slot));
                    prop_assert_eq!(allocated, start.map(|start| start as u32));
                    if let Some(start) = start {
                        model[start..][..hot_bytes as usize].fill(Some(slot));
                    }
                }
                Step::Free(slot) if let Some(start) = start_of(&model, slot) => {
                    layout.release(start as u32);
                    model.iter_mut().for_each(|owner| _ = owner.take_if(|owner| *owner == slot));
                }
                Step::Compact => {
                    let before = model.clone();
                    model.sort_by_key(|owner| owner.map_or(1, |slot| 2 * end_of(slot) as u8));
                    let slid = (0..8).filter(|&slot| start_of(&model, slot) != start_of(&before, slot));
                    let slid = slid.map(|slot| (slot, start_of(&model, slot).unwrap() as u32));
                    prop_assert_eq!(BTreeMap::from_iter(layout.compact()), slid.collect());
                }
                _ => {}
            }
            let vacant = model.iter().filter(|owner| owner.is_none()).count();
            prop_assert_eq!(layout.free_bytes() as usize, vacant);
        }
    }

    /// Whoever believes the events knows every byte of the cache.
    #[test]
    fn the_events_account_for_every_byte(changes in prop::collection::vec(steps(5), 1..30)) {
        const CAPACITY: u32 = 640;
        let (architecture, ledger) = (arch::host().unwrap(), Ledger::default());
        let memory = Memory::reserve(CAPACITY, Default::default(), None).unwrap();
        let base = memory.range().start;
        let mut cache = CodeCache::new(architecture, &ledger, memory, CAPACITY);
        let (mut model, mut last_id) = (vec![None; CAPACITY as usize], 0);
        for steps in changes {
            let no_frames = |_: &CodeCache<'_>| Vec::new();
            let mut change = Change::begin(&mut cache, &no_frames);
            let link = |slot| Link::Function(FunctionId(slot));
            for step in steps {
                match step {
                    Step::Load { slot, hot_bytes, cold_bytes } => {
                        last_id += 1;
                        change.retire(link(slot));
                        // Nothing is running, so anything can be evicted.
                        prop_assert!(change.load(&code(last_id, link(slot), hot_bytes, cold_bytes).into(), 0));
                    }
                    Step::Free(slot) => change.retire(link(slot)),
                    Step::Move(slot) => change.relocate(link(slot)),
                    Step::Compact => change.compact(),
                }
            }
            let events = change.commit(Parked::NONE);
            for event in &events {
                prop_assert_eq!(model.contains(&Some(event.code.id)), event.kind != EventKind::Load);
                model.iter_mut().for_each(|owner| _ = owner.take_if(|id| *id == event.code.id));
            }
            for event in &events {
                for (address, bytes) in &event.parts {
                    prop_assert_eq!(address % u64::from(ALIGNMENT_BYTES), 0);
                    for owner in &mut model[(address - base) as usize..][..bytes.len()] {
                        prop_assert_eq!(owner.replace(event.code.id), None);
                    }
                }
            }
            for (&byte, owner) in cache.memory.read(&(base..base + u64::from(CAPACITY))).iter().zip(&model) {
                match owner {
                    Some(id) => prop_assert_eq!(byte, *id as u8),
                    None => prop_assert!(byte == 0 || byte == architecture.trap_byte()),
                }
            }
        }
    }
}
