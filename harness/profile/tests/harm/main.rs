//! What `lint` says of a file, beside what real perf makes of it.
//!
//! A test records one run of `spin.c`, and then shows perf that run with file after file. What perf
//! does with a broken file is a fact about its version, so those tests run only on `SEEN_IN`.

#[allow(dead_code, reason = "these tests use a part of it")]
#[path = "../files/assemble.rs"]
mod assemble;
mod run;

use std::process::ExitCode;

use jitproof_testkit::{Need, Perf, Suite, tests};

use crate::assemble::{Dump, Fields};
use crate::run::Run;

/// Stands in until a record gets the pid of the run.
const PID: u32 = 0;
const DUMP: Dump = Dump { big_endian: false };
/// Where the code runs first, and where next.
const A: u64 = 0x1000_0000;
const B: u64 = A + 0x40;
const UNKNOWN: &str = "[unknown]";

/// To add a version, run the tests with it, and state below where it differs.
const SEEN_IN: &[&str] = &["6.1.187", "6.1.197"];
const LOSES_LONG_HEADERS: &[&str] = &["6.1.187"];

fn main() -> ExitCode {
    let mut suite = Suite::default();
    tests!(suite, &[Need::Perf, Need::X86_64]; sound_files_name_all_code);
    tests!(suite, &[Need::Perf, Need::X86_64, Need::PerfVersion(SEEN_IN)];
        a_bad_header_or_name_costs_everything,
        bad_records_lose_or_misname_code,
        bad_map_lines_lose_or_misname_code);
    tests!(suite, &[Need::Perf, Need::X86_64, Need::Binutils, Need::PerfVersion(SEEN_IN)];
        bad_line_tables_lose_lines);
    suite.run()
}

fn sound_files_name_all_code() {
    let run = Run::record();
    let [a, b] = run.loads();
    assert_eq!(run.names(&[DUMP.header(), a.clone(), b.clone()], &[]), ["alpha", "beta"]);
    let map = "10000000 10 alpha\n10000040 10 beta\n";
    assert_eq!(run.names_by_map(map, &[]), ["alpha", "beta"]);

    // The agent's mark costs no other code its name.
    let mark = DUMP.load(run.times_ns[0], 3, 0..1, "[lost 2 events]");
    let marked = [DUMP.header(), a, mark.set("pid", run.pid).set("tid", run.pid), b];
    assert_eq!(run.names(&marked, &["lost-events"]), ["alpha", "beta"]);
    let marked = format!("0 1 [lost 2 events]\n{map}");
    assert_eq!(run.names_by_map(&marked, &["lost-events"]), ["alpha", "beta"]);
}

fn a_bad_header_or_name_costs_everything() {
    let run = Run::record();
    let (header, [a, b]) = (DUMP.header(), run.loads());
    let with = |header: Fields| [header, a.clone(), b.clone()];
    let names = run.names(&with(header.clone().raw(&[0; 8]).sized()), &["long-header"]);
    let is_lost = LOSES_LONG_HEADERS.contains(&&*Perf::version().unwrap());
    assert_eq!(names, if is_lost { &[UNKNOWN][..] } else { &["alpha", "beta"] });
    for (parts, rule) in [
        (&with(header.clone().set("version", 2))[..], "header-version"),
        (&with(header.clone().set("flags", 2)), "header-flags"),
        (&[], "empty-file"),
    ] {
        run.write_dump("jit-PID.dump", parts, &[rule]);
        assert!(!run.inject(), "{rule}");
    }
    run.write_dump("jit-1-PID.dump", &with(header.clone()), &["file-name"]);
    assert_eq!(run.names(&[header], &["no-code"]), [UNKNOWN]);
}

