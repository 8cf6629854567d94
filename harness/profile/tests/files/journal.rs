#![allow(clippy::single_range_in_vec_init, reason = "a code's ranges are a list, often of one")]

use jitproof_profile::lint::Format;
use jitproof_profile::{Damage, Timeline};

use crate::assemble::journal::{NONE, freed, header, load, load_start, moved, record};
use crate::assemble::{Fields, join, offset_of};
use crate::{PID, place, source};

const LOAD: usize = 2;
const MOVE: usize = 3;
const UPDATE: usize = 4;
const FREE: usize = 5;

/// `outer` has two ranges, and inlines `middle`, which inlines `inner`.
fn example() -> Vec<Fields> {
    let mut outer = load_start(20, 2, "outer", &[0x280..0x290, 0x200..0x208]).u32("lines", 4);
    for (offset, line, inline) in [(2, 10, NONE), (4, 0, NONE), (8, 30, 0), (18, 40, 1)] {
        outer =
            outer.u32("offset", offset).u32("line", line).u32("column", 1).u32("inline", inline);
    }
    outer = outer.u32("inlines", 2);
    for (parent, line, name, file) in [(NONE, 11, "middle", "lib.js"), (0, 31, "inner", "")] {
        outer = outer.u32("parent", parent).u32("call line", line);
        outer =
            outer.counted("inline name", name.as_bytes()).counted("inline file", file.as_bytes());
    }
    outer = outer.u32("listings", 1).u32("listing kind", 0).counted("text", b"ret\n");
    outer = outer.u32("listing lines", 1).u32("", 0).u32("", 1).u32("", 0).u32("", NONE);
    outer = outer.u32("rules", 1).u32("", 0).raw(&[0; 4]).u32("", 8).raw(&[0; 8]);
    let new_ranges = [0x300..0x310, 0x380..0x388];
    vec![
        header(),
        load(10, 1, "first", &[0x100..0x110]),
        outer.sized(),
        moved(30, 2, &new_ranges),
        moved(35, 2, &new_ranges).set("type", 3),
        freed(40, 2),
        load(50, 3, "last", &[0x400..0x410]),
    ]
}

fn read(file: &[u8]) -> (Timeline, Vec<Damage>) {
    let mut timeline = Timeline::default();
    let damage = timeline.add_bytes(Format::Journal, file).unwrap();
    (timeline, damage)
}

#[test]
fn the_version_1_fixture_gives_names_lines_and_inlining_over_time() {
    let (timeline, damage) = read(include_bytes!("../fixtures/v1.journal"));
    assert_eq!(damage, []);
    let old = [19, 20, 30].map(|time_ns| place(&timeline, time_ns, 0x202));
    assert_eq!(old, ["-", "outer+18", "-"]);
    let new = [29, 30, 39, 40].map(|time_ns| place(&timeline, time_ns, 0x382));
    assert_eq!(new, ["-", "outer+18", "outer+18", "-"]);

    let lines = [0x301, 0x302, 0x304, 0x381, 0x387].map(|address| source(&timeline, 30, address));
    assert_eq!(lines, ["main.js:?", "main.js:10", "main.js:?", "lib.js:30", "lib.js:40"]);
    let chain = |address| {
        let frames = timeline.resolve(PID, 30, address).unwrap().inline_chain();
        frames.iter().map(|call| (call.name, call.call_line)).collect::<Vec<_>>()
    };
    assert_eq!(chain(0x302), []);
    assert_eq!(chain(0x387), [(&b"middle"[..], 11), (b"inner", 31)]);
}

#[test]
fn the_example_is_the_fixture() {
    assert_eq!(join(&example()), include_bytes!("../fixtures/v1.journal"));
}

#[test]
fn what_a_later_writer_adds_is_passed_over() {
    let (timeline, damage) = read(&join(&[
        header().raw(b"more").sized(),
        record(99, 5).raw(b"new").sized(),
        load(10, 1, "f", &[0x100..0x110]).set("kind", 99).raw(b"more").sized(),
        freed(20, 1).raw(b"more").sized(),
    ]));
    assert_eq!(damage, []);
    assert_eq!([10, 20].map(|time_ns| place(&timeline, time_ns, 0x100)), ["f+0", "-"]);
}

#[test]
fn lost_events_are_reported_once() {
    let lost = record(5, 5).u64("events", 3).sized();
    let (_, damage) = read(&join(&[header(), lost, moved(6, 9, &[1..2]), freed(7, 9)]));
    let messages: Vec<_> = damage.iter().map(Damage::to_string).collect();
    assert_eq!(messages, ["at byte 40: the writer lost 3 events, so later names can be stale"]);
}

