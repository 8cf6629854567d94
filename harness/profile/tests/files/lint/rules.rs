//! Each rule, on a file that breaks it and no other.

use std::collections::BTreeSet;

use jitproof_profile::lint::Rule;

use super::*;
use crate::assemble::offset_of;

/// The file, its name, the rule, and the offset or line.
type Case = (Vec<u8>, &'static str, &'static str, u64);

fn dump_cases() -> Vec<Case> {
    let header = |field, value| {
        let mut parts = sound_dump(DUMP);
        parts[0] = DUMP.header().set(field, value);
        join(&parts)
    };
    // `at` counts `records` from 0.
    let case = |rule, at: usize, records: &[Fields]| {
        let parts = [&[DUMP.header()], records].concat();
        (join(&parts), DUMP_NAME, rule, offset_of(&parts, at + 1))
    };
    let a = || DUMP.load(10, 1, 0x100..0x110, "a");
    let b = || DUMP.load(20, 2, 0x120..0x130, "b");
    let lines = |addresses: &[u64]| {
        DUMP.lines(0x100, &addresses.iter().map(|&at| (at, 1, &b"a.js"[..])).collect::<Vec<_>>())
    };
    let sound_lines = || lines(&[0x100, 0x110]);
    let mut not_utf8 = a();
    not_utf8.bytes[56] = 0xff;
    let mut blank = a();
    blank.bytes[58..].fill(0);
    vec![
        (vec![], DUMP_NAME, "empty-file", 0),
        (DUMP.header().bytes, DUMP_NAME, "no-code", 0),
        (join(&sound_dump(DUMP)), "jit-7-4242.dump", "file-name", 0),
        (header("version", 2), DUMP_NAME, "header-version", 4),
        (header("size", 32), DUMP_NAME, "header-size", 8),
        (header("size", 48), DUMP_NAME, "header-size", 8),
        (header("size", u32::MAX.into()), DUMP_NAME, "header-size", 8),
        (header("flags", 2), DUMP_NAME, "header-flags", 32),
        (header("flags", 1), DUMP_NAME, "tick-times", 32),
        (join(&[DUMP.header().raw(&[0; 16]).sized(), a()]), DUMP_NAME, "long-header", 8),
        case("truncated", 1, &[a(), b().set("size", u32::MAX.into())]),
        case("record-size", 1, &[a(), b().set("size", 15)]),
        case("zero-tail", 1, &[a(), Fields::default().raw(&[0; 99])]),
        case("bad-record", 1, &[a(), b().set("code size", 1 << 60)]),
        case("bad-record", 0, &[DUMP.unwind(0).set("data size", 21), a()]),
        case("unknown-record", 0, &[DUMP.record(9, 1).raw(b"new").sized(), a()]),
        case("after-close", 2, &[a(), DUMP.record(3, 15), b()]),
        (join(&sound_dump(DUMP)), "jit-1.dump", "wrong-pid", 40),
        case("shared-dump", 1, &[a(), b().set("pid", 1)]),
        case("wrong-clock", 0, &[a().set("time", 0)]),
        case("wrong-clock", 0, &[a().set("time", 1_700_000_000_000_000_000), b()]),
        case("falling-time", 1, &[b(), a()]),
        case("repeated-index", 1, &[a(), b().set("index", 1)]),
        case("repeated-load", 1, &[a(), a()]),
        case("padded-load", 0, &[a().raw(&[0; 6]).sized()]),
        case("blank-code", 0, &[blank, b()]),
        case("name-encoding", 0, &[not_utf8]),
        case("name-control", 0, &[DUMP.load(10, 1, 1..2, "a\nb")]),
        case("empty-name", 0, &[DUMP.load(10, 1, 1..2, "")]),
        case("empty-code", 1, &[a(), DUMP.load(20, 2, 0x110..0x110, "b")]),
        case("empty-load-in-code", 1, &[a(), DUMP.load(20, 2, 0x100..0x100, "b")]),
        case("unknown-code", 1, &[a(), DUMP.moved(20, 9, 0x100, 0x200..0x210)]),
        case("move-mismatch", 1, &[a(), DUMP.moved(20, 1, 0x100, 0x200..0x208)]),
        case("move-mismatch", 1, &[a(), DUMP.moved(20, 1, 0x900, 0x200..0x210)]),
        case("unwind-overlap", 2, &[b(), DUMP.unwind(17), a().set("time", 30)]),
        case(
            "unwind-over-old-code",
            2,
            &[b(), DUMP.unwind(17), a().set("time", 30), DUMP.load(40, 3, 0x100..0x110, "c")],
        ),
        case("unwind-covered", 2, &[DUMP.unwind(17), a(), b()]),
        case("lines-damaged", 0, &[sound_lines().set("count", u64::MAX), a()]),
        case("lines-damaged", 0, &[lines(&[0x108, 0x100]), a()]),
        case("lines-wrong-load", 0, &[sound_lines(), b()]),
        case("lines-unused", 1, &[a(), sound_lines()]),
        case("lines-unused", 0, &[sound_lines(), sound_lines(), a()]),
        case("lines-shifted", 0, &[lines(&[0x140, 0x148]), a()]),
        case("lines-shifted", 0, &[lines(&[0x140, 0x148]), DUMP.load(10, 1, 0x100..0x200, "a")]),
        case("lines-outside", 0, &[lines(&[0x100, 0x111]), a()]),
        case("lines-outside", 0, &[lines(&[0, 0x10]), a()]),
        case("lines-no-end", 0, &[lines(&[0x100, 0x108]), a()]),
        case("lines-early", 0, &[lines(&[0xf0, 0x110]), a()]),
        case(
            "lines-same-file",
            0,
            &[DUMP.lines(0x100, &[(0x100, 1, b"a"), (0x110, 1, b"\xff")]), a()],
        ),
    ]
}

