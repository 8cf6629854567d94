use std::fs;

use crate::sandbox::{Sandbox, assert_has};

const SCHEMA_1: &str = include_str!("../../../judge/fixtures/report-1.json");
const CHECK: &str = "check --consumer builtin --level function --format json";

#[test]
fn two_machines_of_one_platform_get_a_column_each() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("all")).unwrap();
    let west = sandbox.exits(1, &format!("{CHECK} --scenario move --fault drop-move --host west"));
    sandbox.write("all/a.json", west.stdout);
    sandbox.exits(0, &format!("{CHECK} --scenario static --scenario move --host east --out all"));
    sandbox.write("all/check-1/static.builtin.journal/profile.json", "a consumer's own");
    sandbox.write("all/._a.json", "an archiver's own");

    let table = sandbox.exits(1, "merge all --html page.html").stdout;
    assert_has(&table, "east west static pass move pass UNEXPECTED");
    assert_has(&table, "Note: on west, the fault drop-move is planted");
    let page = fs::read_to_string(sandbox.path("page.html")).unwrap();
    assert_has(&page, "--scenario move --consumer builtin --level function --fault drop-move");

    let json = sandbox.exits(1, "merge all --format json").stdout;
    sandbox.write("merged.json", &json);
    assert_eq!(sandbox.exits(1, "merge merged.json merged.json --format json").stdout, json);
    assert!(!sandbox.exits(0, "merge all/check-1").stdout.contains("east"));
}

#[test]
fn a_conflict_exits_2_and_names_both_files() {
    let sandbox = Sandbox::new();
    sandbox.write("a.json", SCHEMA_1);
    sandbox
        .write("b.json", SCHEMA_1.replacen("\"verdict\": \"pass\"", "\"verdict\": \"error\"", 1));
    sandbox.refuses("merge a.json b.json", "b.json: static::builtin::stack::fp on linux-x86_64 is");
    sandbox.refuses("merge a.json b.json", "in a.json. If the reports are from two machines");
}

#[test]
fn bad_input_exits_2_and_names_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("good.json", SCHEMA_1);
    sandbox.write("cut.json", &SCHEMA_1[..100]);
    sandbox.write("new.json", "{\"schema\": 7}");
    sandbox.write("table.txt", "scenario  builtin");
    for (args, cause) in [
        ("", "FILE_OR_DIR"),
        ("good.json absent.json", "cannot read absent.json"),
        ("good.json cut.json", "cut.json: it is not JSON: EOF while parsing an object at line 6"),
        ("new.json", "new.json: this jitproof reads schema 1, not 7"),
        ("table.txt", "table.txt: it is not JSON"),
        ("good.json bin", "bin: there is no .json file in this folder"),
        ("--html good.json cut.json", "good.json is not a result"),
        ("table.txt --html ./table.txt", "--html would overwrite ./table.txt"),
    ] {
        sandbox.refuses(&format!("merge {args}"), cause);
    }
    assert_eq!(fs::read_to_string(sandbox.path("good.json")).unwrap(), SCHEMA_1);
    #[cfg(unix)]
    sandbox.refuses("merge /dev/zero", "64 MiB at most");
}

#[test]
fn reports_in_which_no_cell_ran_exit_2() {
    let sandbox = Sandbox::new();
    let skipped = sandbox.exits(2, "check --scenario static --consumer perf-map --format json");
    sandbox.write("a.json", skipped.stdout);
    let printed = sandbox.exits(2, "merge a.json --html page.html");
    assert_has(&printed.stdout, "perf-map: perf is not installed");
    assert_has(&printed.stderr, "no cell ran");
}

#[test]
fn the_table_wraps_at_the_width_that_columns_states() {
    let sandbox = Sandbox::new();
    sandbox.write("a.json", SCHEMA_1);
    let blocks = |columns| {
        let table = sandbox.finish(1, sandbox.jitproof("merge a.json").env("COLUMNS", columns));
        table.stdout.lines().filter(|line| line.starts_with("scenario")).count()
    };
    assert_eq!(["200", "50", "0", "wide"].map(blocks), [1, 2, 1, 1]);
}

#[test]
fn a_survey_is_one_file_that_merge_takes_and_says_whether_it_had_a_pmu() {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        sandbox.exits(0, "survey --host mine --scenario static");
    }
    let report = sandbox.exits(0, "merge jitproof-survey.json --format json").json();
    let passed_on = |host: &str| {
        report["cells"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["host"] == host && it["verdict"] == "pass")
    };
    assert!(
        passed_on("mine")
            && passed_on("mine+cycles")
                != report["notes"].to_string().contains("no hardware event"),
        "{report:#}"
    );
}