#[test]
fn a_damaged_field_costs_only_its_record() {
    let lengths = ["name", "tier", "file", "ranges", "code", "lines", "inlines", "inline name"];
    let more_lengths = ["inline file", "listings", "text", "listing lines", "rules"];
    let too_long = lengths.into_iter().chain(more_lengths).map(|field| (LOAD, field, u64::MAX, ""));
    for (part, field, value, complaint) in too_long.chain([
        (LOAD, "ranges", 0, "number of ranges"),
        (LOAD, "address", u64::MAX, "address or size of a range"),
        (LOAD, "offset", 7, "order of the lines"),
        (LOAD, "offset", 24, "offset of a line"),
        (LOAD, "inline", 2, "inline of a line"),
        (LOAD, "parent", 1, "parent of an inline"),
        (LOAD, "id", 1, "code 1 is loaded twice"),
        (MOVE, "id", 77, "code 77 is not loaded"),
        (MOVE, "ranges", 1, "changes its code's size"),
        (UPDATE, "id", 77, "code 77 is not loaded"),
        (UPDATE, "code", 9, "left for the code"),
        (FREE, "id", 77, "code 77 is not loaded"),
    ]) {
        let mut parts = example();
        parts[part] = parts[part].clone().set(field, value);
        let (timeline, damage) = read(&join(&parts));
        assert_eq!(damage[0].offset, offset_of(&parts, part), "{field}");
        assert!(damage[0].message.contains(complaint), "{field}: {damage:?}");
        assert_eq!(
            [0x100, 0x400].map(|address| place(&timeline, 50, address)),
            ["first+0", "last+0"]
        );
    }
}

#[test]
fn an_impossible_record_size_keeps_what_precedes_it() {
    for size in [0, 23, u32::MAX] {
        let mut parts = example();
        parts[LOAD] = parts[LOAD].clone().set("size", size.into());
        let (timeline, damage) = read(&join(&parts));
        assert_eq!(damage.iter().map(|d| d.offset).collect::<Vec<_>>(), [offset_of(&parts, LOAD)]);
        assert_eq!([0x100, 0x400].map(|address| place(&timeline, 50, address)), ["first+0", "-"]);
    }
}

#[test]
fn every_truncation_keeps_the_whole_records_and_says_where_it_is() {
    let parts = example();
    let file = join(&parts);
    for len in 0..file.len() {
        let whole = (0..parts.len()).rfind(|&part| offset_of(&parts, part) <= len as u64).unwrap();
        let cut_at = offset_of(&parts, whole);
        let (timeline, damage) = read(&file[..len]);
        let expected = if whole > 0 && cut_at == len as u64 { vec![] } else { vec![cut_at] };
        assert_eq!(damage.iter().map(|d| d.offset).collect::<Vec<_>>(), expected, "{len}");
        assert_eq!(timeline.resolve(PID, 20, 0x200).is_some(), whole > LOAD, "{len}");
        assert_eq!(timeline.resolve(PID, 30, 0x300).is_some(), whole > MOVE, "{len}");
    }
}

#[test]
fn no_damaged_byte_costs_an_earlier_record() {
    let parts = example();
    for at in offset_of(&parts, LOAD) as usize..join(&parts).len() {
        for byte in [0, 1, 0x7f, 0xff] {
            let mut file = join(&parts);
            file[at] = byte;
            assert_eq!(place(&read(&file).0, 10, 0x101), "first+1", "{byte} at {at}");
        }
    }
}

#[test]
fn a_header_that_cannot_be_trusted_is_an_error() {
    let error = |file: &[u8]| Timeline::default().add_bytes(Format::Journal, file).unwrap_err();
    assert!(error(b"DTiJ\x01\0\0\0").to_string().starts_with("not a journal"));
    for (field, value, message) in [
        (
            "version",
            2,
            "this journal is version 2, but the newest that can be read is 1; a later jitproof may read it",
        ),
        ("version", 0, "this journal is damaged at byte 0: the header gives version 0"),
        ("size", 39, "this journal is damaged at byte 12: the header size is 39, under 40"),
        ("clock", 2, "this journal is damaged at byte 24: clock 2 is not known"),
    ] {
        assert_eq!(error(&header().set(field, value).bytes).to_string(), message);
    }
}
