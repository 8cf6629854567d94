//! Several events at once, and several threads at once.

use std::panic::{self, AssertUnwindSafe};
use std::thread;

use jitproof_agent::{Backend, Code, CodeRange, Line};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::{FILE_BACKENDS, Files, at, in_own_process, load};

#[test]
fn any_rearrangement_in_one_batch_leaves_every_range_its_name() {
    in_own_process(|| {
        // Four codes of two ranges each, in twelve slots.
        let slots = || Just((0..12u64).map(|slot| slot * 16).collect::<Vec<_>>()).prop_shuffle();
        let ranges = |slots: &[u64], code: usize| -> Vec<CodeRange<'_>> {
            slots[2 * code..][..2].iter().flat_map(|&address| at(address)).collect()
        };
        let names = ["one", "two", "three", "four"];
        let config = Config {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let property = |(before, after): (Vec<u64>, Vec<u64>)| {
            let files = Files::new();
            let agent = files.agent(&[Backend::Jitdump]);
            let ids = [0, 1, 2, 3]
                .map(|code| agent.load(&Code::new(names[code], &ranges(&before, code))).unwrap());
            agent.batch(|batch| {
                for (code, id) in ids.into_iter().enumerate() {
                    batch.moved(id, &ranges(&after, code)).unwrap();
                }
            });
            let dump = files.jitdump();
            for (index, address) in after.iter().enumerate() {
                let vacated = before[..8].contains(address).then_some("[freed]");
                prop_assert_eq!(dump.name_at(*address), names.get(index / 2).copied().or(vacated));
            }
            Ok(())
        };
        TestRunner::new(config).run(&(slots(), slots()), property).unwrap();
    });
}

#[test]
fn another_event_ends_a_run_of_moves() {
    in_own_process(|| {
        let files = Files::new();
        let agent = files.agent(&[Backend::Jitdump, Backend::Journal]);
        let id = load(&agent, "old", 0x100);
        agent.batch(|batch| {
            batch.moved(id, &at(0x200)).unwrap();
            batch.moved(id, &at(0x300)).unwrap();
            batch.free(id).unwrap();
            batch.load(&Code::new("new", &at(0x300))).unwrap();
        });
        let dump = files.jitdump();
        assert_eq!(dump.names(), ["old", "[freed]", "old", "[freed]", "new"]);
        assert_eq!(dump.name_at(0x200), None);
        assert_eq!(files.journal().events(), ["load 1", "move 1", "move 1", "free 1", "load 2"]);
    });
}

#[test]
fn another_thread_does_not_end_a_run_of_moves() {
    in_own_process(|| {
        let files = Files::new();
        let agent = files.agent(&[Backend::Jitdump]);
        let (first, second) = (load(&agent, "first", 0x100), load(&agent, "second", 0x200));
        agent.batch(|batch| {
            batch.moved(first, &at(0x200)).unwrap();
            thread::scope(|scope| drop(scope.spawn(|| load(&agent, "other", 0x300))));
            batch.moved(second, &at(0x100)).unwrap();
        });
        let dump = files.jitdump();
        let names = [0x100, 0x200, 0x300].map(|address| dump.name_at(address).unwrap());
        assert_eq!(names, ["second", "first", "other"]);
    });
}

#[test]
fn a_batch_can_call_the_agent_and_can_panic() {
    in_own_process(|| {
        let files = Files::new();
        let agent = files.agent(&[Backend::Jitdump]);
        let result = panic::catch_unwind(AssertUnwindSafe(|| {
            agent.batch(|batch| {
                batch.load(&Code::new("outer", &at(0x100))).unwrap();
                agent.batch(|_| load(&agent, "inner", 0x200));
                batch.load(&Code::new("last", &at(0x300))).unwrap();
                panic::resume_unwind(Box::new(()))
            })
        }));
        assert!(result.is_err());
        assert_eq!(files.jitdump().names(), ["outer", "inner", "last"]);
    });
}

#[test]
fn threads_do_not_interleave_their_records() {
    in_own_process(|| {
        let files = Files::new();
        let agent = &files.agent(FILE_BACKENDS);
        thread::scope(|scope| {
            for thread in 1..=8 {
                scope.spawn(move || {
                    let (ranges, lines) = (at(u64::from(thread) << 12), [Line::new(0, thread)]);
                    for _ in 0..200 {
                        let id = agent.load(&Code::new("work", &ranges).lines(&lines)).unwrap();
                        agent.batch(|batch| batch.free(id)).unwrap();
                    }
                });
            }
        });
        let dump = files.jitdump();
        assert_eq!((dump.loads.len(), files.journal().records.len()), (3200, 3200));
        assert_eq!(files.perf_map().lines().count(), 1600);
        for load in dump.loads {
            let expected = (load.name == "work").then_some(load.address >> 12);
            assert_eq!(load.lines.first().map(|entry| entry.1.into()), expected);
        }
    });
}
