//! The host runs on, the files stay whole, and what is missing is counted.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::thread;
use std::time::Duration;

use jitproof_agent::{Backend, Code, Error};

use crate::support::os::{drop_capabilities, in_fork, with_file_size_limit};
use crate::support::{FILE_BACKENDS, Files, at, in_each_mode, in_own_process, is_deferred, load, wait_until};

#[test]
fn a_file_size_limit_drops_whole_events_until_it_is_lifted() {
    in_each_mode(|| {
        // Below the file's size, at it, and inside the next record.
        for room_bytes in [-10, 0, 10] {
            let files = Files::new();
            let agent = files.agent(&[Backend::Jitdump]);
            load(&agent, "before", 0x100);
            let before = files.read(Backend::Jitdump);

            let limit_bytes = before.len().strict_add_signed(room_bytes);
            let (id, stats) = with_file_size_limit(limit_bytes, || {
                let outcome = (load(&agent, "during", 0x200), agent.stats());
                assert_eq!(fs::read(files.path(Backend::Jitdump)).unwrap(), before);
                outcome
            });
            // A ring keeps what cannot be written yet.
            assert_eq!(stats.dropped_events, u64::from(!is_deferred()));
            let Some(Error::Io { path, cause, .. }) = stats.last_failure else { panic!() };
            assert_eq!(
                (path, cause.kind()),
                (files.path(Backend::Jitdump), ErrorKind::FileTooLarge)
            );

            agent.moved(id, &at(0x300)).unwrap();
            let mut names = vec!["before", "[lost 1 events]", "during", "[freed]", "during"];
            names.retain(|it| !(is_deferred() && it.starts_with("[lost")));
            assert_eq!(files.jitdump().names(), names);
        }
    });
}

#[test]
fn each_file_says_how_many_events_it_lost() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(FILE_BACKENDS);
        let id = with_file_size_limit(0, || {
            agent.batch(|batch| {
                batch.load(&Code::new("first", &at(0x100))).unwrap();
                batch.load(&Code::new("second", &at(0x200))).unwrap();
            });
            load(&agent, "third", 0x300)
        });
        agent.free(id).unwrap();
        load(&agent, "fourth", 0x400);
        assert_eq!(agent.stats().dropped_events, if is_deferred() { 0 } else { 9 });
        let events = ["lost 3", "load 1", "load 2", "load 3", "free 3", "load 4"];
        assert_eq!(files.journal().events(), events[usize::from(is_deferred())..]);
        let lines = ["0 1 [lost 3 events]", "100 10 first", "200 10 second", "300 10 third", "400 10 fourth"];
        assert_eq!(Vec::from_iter(files.perf_map().lines()), lines[usize::from(is_deferred())..]);
    });
}

#[test]
fn no_room_for_a_header_is_an_error_that_leaves_no_file_or_directory() {
    in_each_mode(|| {
        let mut files = Files::new();
        let existing = files.dir.clone();
        files.dir.push("not/yet");
        let standby = files.builder(&[]).standby(true).build().unwrap();
        with_file_size_limit(39, || standby.enable(Backend::Journal)).unwrap_err();
        let result = with_file_size_limit(39, || files.builder(FILE_BACKENDS).build());
        assert!(matches!(result, Err(Error::Io { .. })));
        assert_eq!(fs::read_dir(existing).unwrap().count(), 0);
        assert!(!files.path(Backend::PerfMap).exists());
    });
}

#[test]
fn a_vanished_directory_drops_events_until_it_is_back_and_then_gets_the_live_code() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(&[Backend::Jitdump, Backend::Journal]);
        let id = load(&agent, "before", 0x100);
        fs::remove_dir_all(&files.dir).unwrap();
        load(&agent, "during", 0x200);
        agent.free(id).unwrap();
        assert_eq!(agent.stats().dropped_events, 6, "three events are missing from two files");
        assert!(!files.dir.exists(), "whoever removed it meant to");

        fs::create_dir(&files.dir).unwrap();
        load(&agent, "after", 0x300);
        assert_eq!(files.jitdump().names(), ["[lost 3 events]", "during", "after"]);
        assert_eq!(files.journal().events(), ["lost 3", "load 2", "load 3"]);
        assert_eq!(agent.stats().dropped_events, 6);
    });
}

