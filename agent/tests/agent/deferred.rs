//! What only deferred files do. The tests of faults run in both modes.

use std::fs;

use jitproof_agent::{Agent, Backend, Builder, Code, CodeRange, Error};

use crate::support::{FILE_BACKENDS, Files, in_own_process, in_own_process_with, load};

pub(crate) const RING_BYTES: usize = 1 << 20;

pub(crate) fn deferred(files: &Files, backends: &[Backend]) -> Agent {
    files.builder(backends).deferred(true).build().unwrap()
}

pub(crate) fn load_sized(agent: &Agent, name: &str, slot: usize, size_bytes: usize) {
    let bytes: Vec<_> = name.bytes().cycle().take(size_bytes).collect();
    agent.load(&Code::new(name, &[CodeRange::new((1 + slot as u64) << 24, &bytes)])).unwrap();
}

#[test]
fn events_reach_the_files_with_no_further_call_and_the_rings_go_with_the_agent() {
    in_own_process(|| {
        let files = Files::new();
        let agent = deferred(&files, FILE_BACKENDS);
        FILE_BACKENDS.iter().for_each(|&it| crate::support::assert_private(&files.ring(it)));
        for count in 1..=3 {
            load(&agent, "alone", 0x1000 * count as u64);
            assert_eq!(files.perf_map().lines().count(), count);
            assert_eq!([files.jitdump().loads.len(), files.journal().records.len()], [count; 2]);
            // The thread falls asleep meanwhile.
            std::thread::sleep(std::time::Duration::from_millis(30));
        }
        load(&agent, "last", 0x200);
        drop(agent);
        assert!(FILE_BACKENDS.iter().all(|&it| !files.ring(it).exists()));
        assert!(files.perf_map().ends_with("200 10 last\n"));
    });
}

#[test]
fn a_full_ring_and_an_event_larger_than_it_lose_nothing_and_keep_the_order() {
    in_own_process(|| {
        let files = Files::new();
        let agent = deferred(&files, &[Backend::Jitdump]);
        let sizes = (0..100).map(|it| if it % 40 == 30 { RING_BYTES + it } else { 1 + it * 997 });
        sizes
            .clone()
            .enumerate()
            .for_each(|(slot, size)| load_sized(&agent, &format!("f{size}"), slot, size));
        agent.flush();
        let dump = crate::support::jitdump::parse(&fs::read(files.path(Backend::Jitdump)).unwrap());
        assert!(dump.loads.iter().map(|it| it.bytes.len()).eq(sizes));
        for load in dump.loads {
            assert!(load.name.bytes().cycle().zip(load.bytes).all(|(a, b)| a == b));
        }
        assert!(agent.stats().last_failure.is_none());
    });
}

#[test]
fn an_agent_that_does_not_defer_makes_a_shared_file_direct() {
    in_own_process(|| {
        let files = Files::new();
        let first = deferred(&files, &[Backend::Journal]);
        load(&first, "deferred", 0x100);
        let second = files.agent(&[Backend::Journal]);
        let third = deferred(&files, &[Backend::Journal]);
        assert!(!files.ring(Backend::Journal).exists());
        load(&second, "direct", 0x200);
        load(&third, "direct too", 0x300);
        assert_eq!(files.journal().events(), ["load 1", "load 2", "load 3"]);
    });
}

#[test]
fn a_file_that_can_have_no_ring_is_written_at_once_and_a_stale_ring_is_removed() {
    in_own_process(|| {
        let files = Files::new();
        fs::create_dir(files.ring(Backend::Jitdump)).unwrap();
        let agent = deferred(&files, &[Backend::Jitdump]);
        load(&agent, "direct", 0x100);
        assert!(fs::metadata(files.path(Backend::Jitdump)).unwrap().len() > 40);
        let stats = agent.stats();
        let Some(Error::Io { path, .. }) = stats.last_failure else { panic!() };
        assert_eq!((path.extension().unwrap(), stats.dropped_events), ("ring".as_ref(), 0));

        fs::write(files.ring(Backend::Journal), "of an earlier process with this pid").unwrap();
        let _direct = files.agent(&[Backend::Journal]);
        assert!(!files.ring(Backend::Journal).exists());
    });
}

#[test]
fn the_environment_can_defer() {
    in_own_process_with(&[("JITPROOF_DEFERRED", "1"), ("JITPROOF_EMIT", "journal")], || {
        let files = Files::new();
        let _agent = Builder::from_env().unwrap().dir(&files.dir).build().unwrap();
        assert!(files.ring(Backend::Journal).exists());
    });
}

#[test]
fn a_switch_that_is_neither_on_nor_off_is_reported() {
    in_own_process_with(&[("JITPROOF_DEFERRED", "yes")], || {
        let message = Agent::from_env().unwrap().stats().last_failure.unwrap().to_string();
        assert_eq!(message, "JITPROOF_DEFERRED is \"yes\"; set it to 1 or 0");
    });
}
