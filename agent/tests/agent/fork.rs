//! A child that calls the agent gets files of its own, and the parent's are left alone.

use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};
use std::{env, fs, process, thread};

use jitproof_agent::{Backend, Code};

use crate::support::allocator::BEFORE_NEXT_ALLOCATION;
use crate::support::os::{close_if_open, die_if_deadlocked, finish_fork, fork, in_fork, run_as_signal_handler};
use crate::support::{FILE_BACKENDS, Files, at, in_each_mode, load, split, with_full_code};

#[test]
fn a_child_that_never_calls_the_agent_writes_nothing_and_holds_no_lock() {
    in_each_mode(|| {
        let files = Files::new();
        let mut agent = Some(files.agent(FILE_BACKENDS));
        load(agent.as_ref().unwrap(), "inherited", 0x100);
        let child = files.of_child(in_fork(|| {
            let details = fs::read_dir("/proc/self/fdinfo").unwrap().flatten();
            assert!(details.filter_map(|it| fs::read_to_string(it.path()).ok()).all(|it| !it.contains("lock:")));
            agent = None;
            process::exit(0);
        }));
        assert!(FILE_BACKENDS.iter().all(|&it| !child.path(it).exists()));
    });
}

#[test]
fn a_childs_first_call_announces_the_live_code_as_it_was_at_the_fork() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(FILE_BACKENDS);
        let id = with_full_code(0x100, 0x200, |code| agent.load(code)).unwrap();
        agent.free(load(&agent, "gone", 0x900)).unwrap();
        load(&agent, "still", 0x500);
        agent.moved(id, &split(0x300, 0x400, &[0xb2; 20])).unwrap();
        let all_files = || FILE_BACKENDS.iter().map(|&it| files.read(it)).collect::<Vec<_>>();
        let before = all_files();

        let pid = in_fork(|| {
            // As a daemon does.
            (3..100).for_each(close_if_open);
            agent.flush();
            let maps = fs::read_to_string("/proc/self/maps").unwrap();
            let dumps: Vec<_> = maps.lines().filter(|line| line.ends_with(".dump")).collect();
            assert!(matches!(dumps[..], [it] if it.ends_with(&format!("-{}.dump", process::id()))));
        });

        let child = files.of_child(pid);
        assert_eq!(all_files(), before);
        assert_eq!(child.perf_map(), "300 c norm\n400 8 norm\n500 10 still\n");
        let (dump, journal) = (child.jitdump(), child.journal());
        assert_eq!((dump.header.pid, dump.loads[0].tid), (pid, pid));
        assert_eq!(dump.names(), ["norm", "norm", "still"]);
        assert_eq!(dump.loads[1].lines, files.jitdump().loads.last().unwrap().lines);
        assert_eq!((journal.pid, journal.parent_pid), (pid, process::id()));
        assert_eq!(journal.events(), ["load 1", "load 3"]);
        let as_loaded = &files.journal().records[0].fields;
        let as_moved = as_loaded.replace("0x100", "0x300").replace("0x200", "0x400");
        assert_eq!(journal.records[0].fields, as_moved.replace("a1", "b2"));
    });
}

#[test]
fn parent_and_child_go_separate_ways_even_from_inside_a_batch() {
    in_each_mode(|| {
        let files = Files::new();
        env::set_current_dir(&files.dir).unwrap();
        let agent = files.builder(&[Backend::Journal]).dir(".").build().unwrap();
        env::set_current_dir("/").unwrap();
        let pid = agent.batch(|batch| {
            let id = batch.load(&Code::new("shared", &at(0x100))).unwrap();
            let pid = in_fork(|| agent.free(id).unwrap());
            batch.moved(id, &at(0x200)).unwrap();
            pid
        });
        assert_eq!(files.journal().events(), ["load 1", "move 1"]);
        assert_eq!(files.of_child(pid).journal().events(), ["load 1", "free 1"]);
    });
}

#[test]
fn forking_200_times_beside_busy_writers_leaves_everyone_whole_files() {
    in_each_mode(|| {
        die_if_deadlocked();
        let files = Files::new();
        let agent = files.agent(FILE_BACKENDS);
        load(&agent, "inherited", 0x100);
        let (forks_begun, pairs) = (AtomicU32::new(0), AtomicU32::new(0));
        let children = thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    while let begun @ ..=200 = forks_begun.load(Ordering::Relaxed) {
                        // Busy as each fork begins, without filling the disk if it is slow.
                        if pairs.load(Ordering::Relaxed) < 300 * begun {
                            agent.free(load(&agent, "busy", 0x200)).unwrap();
                            pairs.fetch_add(1, Ordering::Relaxed);
                        } else {
                            thread::yield_now();
                        }
                    }
                });
            }
            let fork = |()| {
                let pairs_before = pairs.load(Ordering::Relaxed);
                forks_begun.fetch_add(1, Ordering::Relaxed);
                while pairs.load(Ordering::Relaxed) == pairs_before {
                    thread::yield_now();
                }
                files.of_child(in_fork(|| _ = load(&agent, "child", 0x300)))
            };
            let children = scope.spawn(move || [(); 200].map(fork)).join();
            forks_begun.store(u32::MAX, Ordering::Relaxed);
            children.unwrap()
        });
        for child in children {
            let dump = child.jitdump();
            assert_eq!([0x100, 0x300].map(|it| dump.name_at(it).unwrap()), ["inherited", "child"]);
            assert_eq!(child.journal().records.len(), dump.loads.len());
            assert_eq!(child.perf_map().lines().count(), dump.loads.len());
        }
        let pairs = pairs.into_inner() as usize;
        assert_eq!(
            [files.jitdump().loads.len(), files.journal().records.len()],
            [1 + 2 * pairs; 2]
        );
        assert_eq!(
            files.perf_map(),
            format!("100 10 inherited\n{}", "200 10 busy\n".repeat(pairs))
        );
    });
}

#[test]
fn a_child_that_cannot_create_its_file_counts_what_it_drops() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(&[Backend::Journal]);
        load(&agent, "inherited", 0x100);
        let mut renamed = Files::new();
        renamed.dir.push("renamed");
        fs::rename(&files.dir, &renamed.dir).unwrap();
        in_fork(|| {
            load(&agent, "child", 0x200);
            assert_eq!(agent.stats().dropped_events, 2);
            let failure = agent.stats().last_failure.unwrap().to_string();
            assert!(failure.contains(&format!("jitproof-{}.journal", process::id())));
        });
        assert_eq!(agent.stats().dropped_events, 0);
        assert_eq!(renamed.journal().events(), ["load 1"]);
    });
}

#[test]
fn a_signal_handler_can_fork_inside_a_call() {
    static CHILD: AtomicI32 = AtomicI32::new(-1);
    extern "C" fn handler(_: i32) {
        CHILD.store(fork(), Ordering::Relaxed);
    }
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(&[Backend::Jitdump, Backend::Journal]);
        load(&agent, "before", 0x100);
        BEFORE_NEXT_ALLOCATION.set(Some(|| run_as_signal_handler(handler)));
        // A code of two ranges makes the call allocate.
        with_full_code(0x200, 0x280, |code| agent.load(code)).unwrap();
        let child = finish_fork(CHILD.load(Ordering::Relaxed), || _ = load(&agent, "child", 0x300));

        assert_eq!(files.jitdump().names(), ["before", "norm", "norm"]);
        assert_eq!(files.of_child(child).jitdump().names(), ["before", "norm", "norm", "child"]);
        assert_eq!(files.of_child(child).journal().events(), ["load 1", "load 2", "load 3"]);
    });
}