#[test]
fn a_deleted_file_is_noticed_unasked_and_created_again() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(&[Backend::Jitdump]);
        load(&agent, "before", 0x100);
        fs::remove_file(files.path(Backend::Jitdump)).unwrap();
        // At least the time between two looks.
        thread::sleep(Duration::from_millis(1));
        load(&agent, "after", 0x200);
        // A deferred file's thread notices, and the next call replaces it.
        wait_until(|| agent.batch(|_| files.path(Backend::Jitdump).exists()));
        let dump = files.jitdump();
        assert!(dump.names()[0].starts_with("[lost") && dump.names()[1..] == ["before", "after"]);
    });
}

#[test]
fn an_unwritable_directory_stops_only_new_files_and_only_while_it_lasts() {
    in_each_mode(|| {
        let files = Files::new();
        drop_capabilities();
        let set_mode =
            |mode| fs::set_permissions(&files.dir, Permissions::from_mode(mode)).unwrap();
        let agent = files.agent(&[Backend::Jitdump]);
        set_mode(0o500);
        let refused = files.builder(&[Backend::Journal]).build();
        assert!(
            matches!(refused, Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::PermissionDenied)
        );
        load(&agent, "inherited", 0x100);
        assert_eq!(files.jitdump().names(), ["inherited"]);

        let child = in_fork(|| {
            load(&agent, "during", 0x200);
            assert_eq!(agent.stats().dropped_events, 2);
            set_mode(0o700);
            load(&agent, "after", 0x300);
        });
        assert_eq!(files.of_child(child).jitdump().names(), ["[lost 2 events]", "inherited", "during", "after"]);
    });
}

#[test]
fn a_first_limit_that_cuts_a_write_short_raises_no_signal() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(&[Backend::PerfMap]);
        (0..200).for_each(|_| _ = load(&agent, "busy", 0x100));
        let line = "100 10 busy\n";
        with_file_size_limit(200 * line.len() + 5, || {
            (0..3).for_each(|_| _ = load(&agent, "busy", 0x100));
            assert!(agent.stats().last_failure.is_some());
        });
        agent.flush();
        assert!(files.perf_map().starts_with(&line.repeat(200)) && files.perf_map().ends_with(line));
    });
}

#[test]
fn a_limit_that_another_thread_sets_during_a_call_raises_no_signal() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(&[Backend::Jitdump]);
        thread::scope(|scope| {
            let loader = scope.spawn(|| (0..20_000).for_each(|it| _ = load(&agent, "f", 16 + 16 * it)));
            while !loader.is_finished() {
                with_file_size_limit(0, thread::yield_now);
            }
        });
        agent.flush();
        assert_eq!(files.jitdump().names().iter().filter(|&&it| it == "f").count(), 20_000);
    });
}

#[test]
fn a_file_that_fills_up_for_good_ends_with_a_mark_that_lint_reports() {
    in_own_process(|| {
        for (&backend, limit_bytes) in FILE_BACKENDS.iter().flat_map(|it| [1000, 1010, 1020].map(|limit| (it, limit))) {
            let files = Files::new();
            with_file_size_limit(limit_bytes, || {
                let agent = files.agent(&[backend]);
                (1..200).for_each(|it| _ = load(&agent, "filler", 16 * it));
            });
            let findings = jitproof_profile::lint::file(&files.path(backend)).unwrap().findings;
            assert!(findings.iter().any(|it| it.rule.name == "lost-events"), "{backend}");
        }
    });
}