fn journal_cases() -> Vec<Case> {
    let last = |rule, record: Fields| {
        let parts = [&sound_journal()[..2], &[record]].concat();
        (join(&parts), JOURNAL_NAME, rule, offset_of(&parts, 2))
    };
    let ranges = [0x200..0x210, 0x280..0x288];
    vec![
        (vec![], JOURNAL_NAME, "empty-file", 0),
        last("bad-record", journal::load(20, 2, "b", &ranges).set("name", u32::MAX.into())),
        last("repeated-index", journal::load(20, 1, "b", &ranges)),
        last("move-mismatch", journal::moved(20, 1, &ranges)),
        last("unknown-code", journal::freed(20, 9)),
        last("falling-time", journal::freed(5, 1)),
        last("lost-events", journal::record(5, 20).u64("events", 3).sized()),
        last("unknown-record", journal::record(99, 1)),
    ]
}

fn map_cases() -> Vec<Case> {
    let second = |rule, line: &[u8]| ([b"10 10 first\n", line].concat(), MAP_NAME, rule, 2);
    vec![
        (vec![], MAP_NAME, "no-code", 1),
        (MAP.into(), "copy.txt", "map-file-name", 1),
        (format!("\u{feff}{MAP}").into(), MAP_NAME, "byte-order-mark", 1),
        (
            format!("\u{feff}{MAP}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            MAP_NAME,
            "utf-16",
            1,
        ),
        second("split-line", b"half.js:1\n20 10 second\n"),
        second("split-line", b"20 10\n"),
        second("split-line", b"ffffffffffffffff 10 second\n"),
        second("short-name", b"20 10 ab\n"),
        second("map-overlap", b"1f 10 second\n"),
        second("map-spacing", b"20\t10 second\n"),
        second("map-spacing", b"20  10 second\n"),
        second("map-spacing", b"0X20 10 second\n"),
        second("crlf", b"20 10 second\r\n"),
        second("no-last-newline", b"20 10 second"),
        second("no-last-newline", b"20 1"),
        second("name-encoding", b"20 10 gr\xf6\xdfe\n"),
        second("empty-code", b"20 0 second\n"),
        second("zero-tail", &[0; 99]),
    ]
}

#[test]
fn sound_files_have_no_findings_and_are_counted() {
    let reports = sound_files().map(|(file, name)| lint(&file, name));
    assert_eq!(reports.each_ref().map(found), [[], [], []]);
    assert_eq!(reports.each_ref().map(|it| it.format.name()), ["jitdump", "perf-map", "journal"]);
    assert_eq!(
        reports[0].counts,
        [("load", 3), ("move", 1), ("debug", 1), ("unwind", 1), ("close", 0)]
    );
    assert_eq!(reports[1].counts, [("entries", 3)]);
    assert_eq!(reports[2].counts.iter().map(|it| it.1).collect::<Vec<_>>(), [1, 1, 0, 0, 0, 0, 1]);
}

#[test]
fn each_rule_is_found_alone_and_at_its_place() {
    // These have tests of their own.
    let mut seen = BTreeSet::from(["after-empty-record", "bad-compression", "cr-alone"]);
    seen.extend(["hole", "sample-before-load", "no-marker", "recording-clock", "not-recorded"]);
    seen.extend(["map-hidden", "names-hidden"]);
    for (file, name, rule, at) in [dump_cases(), journal_cases(), map_cases()].concat() {
        assert_eq!(found(&lint(&file, name)), [(rule, at)], "{}", file.escape_ascii());
        seen.insert(rule);
    }
    assert_eq!(seen, Rule::ALL.iter().map(|rule| rule.name).collect());
}

#[test]
fn an_unknown_record_without_a_payload_stops_perf() {
    let file = join(&[DUMP.header(), DUMP.record(9, 1), DUMP.load(10, 1, 1..2, "f")]);
    assert_eq!(
        found(&lint(&file, DUMP_NAME)),
        [("after-empty-record", 56), ("unknown-record", 40)]
    );
}

#[test]
fn a_map_whose_lines_end_in_cr_alone_is_an_error() {
    let report = lint(MAP.replace('\n', "\r").as_bytes(), MAP_NAME);
    assert_eq!((report.has_errors(), found(&report)[0]), (true, ("cr-alone", 1)));
}

#[test]
fn unwind_data_may_touch_a_neighbour_and_cover_what_has_gone() {
    let neighbour = DUMP.load(10, 1, 0x120..0x130, "neighbour");
    for (leaving, mapped_bytes) in [
        (Fields::default(), 16),
        (DUMP.load(20, 2, 0x120..0x130, "[freed]"), 99),
        (DUMP.moved(20, 1, 0x120, 0x900..0x910), 99),
    ] {
        let new = DUMP.load(30, 3, 0x100..0x109, "new");
        let file =
            join(&[DUMP.header(), neighbour.clone(), leaving, DUMP.unwind(mapped_bytes), new]);
        assert_eq!(found(&lint(&file, DUMP_NAME)), []);
    }
}

#[test]
fn lines_may_start_at_0x40_if_they_end_with_the_code() {
    let lines = DUMP.lines(0x100, &[(0x140, 1, b"a.js"), (0x200, 1, b"a.js")]);
    let file = join(&[DUMP.header(), lines, DUMP.load(10, 1, 0x100..0x200, "f")]);
    assert_eq!(found(&lint(&file, DUMP_NAME)), []);
}

#[test]
fn repeats_are_folded_and_errors_come_first() {
    let report = lint(b"10 10 one\n10 10 two\n18 10 three\n40 1 f\n", MAP_NAME);
    assert_eq!(found(&report), [("short-name", 4), ("map-overlap", 2)]);
    assert_eq!(report.findings[1].count, 2);
    assert!(report.findings[1].message.starts_with("`two` overlaps `one` of line 1"));
}

#[test]
fn a_name_is_shown_escaped_and_shortened() {
    let name = ["é\x1b[2J\u{9b}\u{202e}".as_bytes(), b"\xff", &[b'a'; 999]].concat();
    let message = &lint(&[b"10 10 ", &name[..], b"\n"].concat(), MAP_NAME).findings[0].message;
    assert!(
        message.starts_with(r"`é\u{1b}[2J\u{9b}\u{202e}\xffaaa") && message.len() < 200,
        "{message}"
    );
}

#[test]
fn marks_of_lost_events_add_up_and_are_no_code() {
    let mark = |time_ns, events| DUMP.load(time_ns, 0, 0..1, &format!("[lost {events} events]"));
    let (load, move_of_lost_code) =
        (DUMP.load(10, 0, 0x100..0x110, "f"), DUMP.moved(20, 9, 0x200, 0x300..0x310));
    let lost = |time_ns, events| journal::record(5, time_ns).u64("events", events).sized();
    let journal_load = journal::load(10, 1, "f", &[0x100..0x110, 0x180..0x190]);
    for (file, name, at) in [
        (join(&[DUMP.header(), mark(5, 3), load, move_of_lost_code, mark(30, 40)]), DUMP_NAME, 40),
        (join(&[journal::header(), lost(5, 3), journal_load, lost(30, 40)]), JOURNAL_NAME, 40),
        (b"0 1 [lost 3 events]\n100 10 one\n0 1 [lost 40 events]\n".into(), MAP_NAME, 1),
    ] {
        let report = lint(&file, name);
        assert_eq!(found(&report), [("lost-events", at)]);
        let finding = &report.findings[0];
        assert_eq!((finding.count, &*finding.message), (2, "the writer lost 43 events"));
        assert_eq!(report.counts[0].1, 1);
    }
    assert_eq!(found(&lint(b"10 1 [lost 3 events]\n", MAP_NAME)), []);
}
