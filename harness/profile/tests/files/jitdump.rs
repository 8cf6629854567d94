use jitproof_profile::lint::Format;
use jitproof_profile::{Damage, Timeline};
use linux_perf_data::jitdump::{JitDumpReader, JitDumpRecord};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

use crate::assemble::{Dump, Fields, join, offset_of};
use crate::{PID, place, seeded, source};

const DUMP: Dump = Dump { big_endian: false };
const LINES: usize = 2;
const LOAD: usize = 3;
const MOVE: usize = 4;

fn example(dump: Dump) -> Vec<Fields> {
    vec![
        dump.header(),
        dump.load(10, 1, 0x100..0x110, "first"),
        dump.lines(0x200, &[(0x202, 5, b"a.js"), (0x204, 0, b"\xff"), (0x208, 9, b"\xff")]),
        dump.load(20, 2, 0x200..0x210, "second"),
        dump.moved(30, 2, 0x200, 0x300..0x310),
        dump.load(40, 3, 0x400..0x410, "last"),
    ]
}

fn read(file: &[u8]) -> (Timeline, Vec<Damage>) {
    let mut timeline = Timeline::default();
    let damage = timeline.add_bytes(Format::Jitdump, file).unwrap();
    (timeline, damage)
}

#[test]
fn names_and_lines_follow_a_move_in_either_byte_order() {
    for big_endian in [false, true] {
        let (timeline, damage) = read(&join(&example(Dump { big_endian })));
        assert_eq!(damage, []);
        let old = [19, 20, 29, 30].map(|time_ns| place(&timeline, time_ns, 0x20f));
        assert_eq!(old, ["-", "second+15", "second+15", "-"]);
        assert_eq!([29, 30].map(|time_ns| place(&timeline, time_ns, 0x301)), ["-", "second+1"]);
        let lines = [0x301, 0x303, 0x304, 0x30f].map(|address| source(&timeline, 30, address));
        assert_eq!(lines, ["?:?", "a.js:5", "a.js:?", "a.js:9"]);
        assert_eq!(source(&timeline, 40, 0x408), "?:?");
    }
}

#[test]
fn long_headers_padding_and_records_that_name_nothing_are_passed_over() {
    let (timeline, damage) = read(&join(&[
        DUMP.header().raw(&[0xee; 12]).sized(),
        DUMP.lines(0x100, &[(0xf0, 3, b"a.js"), (0x110, 0, b"a.js")]).raw(&[0; 5]).sized(),
        DUMP.record(4, 1).raw(&[0; 24]).sized(),
        DUMP.record(99, 1).raw(b"new").sized(),
        DUMP.record(3, 1),
        DUMP.load(10, 1, 0x100..0x110, "f").raw(&[0; 3]).sized(),
        DUMP.load(11, 2, 0x108..0x108, "empty"),
    ]));
    assert_eq!(damage, []);
    assert_eq!([0x108, 0x110].map(|address| place(&timeline, 11, address)), ["f+8", "-"]);
    assert_eq!(source(&timeline, 11, 0x100), "a.js:3");
}

#[test]
fn a_tombstone_takes_its_own_lines_with_it() {
    let (timeline, damage) = read(&join(&[
        DUMP.header(),
        DUMP.lines(0x100, &[(0x100, 3, b"a.js")]),
        DUMP.load(10, 1, 0x100..0x110, "[freed]"),
        DUMP.load(20, 2, 0x100..0x110, "f"),
    ]));
    assert_eq!(damage, []);
    assert_eq!(place(&timeline, 10, 0x100), "-");
    assert_eq!(source(&timeline, 20, 0x100), "?:?");
}

#[test]
fn a_damaged_field_costs_only_its_record() {
    for (part, field, value, complaint) in [
        (LINES, "count", u64::MAX, "line table"),
        (LINES, "entry", 0x203, "order of the line table"),
        (LINES, "address", 0x999, "not for the code that is loaded next"),
        (LOAD, "code size", 17, "left for the code"),
        (LOAD, "code size", 1 << 60, "left for the code"),
        (LOAD, "code size", u64::MAX, "code address or size"),
        (LOAD, "address", u64::MAX, "code address or size"),
        (MOVE, "index", 77, "code 77 is not loaded"),
        (MOVE, "code size", 1 << 40, "changes its code's size"),
        (MOVE, "address", u64::MAX, "code address or size"),
    ] {
        let mut parts = example(DUMP);
        parts[part] = parts[part].clone().set(field, value);
        let (timeline, damage) = read(&join(&parts));
        assert_eq!(damage[0].offset, offset_of(&parts, part), "{field}");
        assert!(damage[0].message.contains(complaint), "{field}: {damage:?}");
        assert_eq!(
            [0x100, 0x400].map(|address| place(&timeline, 40, address)),
            ["first+0", "last+0"]
        );
    }
}

#[test]
fn an_impossible_record_size_keeps_what_precedes_it() {
    for size in [0, 15, u32::MAX] {
        let mut parts = example(DUMP);
        parts[LOAD] = parts[LOAD].clone().set("size", size.into());
        let (timeline, damage) = read(&join(&parts));
        assert_eq!(damage.iter().map(|d| d.offset).collect::<Vec<_>>(), [offset_of(&parts, LOAD)]);
        assert_eq!([0x100, 0x400].map(|address| place(&timeline, 40, address)), ["first+0", "-"]);
    }
}