fn bad_records_lose_or_misname_code() {
    let run = Run::record();
    let [a, b] = run.loads();
    let (a, b) = (|| a.clone(), || b.clone());
    let moved = |index, size| {
        DUMP.moved(run.times_ns[1], index, A, B..B + size).set("pid", run.pid).set("tid", run.pid)
    };
    let record = |kind| DUMP.record(kind, run.times_ns[0]);
    let foreign = |load: Fields| load.set("pid", run.pid + 1).set("tid", run.pid + 1);
    let (both, first_only) = (&["alpha", "beta"][..], &["alpha", UNKNOWN][..]);
    let cases: &[(&[Fields], &[&str], &[&str])] = &[
        (&[a(), moved(1, 16)], &[], &["alpha"]),
        (&[a(), record(9).raw(b"new").sized(), b()], &["unknown-record"], both),
        (&[a(), b(), Fields::default().raw(&[0; 99])], &["zero-tail"], both),
        (&[a(), b().set("size", 999)], &["truncated"], first_only),
        (&[a(), b().set("size", 8)], &["record-size"], first_only),
        (&[a(), record(3), b()], &["after-close"], first_only),
        (&[a(), record(9), b()], &["after-empty-record", "unknown-record"], first_only),
        (&[foreign(a()), foreign(b())], &["wrong-pid"], &[UNKNOWN]),
        (&[a(), foreign(b())], &["shared-dump"], first_only),
        (&[a(), b().set("time", 1_700_000_000_000_000_000)], &["wrong-clock"], first_only),
        (&[a(), b().set("time", 0)], &["wrong-clock"], first_only),
        (&[a(), moved(9, 16)], &["unknown-code"], first_only),
        (&[a(), moved(1, 2)], &["move-mismatch"], first_only),
        (&[a(), b().set("index", 1)], &["repeated-index"], &["beta"]),
        (
            &[b(), DUMP.unwind(0x80), a().set("time", run.times_ns[1])],
            &["unwind-overlap"],
            &[UNKNOWN],
        ),
        (&[b(), DUMP.unwind(0x20), a().set("time", run.times_ns[1])], &[], &[UNKNOWN, "beta"]),
    ];
    for (records, rules, names) in cases {
        assert_eq!(run.names(&[&[DUMP.header()], *records].concat(), rules), *names, "{rules:?}");
    }
}

fn bad_line_tables_lose_lines() {
    let run = Run::record();
    let [a, _] = run.loads();
    let cases: &[(u64, [u64; 2], &[&str], bool)] = &[
        (A, [A + 4, A + 16], &[], true),
        (A, [A - 4, A + 16], &["lines-early"], true),
        (A, [A - 4, A + 4], &["lines-no-end", "lines-early"], false),
        (A, [A + 0x44, A + 0x50], &["lines-shifted"], false),
        (A, [A + 0x200, A + 0x210], &["lines-outside"], false),
        (B, [B + 4, B + 16], &["lines-wrong-load"], false),
    ];
    for &(code, addresses, rules, has_line) in cases {
        let lines = DUMP.lines(code, &addresses.map(|address| (address, 7, &b"hot.js"[..])));
        run.write_dump("jit-PID.dump", &[DUMP.header(), lines, a.clone()], rules);
        assert!(run.inject());
        assert_eq!(
            run.script("injected.data", "ip,srcline").contains("hot.js:7"),
            has_line,
            "{rules:?}"
        );
    }
}

fn bad_map_lines_lose_or_misname_code() {
    let run = Run::record();
    let cases: &[(&str, &[&str], [&str; 2])] = &[
        ("10000000 10 alpha\n\n0x10000040 A beta\n", &[], ["alpha", "beta"]),
        ("10000000 10 alpha\n10000040 10 be\n", &["short-name"], ["alpha", UNKNOWN]),
        ("10000000 10 alp\nha\n10000040 10 beta\n", &["split-line"], ["alp", "beta"]),
        ("10000000 10 alpha\n10000040 10 beta", &["no-last-newline"], ["alpha", "bet"]),
        ("10000000 10 alpha\r\n10000040 10 beta\n", &["crlf"], ["alpha\r", "beta"]),
        ("\u{feff}10000000 10 alpha\n10000040 10 beta\n", &["byte-order-mark"], [UNKNOWN, "beta"]),
    ];
    for (map, rules, names) in cases {
        assert_eq!(run.names_by_map(map, rules), names, "{rules:?}");
    }
    let rules = ["cr-alone", "no-last-newline"];
    assert_eq!(run.names_by_map("10000000 10 alpha\r10000040 10 beta", &rules)[1], UNKNOWN);
    let overlapping = "10000000 50 alpha\n10000000 50 beta\n";
    assert_eq!(run.names_by_map(overlapping, &["map-overlap"]).len(), 1);
}
