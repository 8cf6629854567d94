//! Views by source function, callers and callees, and what the exports say of lines and of code over time.

use jitproof_profile::view::{self, By, Diff, Measure, Neighbours};

use super::*;

/// The function with each name has that many samples.
fn with_functions(functions: &[(&str, u64)]) -> Folder {
    let (mut data, mut loads) = (PerfData::new(), Vec::new());
    for (&(name, count), index) in functions.iter().zip(1..) {
        data.samples(count, 150, 0x1000 * index);
        loads.push(DUMP.load(100, index, 0x1000 * index..0x1000 * index + 16, name));
    }
    let mut folder = Folder::of(&data).with_dump(&loads);
    (folder.options.is_by_source, folder.options.detail) = (true, Detail::Functions);
    folder
}

/// `name before after` for each row, and `*` if it is marked.
fn changes(before: &[(&str, u64)], after: &[(&str, u64)]) -> Vec<String> {
    let (mut json, [before, after]) =
        (Vec::new(), [before, after].map(|it| with_functions(it).open()));
    Diff::new(&before, &after, Measure::Share).unwrap().write_json(&mut json).unwrap();
    let json: Value = serde_json::from_slice(&json).unwrap();
    let mut rows = Vec::from_iter(json["rows"].as_array().unwrap().iter().map(|row| {
        let mark = if row["significant"] == true { " *" } else { "" };
        format!(
            "{} {} {}{mark}",
            row["name"].as_str().unwrap(),
            row["before"]["samples"],
            row["after"]["samples"]
        )
    }));
    rows.sort();
    rows
}

#[test]
fn the_tiers_of_a_function_are_one_row_and_its_namesakes_are_not() {
    let functions = [
        ("JS:*f /a.js:2:5", 5),
        ("JS:^f /a.js:2:5", 4),
        ("JS:*f /a.js:9:5", 3),
        ("JS:* /a.js:7:1", 2),
    ];
    let folder = with_functions(&functions);
    folder.assert_rows("f 9, f 3, (anonymous) 2");
    assert_eq!(folder.folded(), "(anonymous)  a.js:7 2\nf  a.js:2 9\nf  a.js:9 3\n");
}

#[test]
fn an_added_line_another_tier_or_another_engine_is_no_change() {
    let before = [("JS:*f /a.js:2:5", 600), ("JS:*g /a.js:5:5", 300), ("JS:^g /a.js:5:5", 100)];
    for after in [
        [("JS:*f /a.js:3:5", 600), ("JS:+g /a.js:6:5", 400)],
        [("Ion: f (/b.js:2:5)", 600), ("Baseline: outer/g (/b.js:5:5)", 400)],
        [("JSC-FTL: f#C01qWQ", 600), ("JSC-DFG: g#A01qWQ", 400)],
    ] {
        assert_eq!(changes(&before, &after), ["f 600 600", "g 400 400"]);
    }
}

#[test]
fn namesakes_in_two_files_are_compared_each_with_its_own() {
    let before = [("JS:*run /1/a.js:2:5", 800), ("JS:*run /1/b.js:2:5", 200)];
    let after = [("JS:*run /2/a.js:3:5", 200), ("JS:*run /2/b.js:2:5", 800)];
    assert_eq!(changes(&before, &after), ["run 200 800 *", "run 800 200 *"]);
}

#[test]
fn an_interpreters_time_is_that_of_the_function_that_it_runs() {
    let mut data = PerfData::new();
    data.stack(150, &[B.start, A.start + 1]).stack(150, &[A.start, A.start + 1]);
    let loads =
        [DUMP.load(100, 1, A, "JS:~f /a.js:2:5"), DUMP.load(100, 2, B, "BytecodeHandler:Add")];
    let mut folder = Folder::of(&data).with_dump(&loads);
    folder.options.is_by_source = true;
    folder.assert_rows("f 2");
}

