//! A host that closes descriptors which it did not open, as a daemon does.

use std::fs::{self, File};
use std::io::Write;

use jitproof_agent::{Backend, Code};

use crate::support::os::{close, in_fork, renumber};
use crate::support::{FILE_BACKENDS, Files, at, in_each_mode, load};

/// The numbers under which the files of `backends` are open.
fn numbers(files: &Files, backends: &[Backend]) -> Vec<i32> {
    let number = |&backend: &Backend| {
        let mut open = fs::read_dir("/proc/self/fd").unwrap().flatten();
        let found =
            open.find(|it| fs::read_link(it.path()).is_ok_and(|it| it == files.path(backend)));
        found.unwrap().file_name().to_str().unwrap().parse().unwrap()
    };
    backends.iter().map(number).collect()
}

/// Puts a file of the host's under each of the agent's numbers, and checks it after `act`.
fn with_numbers_taken(files: &Files, act: impl FnOnce()) {
    let path = files.dir.join("the host's");
    let file = File::create(&path).unwrap();
    let taken: Vec<_> =
        numbers(files, FILE_BACKENDS).into_iter().map(|it| renumber(&file, it)).collect();
    act();
    taken.into_iter().for_each(|mut file| file.write_all(b"mine ").unwrap());
    assert_eq!(fs::read_to_string(path).unwrap(), "mine mine mine ");
}

fn assert_all_have(files: &Files, names: &[&str]) {
    assert_eq!(files.jitdump().names(), names);
    assert_eq!(files.journal().records.len(), names.len());
    assert!(files.perf_map().lines().map(|it| it.rsplit(' ').next().unwrap()).eq(names.to_vec()));
}

#[test]
fn closed_descriptors_are_opened_again_and_nothing_is_lost() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(FILE_BACKENDS);
        load(&agent, "before", 0x100);
        let numbers = numbers(&files, FILE_BACKENDS);
        assert!(numbers.iter().all(|&number| number >= 32), "{numbers:?}");
        numbers.into_iter().for_each(close);
        let _host = [(); 8].map(|()| File::create(files.dir.join("the host's")).unwrap());

        load(&agent, "after", 0x200);
        assert_all_have(&files, &["before", "after"]);
        assert_eq!(fs::read(files.dir.join("the host's")).unwrap(), b"");
        assert!(agent.stats().last_failure.is_none());
    });
}

#[test]
fn one_of_our_files_can_take_the_number_of_another() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(FILE_BACKENDS);
        for _ in 0..20 {
            let id = load(&agent, "churn", 0x100);
            // A deferred agent opens its files again only when it needs them itself.
            agent.flush();
            numbers(&files, FILE_BACKENDS).into_iter().for_each(close);
            // The map has nothing to write, so the other two choose their numbers first.
            agent.free(id).unwrap();
        }
        assert_eq!(files.perf_map(), "100 10 churn\n".repeat(20));
        assert_eq!((files.jitdump().loads.len(), files.journal().records.len()), (40, 40));
    });
}

#[test]
fn a_file_of_the_hosts_under_our_number_is_neither_written_nor_closed() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(FILE_BACKENDS);
        with_numbers_taken(&files, || {
            load(&agent, "call", 0x100);
            agent.flush();
        });
        agent.batch(|batch| {
            batch.load(&Code::new("batch", &at(0x200))).unwrap();
            with_numbers_taken(&files, || {
                agent.flush();
            });
        });
        let hosts = File::create(files.dir.join("inherited")).unwrap();
        let taken = numbers(&files, FILE_BACKENDS).into_iter().map(|it| renumber(&hosts, it));
        let taken: Vec<_> = taken.collect();
        let write = || taken.iter().for_each(|mut file| file.write_all(b"x").unwrap());
        drop(files.of_child(in_fork(write)));
        drop(agent);
        write();
        assert_eq!(fs::read(files.dir.join("inherited")).unwrap(), b"xxxxxx");
        assert_all_have(&files, &["call", "batch"]);
    });
}

#[test]
fn nothing_lands_in_a_file_that_takes_our_number_between_any_two_calls() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(&[Backend::PerfMap]);
        let path = files.dir.join("the host's");
        let hosts = File::options().create(true).append(true).open(&path).unwrap();
        for round in 0..200 {
            agent.flush();
            let number = numbers(&files, &[Backend::PerfMap])[0];
            (0..20).for_each(|index| _ = load(&agent, "before", 0x1000 * round + 16 * index));
            // At once, while a deferred file's thread may be about to write.
            let taken = renumber(&hosts, number);
            load(&agent, "after", 0x1000 * round + 0x800);
            drop(taken);
        }
        assert_eq!((files.perf_map().lines().count(), fs::read(path).unwrap().len()), (4200, 0));
    });
}

#[test]
fn a_file_stays_open_after_its_last_agent_only_while_it_exists() {
    in_each_mode(|| {
        let open_count = || fs::read_dir("/proc/self/fd").unwrap().count();
        let before = open_count();
        for _ in 0..10 {
            let files = Files::new();
            (0..10).for_each(|_| drop(files.agent(&[Backend::Journal])));
            assert_eq!(open_count(), before + 1);
        }
    });
}
