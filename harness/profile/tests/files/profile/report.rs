//! What a report counts.

use std::time::Duration;

use jitproof_profile::view::{By, Report, ReportOptions, Windows};
use serde_json::json;

use super::perf_data::{CPU_CLOCK, PAGE_FAULTS, PerfData};
use super::*;
use crate::assemble::journal;

fn by(by: By) -> ReportOptions {
    ReportOptions { by, ..Default::default() }
}

#[test]
fn a_reused_address_is_named_by_the_time() {
    let folder = Folder::of(&reuse()).with_dump(&reuse_loads(DUMP));
    folder.assert_rows(REUSE_ROWS);
    let expected = "cpu-clock: 6 samples\n\n self  samples  function\n50.0%        3  first\n\
                    33.3%        2  second\nand 1 more row\n";
    assert_eq!(plain(&Report::new(&folder.open(), &by(By::Function)).table(2)), expected);
}

#[test]
fn a_map_with_several_names_for_an_address_is_not_guessed_from() {
    let map = "1000 100 first\n2000 100 other\n1000 100 second\n2000 100 other\n";
    let json = Folder::of(&reuse()).with(MAP_NAME, map).json(&by(By::Function));
    assert_eq!(rows_of(&json), "[ambiguous: first | second] 5, other 1");
    assert_eq!((&json["samples"], &json["ambiguous"]), (&json!(6), &json!(5)));
    assert_eq!(json["rows"][0]["candidates"], json!(["first", "second"]));
}

#[test]
fn a_map_names_only_what_the_dump_never_covered() {
    let loads = [DUMP.load(100, 1, A, "first"), DUMP.load(200, 2, A, "[freed]")];
    let folder = Folder::of(&reuse()).with_dump(&loads);
    let folder = folder.with(MAP_NAME, "1000 100 stale\n2000 100 other\n");
    folder.assert_rows("first 3, [unnamed 0x1008-0x1008] 2, other 1");
}

#[test]
fn code_with_no_name_is_grouped_by_address() {
    let mut data = PerfData::new();
    data.samples(2, 10, 0x5000).samples(2, 10, 0x5080).samples(3, 10, 0x9000);
    let rows = "[unnamed 0x5000-0x5080] 4, [unnamed 0x9000-0x9000] 3";
    Folder::of(&data).assert_warned(rows, "process 4242 ran generated code, but no jitdump");
}

#[test]
fn a_recursive_caller_counts_once_and_a_return_address_belongs_to_its_call() {
    let mut data = PerfData::new();
    data.stack(150, &[A.start, B.end, B.end]).stack(150, &[B.start, 0xdead_0000, A.start + 1]);
    let folder = Folder::of(&data).with_dump(&reuse_loads(DUMP));
    let rows = &folder.json(&by(By::Function))["rows"];
    let totals = [0, 1].map(|row| (rows[row]["name"].clone(), rows[row]["total"].clone()));
    assert_eq!(totals, [(json!("other"), json!(2)), (json!("first"), json!(1))]);
    assert_eq!(folder.folded(), "[cut];other 1\nother;other;first 1\n");
}

#[test]
fn rows_can_be_lines_addresses_tiers_or_threads() {
    let mut data = PerfData::new();
    data.name(1, "main", false).samples(3, 150, A.start + 1);
    data.tid = 7;
    data.name(1, "worker", false).samples(2, 150, A.start + 0x21).samples(1, 150, B.start);
    let lines = [(A.start, 4, &b"a.js"[..]), (A.start + 0x20, 9, b"a.js"), (A.end, 9, b"a.js")];
    let folder = Folder::of(&data).with_dump(&[
        DUMP.lines(A.start, &lines),
        DUMP.load(100, 1, A, "JS:*f"),
        DUMP.load(100, 2, B, "JS:^g"),
    ]);
    for (rows_by, rows) in [
        (By::Line, "JS:*f  a.js:4 3, JS:*f  a.js:9 2, JS:^g 1"),
        (By::Address, "0x1001  JS:*f+0x1 3, 0x1021  JS:*f+0x21 2, 0x2000  JS:^g+0x0 1"),
        (By::Tier, "TurboFan 5, Sparkplug 1"),
        (By::Thread, "worker 4242/7 3, main 4242/4242 3"),
    ] {
        assert_eq!(rows_of(&folder.json(&by(rows_by))), rows);
    }
}

