//! What each format makes of each event.

use std::ops::Range;
use std::{process, thread};

use jitproof_agent::{Agent, Backend, Code, CodeRange, Kind, Line};

use crate::support::{
    FILE_BACKENDS, Files, at, in_each_mode, journal, load, os, split, with_full_code,
};

const MACHINE: u32 = if cfg!(target_arch = "aarch64") { 183 } else { 62 };

fn every_event(agent: &Agent) {
    let stub = agent.load(&Code::new("entry", &at(0x500)).kind(Kind::Stub)).unwrap();
    let id = with_full_code(0x2000, 0x1000, |code| agent.load(code)).unwrap();
    agent.update(id, &split(0x2000, 0x1000, &[0xb2; 20])).unwrap();
    // The hot range slides over itself, and the cold one stays.
    agent.moved(id, &split(0x1ffc, 0x1000, &[0xc3; 20])).unwrap();
    agent.free(id).unwrap();
    agent.moved(stub, &at(0x1000)).unwrap();
}

#[test]
fn the_perf_map_has_a_line_for_each_new_place_and_no_tombstones() {
    in_each_mode(|| {
        let files = Files::new();
        every_event(&files.agent(&[Backend::PerfMap]));
        insta::assert_snapshot!("perf_map", files.perf_map());
    });
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "the snapshot holds x86-64 unwind data")]
fn the_jitdump_has_a_load_for_each_range_of_each_event() {
    in_each_mode(|| {
        let files = Files::new();
        every_event(&files.agent(&[Backend::Jitdump]));
        insta::assert_snapshot!("jitdump", files.jitdump().text);
    });
}

#[test]
fn move_records_name_the_latest_load_of_each_range() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.builder(&[Backend::Jitdump]).jitdump_move_records(true).build().unwrap();
        let id = agent.load(&Code::new("two", &split(0x100, 0x200, &[1; 20]))).unwrap();
        agent.moved(id, &split(0x300, 0x400, &[1; 20])).unwrap();
        agent.update(id, &split(0x300, 0x400, &[2; 20])).unwrap();
        agent.moved(id, &split(0x300, 0x500, &[2; 20])).unwrap();
        agent.free(id).unwrap();
        insta::assert_snapshot!("jitdump_move_records", files.jitdump().text);
    });
}

#[test]
fn the_journal_keeps_every_field() {
    in_each_mode(|| {
        let files = Files::new();
        every_event(&files.agent(&[Backend::Journal]));
        insta::assert_snapshot!("journal", files.journal().text());
    });
}

#[test]
fn the_journal_matches_the_example_in_its_specification() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(&[Backend::Journal]);
        let (ranges, lines) = ([CodeRange::new(0x1000, &[0x90, 0xc3])], [Line::new(0, 7)]);
        let id = agent.load(&Code::new("f", &ranges).source_file("a.js").lines(&lines)).unwrap();
        agent.free(id).unwrap();

        let example = include_bytes!("fixtures/version-1.journal");
        assert_eq!(journal::parse(example).events(), ["load 1", "free 1"]);
        let mut written = files.read(Backend::Journal);
        // Pid and machine; the header's time; each record's time, pid and tid.
        for Range { start, end } in [16..24, 32..40, 48..64, 151..167] {
            written[start..end].copy_from_slice(&example[start..end]);
        }
        assert_eq!(written, example);
    });
}

