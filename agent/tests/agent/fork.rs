//! A child gets files of its own, and the parent's are left alone.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs, process, thread};

use jitproof_agent::{Backend, Code};

use crate::support::os::in_fork;
use crate::support::{Files, at, in_own_process, load, split, with_full_code};

#[test]
fn a_child_that_never_calls_the_agent_has_the_live_code_as_it_is_now() {
    in_own_process(|| {
        let files = Files::new();
        let agent = files.agent(Backend::ALL);
        let id = with_full_code(0x100, 0x200, |code| agent.load(code)).unwrap();
        agent.free(load(&agent, "gone", 0x900)).unwrap();
        load(&agent, "covered", 0x300);
        agent.moved(id, &split(0x300, 0x400, &[0xb2; 20])).unwrap();
        let all_files = || Backend::ALL.iter().map(|&it| files.read(it)).collect::<Vec<_>>();
        let before = all_files();

        let pid = in_fork(|| {
            let maps = fs::read_to_string("/proc/self/maps").unwrap();
            let dumps: Vec<_> = maps.lines().filter(|line| line.ends_with(".dump")).collect();
            assert!(matches!(dumps[..], [it] if it.ends_with(&format!("-{}.dump", process::id()))));
        });

        let child = files.of_child(pid);
        assert_eq!(all_files(), before);
        assert_eq!(child.perf_map(), "300 10 covered\n300 c norm\n400 8 norm\n");
        let (dump, journal) = (child.jitdump(), child.journal());
        assert_eq!((dump.header.pid, dump.loads[0].tid), (pid, pid));
        assert_eq!(dump.names(), ["covered", "norm", "norm"]);
        assert_eq!(dump.loads[2].lines, files.jitdump().loads.last().unwrap().lines);
        assert_eq!((journal.pid, journal.parent_pid), (pid, process::id()));
        assert_eq!(journal.events(), ["load 3", "load 1"]);
        let as_loaded = &files.journal().records[0].fields;
        let as_moved = as_loaded.replace("0x100", "0x300").replace("0x200", "0x400");
        assert_eq!(journal.records[1].fields, as_moved.replace("a1", "b2"));
    });
}

#[test]
fn parent_and_child_go_separate_ways_even_from_inside_a_batch() {
    in_own_process(|| {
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
fn forking_beside_a_busy_writer_never_leaves_the_child_a_held_lock() {
    in_own_process(|| {
        let files = Files::new();
        let agent = files.agent(&[Backend::Jitdump]);
        load(&agent, "inherited", 0x100);
        let done = AtomicBool::new(false);
        let children = thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    agent.free(load(&agent, "busy", 0x200)).unwrap();
                }
            });
            let forks = || [(); 50].map(|()| in_fork(|| _ = load(&agent, "child", 0x300)));
            let children = scope.spawn(forks).join();
            done.store(true, Ordering::Relaxed);
            children.unwrap()
        });
        for pid in children {
            let dump = files.of_child(pid).jitdump();
            assert_eq!([0x100, 0x300].map(|it| dump.name_at(it).unwrap()), ["inherited", "child"]);
        }
        assert_eq!(files.jitdump().name_at(0x300), None);
    });
}

#[test]
fn a_child_that_cannot_create_its_file_counts_what_it_drops() {
    in_own_process(|| {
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
