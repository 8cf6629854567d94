//! The host runs on, the files stay whole, and what is missing is counted.

use std::fs;
use std::io::ErrorKind;

use jitproof_agent::{Backend, Code, Error};

use crate::support::os::with_file_size_limit;
use crate::support::{Files, at, in_own_process, load};

#[test]
fn a_file_size_limit_drops_whole_events_until_it_is_lifted() {
    in_own_process(|| {
        // Below the file's size, at it, and inside the next record.
        for room_bytes in [-10, 0, 10] {
            let files = Files::new();
            let agent = files.agent(&[Backend::Jitdump]);
            load(&agent, "before", 0x100);
            let before = files.read(Backend::Jitdump);

            let limit_bytes = before.len().strict_add_signed(room_bytes);
            let id = with_file_size_limit(limit_bytes, || load(&agent, "during", 0x200));
            assert_eq!(files.read(Backend::Jitdump), before);
            let stats = agent.stats();
            assert_eq!(stats.dropped_events, 1);
            let Some(Error::Io { path, cause, .. }) = stats.last_failure else { panic!() };
            assert_eq!(
                (path, cause.kind()),
                (files.path(Backend::Jitdump), ErrorKind::FileTooLarge)
            );

            agent.moved(id, &at(0x300)).unwrap();
            assert_eq!(files.jitdump().names(), ["before", "[freed]", "during"]);
        }
    });
}

#[test]
fn the_journal_says_how_many_events_it_lost() {
    in_own_process(|| {
        let files = Files::new();
        let agent = files.agent(Backend::ALL);
        let id = with_file_size_limit(0, || {
            agent.batch(|batch| {
                batch.load(&Code::new("first", &at(0x100))).unwrap();
                batch.load(&Code::new("second", &at(0x200))).unwrap();
            });
            load(&agent, "third", 0x300)
        });
        agent.free(id).unwrap();
        load(&agent, "fourth", 0x400);
        assert_eq!(agent.stats().dropped_events, 9);
        assert_eq!(files.journal().events(), ["lost 3", "free 3", "load 4"]);
        assert_eq!(files.perf_map(), "400 10 fourth\n");
    });
}

#[test]
fn no_room_for_a_header_is_an_error_that_leaves_no_file() {
    in_own_process(|| {
        let files = Files::new();
        let result = with_file_size_limit(39, || files.builder(Backend::ALL).build());
        assert!(matches!(result, Err(Error::Io { .. })));
        assert_eq!(fs::read_dir(&files.dir).unwrap().count(), 0);
        assert!(!files.path(Backend::PerfMap).exists());
    });
}
