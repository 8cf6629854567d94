//! The options of the commands that read a recording. `tests/profile` makes real ones.

use std::fs;
use std::process::Stdio;

use crate::sandbox::{Sandbox, assert_has};

fn with_recording() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("run", include_bytes!("../../../profile/tests/fixtures/v3.samples"));
    sandbox
}

#[test]
fn json_has_the_contracts_keys_and_every_row() {
    let sandbox = with_recording();
    sandbox.write("windows", format!("spin 0 {}\n", u64::MAX));
    let json = sandbox.exits(0, "report run --format json --top 1 --windows windows").json();
    assert_eq!([&json["schema"], &json["samples"], &json["ambiguous"]], [1, 40, 0]);
    assert_eq!(["right", "wrong", "unnamed"].map(|key| &json["windows"][key]), [34, 0, 0]);
    let rows = json["rows"].as_array().unwrap();
    assert!(rows[0]["name"] == "opt:spin#11" && rows[0]["jit"] == true, "{json}");
    assert_eq!([&rows[0]["self"], &rows[0]["total"]], [34, 34]);
    assert_eq!(rows.iter().map(|row| row["self"].as_u64().unwrap()).sum::<u64>(), 40);
}

#[test]
fn a_time_range_splits_the_samples() {
    let sandbox = with_recording();
    let samples = |range| {
        let json = sandbox.exits(0, &format!("report run --format json --time {range}")).json();
        json["samples"].as_u64().unwrap()
    };
    let (early, late) = (samples("..0.03"), samples("0.03.."));
    assert!(early > 0 && late > 0 && early + late == 40, "{early} and {late}");
    assert_eq!(samples("0..1000"), 40);
}

#[test]
fn a_choice_that_leaves_nothing_is_warned_of() {
    let sandbox = with_recording();
    sandbox.write("windows", "spin 1 2\rspin 3 4\r");
    assert_has(&sandbox.exits(0, "report run --windows windows").stderr, "no sample is scored");
    assert_has(&sandbox.exits(0, "report run --time 900..").stderr, "choose an earlier time");
}

#[test]
fn a_file_gets_what_stdout_would() {
    let sandbox = with_recording();
    let formats = ["table", "json", "folded", "svg", "firefox"];
    let reports = formats.map(|format| format!("report run --format {format}"));
    let others = ["annotate run", "annotate run --format html", "diff run run --format json"];
    for command in reports.iter().map(String::as_str).chain(others) {
        assert_eq!(sandbox.exits(0, &format!("{command} -o out")).stdout, "");
        let written = fs::read_to_string(sandbox.path("out")).unwrap();
        assert_eq!(written, sandbox.exits(0, command).stdout, "{command}");
        assert!(
            written.contains(if command.starts_with("diff") { "\"spin\"" } else { "opt:spin#11" })
                && !written.contains('\x1b'),
            "{command}"
        );
    }
}

#[test]
fn a_reader_that_has_left_is_no_error() {
    let sandbox = with_recording();
    for format in ["table", "json", "pprof", "firefox"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut report = sandbox.jitproof(&format!("report run --format {format}"));
        sandbox.finish(0, report.stdout(writer).stderr(Stdio::piped()));
    }
}

#[test]
fn bad_usage_is_refused_with_its_cause_and_nothing_is_lost() {
    let sandbox = with_recording();
    sandbox.write("old", "was;kept 1\n");
    sandbox.write("jit-1.dump", "DTiJ");
    fs::hard_link(sandbox.path("run"), sandbox.path("link")).unwrap();
    for (args, cause) in [
        ("report absent -o old", "absent: "),
        ("report . ", "it is a folder"),
        ("report old", "make one with `jitproof record`"),
        ("report run --jit absent", "absent: "),
        ("report run --jit run", "it seems to be a recording"),
        ("report run --windows old", "old: line 1 is not"),
        ("report run --time 2", "such as 0.5..2"),
        ("report run --time 2..1", "it must end after it starts"),
        ("report run --time nan..", "give seconds"),
        ("report run --event cycles", "only cpu-clock, page-faults"),
        ("report run --format svg --by line", "go with --format table or json"),
        ("report run --format svg --time 900..", "no samples to draw"),
        ("report run -o run", "would overwrite the input"),
        ("report run -o link", "would overwrite the input"),
        ("report run -o jit-1.dump", "jit-1.dump is not a result"),
        ("record -o - -- true", "name a file"),
        ("annotate run --function absent", "no sample is in a function named like `absent`"),
        ("diff run old", "old: not a recording"),
        ("lint old --recording absent", "absent: "),
        ("record", "--pid <PID>"),
        ("record --pid 1 -- true", "cannot be used with"),
        ("record --event bogus -- true", "bogus"),
        ("record -o absent/out -- true", "cannot write to absent/out"),
    ] {
        sandbox.refuses(args, cause);
    }
    assert_eq!(fs::read_to_string(sandbox.path("old")).unwrap(), "was;kept 1\n");
    assert_has(&sandbox.exits(0, "annotate run").stderr, "too few samples");
}
