use std::time::{Duration, SystemTime};

use jitproof_profile::view::{AnnotateOptions, Annotation};

use super::*;

/// `nop; again: call B; dec rdi; jne again; ret`, for this address.
fn x86_loop(address: u64) -> Vec<u8> {
    let distance = (B.start.wrapping_sub(address + 6) as u32).to_le_bytes();
    [&b"\x90\xe8"[..], &distance, b"\x48\xff\xcf\x75\xf6\xc3"].concat()
}

fn load(time_ns: u64, index: u64, address: u64, name: &str, code: &[u8]) -> Fields {
    let mut load = DUMP.load(time_ns, index, address..address + code.len() as u64, name);
    load.bytes.truncate(load.bytes.len() - code.len());
    load.raw(code)
}

fn annotation(folder: &Folder, function: Option<&str>) -> Annotation {
    let options = AnnotateOptions { function: function.map(String::from), ..Default::default() };
    Annotation::new(&folder.open(), &options).unwrap()
}

fn text(folder: &Folder) -> String {
    plain(&annotation(folder, None).text())
}

fn headings(text: &str) -> Vec<&str> {
    text.lines().filter(|line| line.starts_with("Region ")).collect()
}

#[test]
fn a_loop_has_shares_an_arrow_a_named_call_and_its_source() {
    let mut data = PerfData::new();
    data.samples(750, 150, A.start + 6).samples(250, 150, A.start + 9);
    let lines =
        [(0, 1), (6, 2), (12, 2)].map(|(at, line)| (A.start + at, line, &b"/gone/a.js"[..]));
    let folder = Folder::of(&data).with("a.js", "helper();\n  while (--n);\n").with_dump(&[
        DUMP.load(100, 1, B, "helper"),
        DUMP.lines(A.start, &lines),
        load(100, 2, A.start, "JS:*spin", &x86_loop(A.start)),
    ]);
    set_modified(&folder.path("a.js"), SystemTime::UNIX_EPOCH);
    insta::assert_snapshot!(text(&folder));
    assert_eq!(annotation(&folder, None).warnings(), [""; 0]);

    set_modified(&folder.path("a.js"), SystemTime::now() + Duration::from_secs(60));
    assert!(text(&folder).contains("; a.js:2\n"), "{}", text(&folder));
    assert!(annotation(&folder, None).warnings()[0].contains("may have been edited"));
}

#[test]
fn aarch64_is_disassembled_on_any_host() {
    // again: bl B; subs x0, x0, #1; b.ne again; ret
    let code = [0x9400_0400_u32, 0xf100_0400, 0x54ff_ffc1, 0xd65f_03c0].map(u32::to_le_bytes);
    let file = join(&[
        DUMP.header().set("machine", 183),
        DUMP.load(100, 1, B, "helper"),
        load(100, 2, A.start, "spin", code.as_flattened()),
    ]);
    let folder = Folder::of(PerfData::new().samples(9, 150, A.start + 4)).with(DUMP_NAME, file);
    insta::assert_snapshot!(text(&folder));
    assert!(annotation(&folder, None).warnings()[0].starts_with("too few samples: with 9 samples"));
}

#[test]
fn two_occupants_of_an_address_are_never_mixed_even_under_one_name() {
    let mut data = PerfData::new();
    data.samples(3, 150, A.start).samples(1, 250, A.start);
    let text = text(&Folder::of(&data).with_dump(&[
        load(100, 1, A.start, "f", b"\x48\xff\xc7\xc3"),
        load(200, 2, A.start, "f", b"\x48\xff\xcf\xc3"),
    ]));
    assert_eq!(headings(&text), ["Region 1: 75.0% in f", "Region 2: 25.0% in f"]);
    for (share, instruction) in [("75.00%", "inc"), ("25.00%", "dec")] {
        let line = text.lines().find(|line| line.contains(share)).unwrap();
        assert!(line.contains(instruction), "{text}");
    }
    assert!(text.contains("version 2 of 2"), "{text}");
}

#[test]
fn a_moved_function_is_shown_once_however_its_move_was_announced() {
    let (mut data, moved_to) = (PerfData::new(), 0x3000);
    data.samples(3, 150, A.start + 6).samples(5, 250, moved_to + 6);
    for move_record in [
        DUMP.moved(200, 2, A.start, moved_to..moved_to + 12),
        load(200, 3, moved_to, "spin", &x86_loop(moved_to)),
    ] {
        let first = load(100, 2, A.start, "spin", &x86_loop(A.start));
        let records = [DUMP.load(100, 1, B, "helper"), first, move_record];
        let text = text(&Folder::of(&data).with_dump(&records));
        assert_eq!(headings(&text), ["Region 1: 100.0% in spin"]);
        assert!(text.contains("call helper") && text.contains("100.00%"), "{text}");
    }
}

#[test]
fn a_function_is_chosen_by_its_name_then_by_a_word_then_by_a_part() {
    let names = ["gen_1", "JS:*gen_2", "JS:*gen_29"];
    let (mut data, mut loads) = (PerfData::new(), Vec::new());
    for (name, index) in names.into_iter().zip(1..) {
        data.samples(1, 150, 0x1000 * index);
        loads.push(load(100, index, 0x1000 * index, name, b"\xc3"));
    }
    let folder = Folder::of(&data).with_dump(&loads);
    for (wanted, count) in [("gen_1", 1), ("gen_2", 1), ("*gen", 2)] {
        assert_eq!(headings(&plain(&annotation(&folder, Some(wanted)).text())).len(), count);
    }
    let options = AnnotateOptions { function: Some("absent".into()), ..Default::default() };
    let error = Annotation::new(&folder.open(), &options).unwrap_err().to_string();
    assert!(error.contains("no sample is in a function named like `absent`"), "{error}");
}

#[test]
fn code_with_no_bytes_is_listed_by_address_with_the_reason() {
    let text = text(&Folder::of(&reuse()).with(MAP_NAME, "1000 100 mapped\n"));
    for part in ["a map has no bytes", "nothing announced it", "0x1008"] {
        assert!(text.contains(part), "{text}");
    }
}