#[test]
fn events_carry_the_monotonic_time_and_their_thread() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(&[Backend::Jitdump, Backend::Journal]);
        let timed_load = || {
            let before_ns = os::monotonic_ns();
            load(&agent, "timed", 0x1000);
            (before_ns..=os::monotonic_ns(), os::thread_id())
        };
        let calls = [timed_load(), thread::scope(|it| it.spawn(timed_load).join().unwrap())];

        let (dump, journal) = (files.jitdump(), files.journal());
        let header = &dump.header;
        assert_eq!((header.version, header.total_size, header.flags), (1, 40, 0));
        assert_eq!((header.pid, header.elf_machine_arch), (process::id(), MACHINE));
        assert_eq!((journal.pid, journal.machine, journal.parent_pid), (process::id(), MACHINE, 0));
        for (index, (during, tid)) in calls.into_iter().enumerate() {
            let (load, record) = (&dump.loads[index], &journal.records[index]);
            assert!(during.contains(&load.time_ns) && during.contains(&record.time_ns));
            assert_eq!((load.tid, record.tid), (tid, tid));
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn the_jitdump_is_mapped_executable_and_only_once() {
    in_each_mode(|| {
        let files = Files::new();
        let permissions = || {
            let (maps, name) = (std::fs::read_to_string("/proc/self/maps").unwrap(), process::id());
            let line = maps.lines().find(|line| line.ends_with(&format!("/jit-{name}.dump")));
            line.map(|line| line.split(' ').nth(1).unwrap().to_owned())
        };
        let agent = files.agent(&[Backend::Jitdump]);
        assert_eq!(permissions().as_deref(), Some("r-xp"));
        drop(agent);
        // perf reads the whole file again for each mapping.
        let _again = files.agent(&[Backend::Jitdump]);
        assert_eq!(
            std::fs::read_to_string("/proc/self/maps").unwrap().matches(".dump\n").count(),
            1
        );
    });
}

#[test]
fn a_range_gets_only_the_lines_that_hold_in_it() {
    in_each_mode(|| {
        let files = Files::new();
        let ranges = [at(0x100), at(0x200), at(0x300)].concat();
        let lines = [Line::new(20, 1), Line::new(32, 2)];
        files.agent(&[Backend::Jitdump]).load(&Code::new("three", &ranges).lines(&lines)).unwrap();
        let entry = |address, line| (address, line, "[unknown]".to_owned());
        let loads = files.jitdump().loads;
        assert_eq!(loads[0].lines, []);
        assert_eq!(loads[1].lines, [entry(0x204, 1), entry(0x210, 1)]);
        assert_eq!(loads[2].lines, [entry(0x300, 2), entry(0x310, 2)]);
    });
}

#[test]
fn any_name_stays_one_name() {
    in_each_mode(|| {
        let long = "n".repeat(1 << 20);
        let cases: [(&[u8], &str); 9] = [
            (b"a\n2000 10 forged\r", r"a\x0a2000 10 forged\x0d"),
            (b"nul\0inside", r"nul\x00inside"),
            (b"\xff", r"\xff"),
            ("\x1b[2J\u{9b}\u{2028}".as_bytes(), r"\x1b[2J\xc2\x9b\xe2\x80\xa8"),
            ("größe 関数 C:\\x".as_bytes(), "größe 関数 C:\\x"),
            (b"", "[unnamed]"),
            (b"f", "f"),
            (b"[freed]", r"\x5bfreed]"),
            (long.as_bytes(), &long),
        ];
        let files = Files::new();
        let agent = files.agent(FILE_BACKENDS);
        for (index, (name, _)) in (1..).zip(cases) {
            let lines = [Line::new(0, 1)];
            agent.load(&Code::new(name, &at(16 * index)).source_file(name).lines(&lines)).unwrap();
        }

        let lines = (1..).zip(cases).map(|(index, (_, shown))| match shown {
            "f" => ["f", "f\0\0", "f"].map(|it| format!("{index}0 10 {it}\n")).concat(),
            _ => format!("{index}0 10 {shown}\n"),
        });
        assert_eq!(files.perf_map(), String::from_iter(lines));
        let (dump, journal) = (files.jitdump(), files.journal());
        assert_eq!(dump.names(), cases.map(|(_, shown)| shown));
        for (index, (name, shown)) in cases.into_iter().enumerate() {
            let file = match name {
                b"" => "[unknown]",
                b"[freed]" => "[freed]",
                _ => shown,
            };
            assert_eq!(dump.loads[index].lines[0].2, file);
            let exact = format!("name \"{}\",", name.escape_ascii());
            assert!(journal.records[index].fields.contains(&exact));
        }
    });
}