#[test]
fn a_journal_gives_moves_frees_and_tiers() {
    let file = join(&[
        journal::header(),
        journal::load(100, 1, "mover", &[A]),
        journal::moved(200, 1, &[B]),
        journal::freed(300, 1),
    ]);
    let mut data = reuse();
    data.samples(4, 350, B.start);
    let folder = Folder::of(&data).with(JOURNAL_NAME, file);
    folder.assert_rows("[unnamed 0x2000-0x2000] 4, mover 4, [unnamed 0x1008-0x1008] 2");
    assert_eq!(rows_of(&folder.json(&by(By::Tier))), "unnamed 6, opt 4");
}

#[test]
fn time_is_counted_from_the_first_sample() {
    let mut folder = Folder::of(&reuse()).with_dump(&reuse_loads(DUMP));
    folder.options.until = Some(Duration::from_nanos(100));
    folder.assert_rows("first 3");
    (folder.options.from, folder.options.until) = (Duration::from_nanos(100), None);
    folder.assert_rows("second 2, other 1");
}

#[test]
fn each_event_has_a_column_and_counts_by_its_periods() {
    let mut data = reuse();
    (data.events, data.event, data.period) = (vec![CPU_CLOCK, PAGE_FAULTS], 1, 1);
    data.samples(2, 150, A.start).period = 98;
    data.samples(1, 150, B.start);
    let mut folder = Folder::of(&data).with_dump(&reuse_loads(DUMP));
    let table = plain(&Report::new(&folder.open(), &by(By::Function)).table(9));
    assert!(table.contains("cpu-clock  samples  page-faults  samples  function\n"), "{table}");
    assert!(table.contains("    16.7%        1        98.0%        1  other\n"), "{table}");
    let faults = &folder.json(&by(By::Function))["rows"][2]["events"]["page-faults"];
    assert_eq!((&faults["self"], &faults["self_weight"]), (&json!(1), &json!(98)));

    folder.options.event = Some("page-faults".into());
    folder.assert_rows("other 1, first 2, second 0");
    assert_eq!(folder.folded(), "first 2\nother 98\n");
    folder.options.event = Some("cycles".into());
    let error = Profile::open(folder.path("perf.data"), &folder.options).unwrap_err().to_string();
    assert!(error.ends_with("it has no event `cycles`, only cpu-clock, page-faults"), "{error}");
}

#[test]
fn windows_match_whole_identifiers() {
    let mut data = PerfData::new();
    data.samples(5, 150, A.start).samples(3, 250, A.start).samples(2, 150, 0x9000);
    data.samples(1, 150, B.start).samples(4, 900, A.start);
    let loads = [DUMP.load(100, 1, A, "JS:*gen_19 a.js"), DUMP.load(100, 2, B, "Builtin:Add")];
    let mut options = by(By::Function);
    let text = "\u{feff}# a comment\r\ngen_19\t100  199\r\n\r\ngen_1 200 299";
    options.windows = Some(Windows::parse(text.as_bytes()).unwrap());
    assert_eq!(
        Folder::of(&data).with_dump(&loads).json(&options)["windows"],
        json!({"right": 5, "wrong": 3, "unnamed": 2, "other": 1, "outside": 4})
    );
}

#[test]
fn a_bad_line_of_windows_is_named() {
    for (text, message) in [
        ("a 1 2\nb 3\n", "line 2 is not `NAME START_NS END_NS`"),
        ("a 2 1\n", "the window on line 1 ends before it starts"),
        ("\n", "there is no line"),
        ("PERFILE2\0", "it seems to be a perf.data"),
    ] {
        let error = Windows::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_window_is_scored_however_it_is_spelled_or_else_named_in_a_warning() {
    let mut data = PerfData::new();
    data.samples(2, 150, A.start).samples(1, 250, B.start);
    let folder = Folder::of(&data)
        .with_dump(&[DUMP.load(100, 1, A, "JS:*#priv a.js"), DUMP.load(100, 2, B, "g")]);
    let score = |text: &[u8]| {
        let options =
            ReportOptions { windows: Some(Windows::parse(text).unwrap()), ..Default::default() };
        (
            folder.json(&options)["windows"]["right"].take(),
            Report::new(&folder.open(), &options).warnings().concat(),
        )
    };
    let plain = "# g 100 199\n#priv 100 199\ng 200 299\n";
    for text in [plain.into(), utf_16(plain), "\"#priv\",100,199\r\n,,\r\n'g';200;299".into()] {
        assert_eq!(score(&text), (json!(3), String::new()));
    }
    assert!(score(b"#priv 100 199\nh 200 299").1.contains("window of `h` are not scored"));
}
