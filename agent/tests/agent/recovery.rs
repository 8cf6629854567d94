//! After failed writes, the files come to say what is true again.

use std::collections::{BTreeMap, HashMap, HashSet};

use jitproof_agent::{Agent, Backend, CodeId};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::support::os::with_file_size_limit;
use crate::support::{FILE_BACKENDS, Files, at, in_each_mode, is_deferred, load};

#[test]
fn what_was_lost_is_made_up_for_at_the_next_call_of_any_agent() {
    in_each_mode(|| {
        let files = Files::new();
        let (agent, other) = (files.agent(FILE_BACKENDS), files.agent(FILE_BACKENDS));
        let [_, freed, moved] = [("still", 0x100), ("gone", 0x200), ("moved", 0x300)]
            .map(|it| load(&agent, it.0, it.1));
        with_file_size_limit(0, || {
            agent.free(freed).unwrap();
            agent.free(load(&agent, "brief", 0x900)).unwrap();
            agent.moved(moved, &at(0x400)).and_then(|()| agent.moved(moved, &at(0x500))).unwrap();
            load(&agent, "new", 0x300);
        });
        load(&other, "after", 0x600);

        if is_deferred() {
            // The rings had room, so there is nothing to make up for.
            assert_eq!((files.journal().records.len(), agent.stats().dropped_events), (10, 0));
            return;
        }
        let names = ["[lost 6 events]", "[freed]", "[freed]", "moved", "new", "after"];
        assert_eq!(files.jitdump().names()[3..], names);
        assert_eq!(
            files.journal().events()[3..],
            ["lost 6", "free 2", "move 3", "load 5", "load 6"]
        );
        assert!(files.perf_map().ends_with("moved\n0 1 [lost 4 events]\n500 10 moved\n300 10 new\n600 10 after\n"));
        assert_eq!(agent.stats().dropped_events, 6 + 6 + 4);
    });
}

#[test]
fn any_events_between_any_failures_end_in_the_truth() {
    in_each_mode(|| {
        let files = Files::new();
        let agents = [(); 2].map(|()| files.agent(&[Backend::Jitdump, Backend::Journal]));
        let mut random = TestRng::deterministic_rng(RngAlgorithm::default());
        let mut slots = BTreeMap::new();
        for _ in 0..if is_deferred() { 12 } else { 150 } {
            // Room for none, some or all of the events, and of the repairs.
            for _ in 0..3 {
                let backend = FILE_BACKENDS[1 + random.next_u32() as usize % 2];
                let limit_bytes = files.read(backend).len() + random.next_u32() as usize % 400;
                with_file_size_limit(limit_bytes, || {
                    if is_deferred() {
                        nearly_fill_the_rings(&agents[0], random.next_u32() as usize % 600);
                    }
                    (0..4).for_each(|_| change_a_slot(&agents, &mut slots, &mut random));
                });
            }
            agents[0].stats();

            let (dump, journal) = (files.jitdump(), replay_journal(&files));
            for address in (1..=SLOTS).map(|slot| slot * 16) {
                let truth = slots.get(&address).map(|it| it.name.as_str());
                assert_eq!(dump.name_at(address).filter(|&it| it != "[freed]"), truth);
            }
            assert_eq!(journal, slots.iter().map(|(&at, it)| (it.id.to_bits(), at)).collect());
        }
        assert!(agents[0].stats().dropped_events > if is_deferred() { 40 } else { 500 });
    });
}

/// A long name fills both, where a tombstone would take as much room again for long code.
fn nearly_fill_the_rings(agent: &Agent, room_bytes: usize) {
    let name = "x".repeat(crate::deferred::RING_BYTES - 300 - room_bytes);
    agent.free(load(agent, &name, 0x1000)).unwrap();
}

const SLOTS: u64 = 6;

struct Tenant {
    agent: usize,
    id: CodeId,
    name: String,
}

fn change_a_slot(agents: &[Agent; 2], slots: &mut BTreeMap<u64, Tenant>, random: &mut TestRng) {
    let [from, to] = [(); 2].map(|()| (1 + random.next_u64() % SLOTS) * 16);
    let Some(tenant) = slots.remove(&from) else {
        let (agent, name) = (random.next_u32() as usize % 2, format!("f{}", random.next_u32()));
        slots.insert(from, Tenant { agent, id: load(&agents[agent], &name, from), name });
        return;
    };
    let agent = &agents[tenant.agent];
    if slots.contains_key(&to) {
        return agent.free(tenant.id).unwrap();
    }
    let announce = if from == to { Agent::update } else { Agent::moved };
    announce(agent, tenant.id, &at(to)).unwrap();
    slots.insert(to, tenant);
}

/// The address of each live code. No id may be loaded twice, or used while it is not live.
fn replay_journal(files: &Files) -> HashMap<u64, u64> {
    let (mut live, mut ever) = (HashMap::new(), HashSet::new());
    for record in files.journal().records {
        let (event, id) = record.event.split_once(' ').unwrap();
        let id: u64 = id.parse().unwrap();
        let address = || {
            let hex = record.fields.split_once("range 0x").unwrap().1.split(' ').next();
            u64::from_str_radix(hex.unwrap(), 16).unwrap()
        };
        match event {
            "load" => assert!(ever.insert(id) && live.insert(id, address()).is_none()),
            "move" | "update" => assert!(live.insert(id, address()).is_some()),
            "free" => assert!(live.remove(&id).is_some()),
            _ => {}
        }
    }
    live
}
