//! The thread of deferred files, and their rings when writing fails or the process ends.

use std::sync::OnceLock;
use std::{fs, process};

use jitproof_agent::{Agent, Backend};

use crate::deferred::{RING_BYTES, deferred, load_sized};
use crate::support::os::{at_exit, in_fork, with_file_size_limit};
use crate::support::{FILE_BACKENDS, Files, in_own_process, load, wait_until};

/// The text of `status` for each of the agent's threads.
fn writer_threads() -> Vec<String> {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let statuses = threads.filter_map(|it| fs::read_to_string(it.path().join("status")).ok());
    statuses.filter(|status| status.contains("jitproof-writer")).collect()
}

#[test]
fn each_file_has_a_thread_that_takes_no_signal_and_ends_with_its_last_agent() {
    in_own_process(|| {
        let files = Files::new();
        let agents = [(); 2].map(|()| deferred(&files, &[Backend::Journal]));
        let [status] = &writer_threads()[..] else { panic!() };
        let blocked = status.lines().find_map(|line| line.strip_prefix("SigBlk:\t")).unwrap();
        let blocked = u64::from_str_radix(blocked, 16).unwrap();
        for signal in [libc::SIGINT, libc::SIGPROF, libc::SIGUSR1, libc::SIGXFSZ] {
            assert_ne!(blocked & 1 << (signal - 1), 0, "{signal}");
        }
        drop(agents);
        wait_until(|| writer_threads().is_empty());
    });
}

#[test]
fn a_full_ring_drops_and_counts_only_while_writing_fails() {
    in_own_process(|| {
        let files = Files::new();
        let agent = deferred(&files, &[Backend::Journal]);
        with_file_size_limit(0, || {
            (0..5).for_each(|slot| load_sized(&agent, "third", slot, RING_BYTES * 3 / 10));
            assert_eq!(agent.stats().dropped_events, 2);
        });
        load(&agent, "after", 0x100);
        assert_eq!(
            files.journal().events(),
            ["load 1", "load 2", "load 3", "lost 1", "lost 1", "load 4", "load 5", "load 6"]
        );
    });
}

#[test]
fn a_ring_that_fills_up_for_good_ends_with_a_mark() {
    in_own_process(|| {
        let files = Files::new();
        let agent = deferred(&files, &[Backend::Journal]);
        with_file_size_limit(0, || {
            (1..RING_BYTES as u64 / 90).for_each(|slot| _ = load(&agent, "filler", 16 * slot));
            drop(agent);
        });
        jitproof_profile::recover(&files.dir).unwrap().remove(0).added_bytes.unwrap();
        assert!(files.journal().events().last().unwrap().starts_with("lost"));
    });
}

#[test]
fn a_ring_that_cannot_be_emptied_stays_for_recovery() {
    in_own_process(|| {
        let files = Files::new();
        let agent = deferred(&files, &[Backend::Jitdump]);
        let recover = || jitproof_profile::recover(&files.dir).unwrap().remove(0).added_bytes;
        assert!(recover().unwrap_err().to_string().contains("still running"));
        with_file_size_limit(0, || {
            load(&agent, "kept", 0x100);
            drop(agent);
        });
        assert_eq!(recover().unwrap(), 77);
        assert_eq!(files.jitdump().names(), ["kept"]);
    });
}

#[test]
fn a_child_gets_a_ring_and_a_thread_only_with_its_first_event() {
    in_own_process(|| {
        let files = Files::new();
        let agent = deferred(&files, &[Backend::Jitdump]);
        load(&agent, "inherited", 0x100);
        in_fork(|| {
            let own = files.of_child(process::id());
            assert!(fs::read(files.path(Backend::Jitdump)).unwrap().len() > 40, "fork flushes");
            assert!(!own.ring(Backend::Jitdump).exists() && writer_threads().is_empty());
            assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains(".ring"));
            load(&agent, "own", 0x200);
            assert!(own.ring(Backend::Jitdump).exists());
            assert_eq!(own.jitdump().names(), ["inherited", "own"]);
        });
        assert_eq!(files.jitdump().names(), ["inherited"]);
    });
}

#[test]
fn exit_empties_and_removes_the_rings_and_later_events_are_written_at_once() {
    static AGENT: OnceLock<Agent> = OnceLock::new();
    extern "C" fn announce_late() {
        load(AGENT.get().unwrap(), "late", 0x200);
    }
    in_own_process(|| {
        let files = Files::new();
        let child = files.of_child(in_fork(|| {
            at_exit(announce_late);
            load(AGENT.get_or_init(|| deferred(&files, FILE_BACKENDS)), "early", 0x100);
            process::exit(0);
        }));
        assert!(FILE_BACKENDS.iter().all(|&it| !child.ring(it).exists()));
        assert_eq!(child.jitdump().names(), ["early", "late"]);
    });
}

#[test]
fn a_child_whose_first_event_comes_while_it_exits_writes_it_at_once() {
    static AGENT: OnceLock<Agent> = OnceLock::new();
    extern "C" fn announce_late() {
        load(AGENT.get().unwrap(), "late", 0x200);
    }
    in_own_process(|| {
        let files = Files::new();
        in_fork(|| {
            at_exit(announce_late);
            load(AGENT.get_or_init(|| deferred(&files, &[Backend::Jitdump])), "early", 0x100);
            let child = files.of_child(in_fork(|| process::exit(0)));
            assert!(!child.ring(Backend::Jitdump).exists());
            assert_eq!(child.jitdump().names(), ["early", "late"]);
        });
    });
}