#[test]
fn every_truncation_keeps_the_whole_records_and_says_where_it_is() {
    let parts = example(DUMP);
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
fn another_kind_of_file_is_an_error() {
    let error = |file: &[u8]| Timeline::default().add_bytes(Format::Jitdump, file).unwrap_err();
    assert_eq!(
        error(b"\x1b[31mELF!").to_string(),
        r#"not a jitdump: the file starts with "\x1b[31mELF""#
    );
}

#[test]
fn a_wrong_version_or_header_size_is_a_warning() {
    for (field, value, offset) in
        [("version", 2, 4), ("size", 8, 8), ("size", 48, 8), ("size", 9999, 8)]
    {
        let mut parts = example(DUMP);
        parts[0] = DUMP.header().set(field, value);
        let (timeline, damage) = read(&join(&parts));
        assert_eq!(damage.iter().map(|it| it.offset).collect::<Vec<_>>(), [offset], "{value}");
        assert_eq!(place(&timeline, 10, 0x100), "first+0");
    }
}

#[test]
fn a_load_that_turns_into_a_tail_of_zeros_names_nothing() {
    let parts = example(DUMP);
    let (mut file, last) = (join(&parts), offset_of(&parts, parts.len() - 1));
    file.truncate(last as usize + 56 + "la".len());
    file.resize(4096, 0);
    let (timeline, damage) = read(&file);
    assert_eq!(damage.iter().map(|it| it.offset).collect::<Vec<_>>(), [last]);
    assert_eq!([0x100, 0x400].map(|address| place(&timeline, 40, address)), ["first+0", "-"]);
}

#[test]
fn warnings_past_the_limit_are_counted() {
    let mut parts = vec![DUMP.record(0, 1); 251];
    parts[0] = DUMP.header();
    parts.push(Fields::default().raw(b"cut"));
    let (_, damage) = read(&join(&parts));
    assert_eq!(damage.len(), 102);
    assert_eq!(damage[100].to_string(), "at byte 1640: 150 more records from here on are damaged");
    assert_eq!(damage[101].message, "the file ends 3 bytes into a record");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn linux_perf_data_reads_the_same_names_and_lines(
        big_endian: bool,
        functions in vec(("[ -Z]{0,12}", 0..200u64, 16..40u64, btree_map(0..16u64, 1..99u32, 0..5)), 1..8),
    ) {
        let dump = Dump { big_endian };
        let mut parts = vec![dump.header()];
        for (index, (name, start, size, lines)) in (1..).zip(&functions) {
            let entries = lines.iter().map(|(offset, &line)| (start + offset, line, name.as_bytes()));
            parts.push(dump.lines(*start, &entries.collect::<Vec<_>>()));
            parts.push(dump.load(index * 10, index, *start..start + size, name));
            parts.push(dump.moved(index * 10 + 5, index, *start, start + 7..start + 7 + size));
        }
        let file = join(&parts);
        let (timeline, _) = read(&file);

        let mut peer = JitDumpReader::new(&file[..]).unwrap();
        let (mut table, mut name, mut bytes_compared) = (None, Vec::new(), 0);
        while let Some(record) = peer.next_record().unwrap() {
            let (pid, old_start, start, size) = match record.parse().unwrap() {
                JitDumpRecord::CodeDebugInfo(info) => {
                    let entries = info.entries.iter();
                    let owned = entries.map(|e| (e.code_addr, e.line, e.file_path.as_slice().to_vec()));
                    table = Some(owned.collect::<Vec<_>>());
                    continue;
                }
                JitDumpRecord::CodeLoad(load) => {
                    name = load.function_name.as_slice().to_vec();
                    (load.pid, load.code_addr, load.code_addr, load.code_bytes.len() as u64)
                }
                JitDumpRecord::CodeMove(to) => (to.pid, to.old_code_addr, to.new_code_addr, to.code_size),
                other => panic!("{other:?}"),
            };
            for offset in 0..size {
                let ours = timeline.resolve(pid, record.timestamp, start + offset).unwrap();
                let entry = table.iter().flatten().rfind(|entry| entry.0 <= old_start + offset);
                prop_assert_eq!((ours.name(), ours.offset()), (&name[..], offset));
                prop_assert_eq!(ours.line(), entry.map(|entry| entry.1));
                let file = entry.map(|entry| &entry.2[..]).filter(|file| !file.is_empty());
                prop_assert_eq!(ours.source_file(), file);
                bytes_compared += 1;
            }
        }
        prop_assert_eq!(bytes_compared, 2 * functions.iter().map(|function| function.2).sum::<u64>());
    }
}

#[test]
fn no_damaged_byte_costs_an_earlier_record() {
    let parts = example(DUMP);
    for at in offset_of(&parts, LINES) as usize..join(&parts).len() {
        for byte in [0, 1, 0x7f, 0xff] {
            let mut file = join(&parts);
            file[at] = byte;
            assert_eq!(place(&read(&file).0, 10, 0x101), "first+1", "{byte} at {at}");
        }
    }
}