#[test]
fn callers_and_callees_count_each_sample_once() {
    let [main, f, g, h] = [0x1000, 0x2000, 0x3000, 0x4000].map(|it| it + 1);
    let mut data = PerfData::new();
    for stack in [
        &[f, main][..],
        &[f, main],
        &[h, f, main],
        &[f, g, main],
        &[h, f, f, f, g, main],
        &[h, main],
    ] {
        data.stack(150, stack);
    }
    let profile =
        Folder::of(&data).with(MAP_NAME, "1000 9 main\n2000 9 f\n3000 9 g\n4000 9 h\n").open();
    let rows = |neighbours: Result<_, _>| {
        let json =
            json_of(&profile, &ReportOptions { neighbours: neighbours.ok(), ..Default::default() });
        let row =
            |it: &Value| format!("{} {} {}", it["name"].as_str().unwrap(), it["self"], it["total"]);
        Vec::from_iter(json["rows"].as_array().unwrap().iter().map(row))
    };
    assert_eq!(rows(Neighbours::callers(&profile, "f")), ["main 2 3", "g 1 2", "f 0 1"]);
    assert_eq!(rows(Neighbours::callees(&profile, "f")), ["h 2 2", "f 0 1"]);
    assert!(
        Neighbours::callers(&profile, "absent").is_err() && profile.lack_of_callers().is_none()
    );
}

#[test]
fn a_view_that_lacks_lines_or_callers_says_why() {
    let mut folder = Folder::of(&reuse()).with(MAP_NAME, "1000 2000 mapped\n");
    folder.options.detail = Detail::Lines;
    let profile = folder.open();
    let warnings =
        Report::new(&profile, &ReportOptions { by: By::Line, ..Default::default() }).warnings();
    assert!(
        warnings[0]
            .starts_with("100% of the samples are in code with no lines: a perf map has none")
    );
    assert!(profile.lack_of_callers().is_some_and(|it| it.contains("-g")));
}

#[test]
fn a_file_name_that_v8_has_garbled_is_taken_from_the_codes_name() {
    let mut data = PerfData::new();
    data.samples(2, 150, A.start).samples(1, 150, A.start + 8);
    for names in [
        [&b"ls\x10\0\0\0\0\0js"[..]; 2],
        [&b"\x18\xb1\x01\x7f=\x8d\xc3.js"[..]; 2],
        [b"\0\0\0\0\0\0\0\0\0\0", b"\xff"],
    ] {
        let lines = DUMP.lines(A.start, &[(A.start, 3, names[0]), (A.start + 8, 4, names[1])]);
        let folder =
            Folder::of(&data).with_dump(&[lines, DUMP.load(100, 1, A, "JS:*f /app/ab.js:2:5")]);
        let rows = rows_of(&folder.json(&ReportOptions { by: By::Line, ..Default::default() }));
        assert_eq!(rows.replace("JS:*f /app/ab.js:2:5  ", ""), "/app/ab.js:3 2, /app/ab.js:4 1");
    }
}

#[test]
fn the_firefox_export_has_lines_addresses_and_a_marker_for_each_event() {
    let mut data = PerfData::new();
    data.samples(1, 50, B.start).samples(1, 150, A.start + 8);
    let mut folder = Folder::of(&data).with_dump(&[
        DUMP.lines(A.start, &[(A.start, 3, b"a.js"), (A.start + 8, 4, b"a.js")]),
        DUMP.load(100, 1, A, "JS:*f a.js:2:5"),
        DUMP.moved(200, 1, A.start, B),
        DUMP.load(300, 2, B, "[freed]"),
    ]);
    folder.options.detail = Detail::LinesAndAddresses;
    let mut json = Vec::new();
    view::firefox(&folder.open(), &mut json).unwrap();
    let json: Value = serde_json::from_slice(&json).unwrap();
    let thread = &json["threads"][0];
    let text =
        |index: &Value| thread["stringArray"][index.as_u64().unwrap() as usize].as_str().unwrap();
    assert_eq!(
        [&thread["frameTable"]["line"][1], &thread["frameTable"]["address"][1]],
        [4, A.start + 8]
    );
    assert_eq!(text(&thread["funcTable"]["fileName"][1]), "a.js");
    assert_eq!(
        Vec::from_iter(thread["markers"]["name"].as_array().unwrap().iter().map(text)),
        ["Compile", "Move", "Free"]
    );
    assert_eq!(
        [&thread["markers"]["data"][2]["name"], &thread["markers"]["data"][2]["tier"]],
        ["JS:*f a.js:2:5", "TurboFan"]
    );
}
