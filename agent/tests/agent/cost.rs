//! What an event costs, in things that can be counted.

use std::collections::VecDeque;
use std::fs;

use jitproof_agent::{Agent, Backend, Cfa, Code, CodeRange, Line, UnwindRule};

use crate::support::allocator::{ALLOCATIONS, HELD_BYTES};
use crate::support::os::with_file_size_limit;
use crate::support::{FILE_BACKENDS, Files, at, in_each_mode, in_own_process, load, split, with_full_code};

fn write_calls(during: impl FnOnce()) -> u64 {
    let so_far = || -> u64 {
        let counters = fs::read_to_string("/proc/thread-self/io").unwrap();
        counters.lines().find_map(|line| line.strip_prefix("syscw: ")).unwrap().parse().unwrap()
    };
    let before = so_far();
    during();
    so_far() - before
}

#[test]
fn a_call_or_a_batch_is_one_write_for_each_file() {
    in_own_process(|| {
        let files = Files::new();
        let agent = files.agent(FILE_BACKENDS);
        let mut id = None;
        let load = || id = with_full_code(0x100, 0x200, |code| agent.load(code)).ok();
        assert_eq!(write_calls(load), 3);
        let (id, ranges) = (id.unwrap(), split(0x300, 0x400, &[0; 20]));
        assert_eq!(write_calls(|| agent.moved(id, &ranges).unwrap()), 3);
        // The perf map has nothing to say about these two.
        assert_eq!(write_calls(|| agent.update(id, &ranges).unwrap()), 2);
        assert_eq!(write_calls(|| agent.free(id).unwrap()), 2);

        let many = |batch: &mut jitproof_agent::Batch<'_>| {
            for _ in 0..100 {
                let id = with_full_code(0x100, 0x200, |code| batch.load(code)).unwrap();
                batch.moved(id, &ranges).and_then(|()| batch.free(id)).unwrap();
            }
        };
        assert_eq!(write_calls(|| agent.batch(many)), 3);
        assert_eq!(write_calls(|| agent.batch(|_| ())), 0);
    });
}

#[test]
fn a_steady_state_of_loads_and_frees_allocates_nothing() {
    in_own_process(|| {
        let files = Files::new();
        let agent = files.agent(FILE_BACKENDS);
        let mut live = VecDeque::new();
        let mut churn = |rounds: std::ops::Range<usize>| {
            for round in rounds {
                let address = 0x1000 * round as u64;
                let ranges = [CodeRange::new(address, &[0; 1024][..1 << (round % 11)])];
                let (lines, rules) = ([Line::new(0, 1)], [UnwindRule::new(0, Cfa::Sp(8))]);
                let code = Code::new(b"odd\n\xff", &ranges).lines(&lines).unwind(&rules);
                live.push_back(agent.load(&code).unwrap());
                if live.len() > 100 {
                    agent.free(live.pop_front().unwrap()).unwrap();
                }
            }
        };
        let at_start = ALLOCATIONS.get();
        churn(0..1000);
        let when_warm = ALLOCATIONS.get();
        churn(1000..4000);
        assert!(when_warm > at_start, "the allocator is not counting");
        assert_eq!(ALLOCATIONS.get(), when_warm);
    });
}

#[test]
fn no_copy_of_the_code_is_kept_and_memory_is_given_back_after_a_peak() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(FILE_BACKENDS);
        let (bytes, lines) = ([0; 400], Vec::from_iter((0..25).map(|it| Line::new(16 * it, it))));
        let (mut ids, before) = (Vec::with_capacity(10_000), HELD_BYTES.get());
        for index in 0..10_000 {
            let ranges = [CodeRange::new(0x1000 * index, &bytes)];
            ids.push(agent.load(&Code::new("f", &ranges).lines(&lines)).unwrap());
        }
        let held_bytes = || HELD_BYTES.get() - before;
        assert!(held_bytes() < 10_000 * 150, "{} bytes", held_bytes());
        ids.iter().for_each(|&id| agent.free(id).unwrap());
        assert!(held_bytes() < 100_000, "{} bytes", held_bytes());
    });
}

#[test]
fn a_disabled_agent_neither_allocates_nor_writes() {
    let writes = write_calls(|| {
        let before = ALLOCATIONS.get();
        let agent = Agent::builder().build().unwrap();
        let id = load(&agent, "unseen", 0x100);
        agent.batch(|batch| batch.moved(id, &at(0x200))).and_then(|()| agent.free(id)).unwrap();
        assert_eq!(ALLOCATIONS.get(), before);
    });
    assert_eq!(writes, 0);
}

#[test]
fn memory_is_flat_over_a_long_run_of_loads_and_frees() {
    in_own_process(|| {
        let files = Files::new();
        let agent = files.agent(FILE_BACKENDS);
        let open = |&backend| fs::File::options().write(true).open(files.path(backend)).unwrap();
        let (opened, mut written_bytes): (Vec<_>, _) =
            (FILE_BACKENDS.iter().map(open).collect(), 0);
        // Every event is written. The files are emptied as they grow, or they would come to 3 GB.
        let pair_count = if jitproof_testkit::is_emulated() { 200_000 } else { 10_000_000 };
        assert_flat(&agent, pair_count, || {
            for file in &opened {
                written_bytes += file.metadata().unwrap().len();
                file.set_len(0).unwrap();
            }
        });
        assert_eq!(agent.stats().dropped_events, 0);
        assert!(written_bytes > 290 * pair_count, "{written_bytes} bytes");
    });
}

#[test]
fn memory_is_flat_while_nothing_can_be_written() {
    in_own_process(|| {
        let files = Files::new();
        let agent = files.agent(FILE_BACKENDS);
        with_file_size_limit(1 << 18, || assert_flat(&agent, 100_000, || ()));
        assert!(agent.stats().dropped_events > 400_000);
    });
}

#[test]
#[cfg_attr(not(all(feature = "gdb", feature = "image")), ignore = "needs `--features gdb,image`")]
fn memory_is_flat_with_the_back_ends_that_track_addresses() {
    in_own_process(|| {
        let files = Files::new();
        assert_flat(&files.agent(&[Backend::Gdb, Backend::Image]), 500_000, || ());
    });
}

/// Churns through a ring of addresses, ten of which are live at any time.
fn assert_flat(agent: &Agent, pair_count: u64, mut after_each_batch: impl FnMut()) {
    const PAIRS_PER_BATCH: u64 = 1000;
    let (mut live, mut held_bytes) = (VecDeque::new(), Vec::with_capacity(10_000));
    for first in (0..pair_count).step_by(PAIRS_PER_BATCH as usize) {
        agent.batch(|batch| {
            for pair in first..first + PAIRS_PER_BATCH {
                live.push_back(batch.load(&Code::new("churn", &at(pair % 9973 * 64))).unwrap());
                if live.len() > 10 {
                    batch.free(live.pop_front().unwrap()).unwrap();
                }
            }
        });
        after_each_batch();
        held_bytes.push(HELD_BYTES.get());
    }
    let (early, late) = held_bytes.split_at(50);
    let growth_bytes = late.iter().max().unwrap() - early.iter().max().unwrap();
    assert!(growth_bytes < 4096, "{growth_bytes} bytes");
}
