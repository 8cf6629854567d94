//! The counts are held against `expected.json`, which another resolver wrote.

use std::fs;
use std::path::Path;

use jitproof_profile::Profile;
use jitproof_profile::view::{Report, ReportOptions, Windows};
use serde_json::{Value, json};

use crate::json_in;

type Check = fn(&Path);

pub(crate) const CASES: &[(&str, Check)] = &[
    ("bun/jsc", is_named_in_time),
    ("dotnet10/default", only_the_map_has_names),
    ("llvm14/lli-mcjit", is_named_in_time),
    ("node20/churn", only_the_dump_tells_the_generations_apart),
    ("node20/prof", is_named_in_time),
    ("openjdk17/map-at-exit", is_named_as_by_perf),
    ("wasmtime/map", is_ambiguous),
];

/// Of the files in `folder` whose names end so, besides the recording.
fn report(folder: &Path, ending: &str, options: &ReportOptions) -> Value {
    let copy = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(folder).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name == "perf.data" || name.ends_with(ending) {
            fs::copy(folder.join(&name), copy.path().join(name)).unwrap();
        }
    }
    let profile = Profile::open(copy.path().join("perf.data"), &Default::default()).unwrap();
    let mut json = Vec::new();
    Report::new(&profile, options).write_json(&mut json).unwrap();
    let json: Value = serde_json::from_slice(&json).unwrap();
    assert_eq!(json["samples"], expected(folder, "total_samples"));
    json
}

fn expected(folder: &Path, key: &str) -> Value {
    json_in(&folder.join("expected.json"))[key].take()
}

fn named_leaves(folder: &Path, ending: &str) -> Value {
    let report = report(folder, ending, &Default::default());
    let rows = report["rows"].as_array().unwrap().iter();
    let named = rows.filter(|row| row["kind"] == "named" && row["self"] != 0);
    named.map(|row| (row["name"].as_str().unwrap(), row["self"].clone())).collect()
}

fn is_named_in_time(folder: &Path) {
    assert_eq!(named_leaves(folder, ""), expected(folder, "time_aware_leaf_symbols"));
}

fn is_named_as_by_perf(folder: &Path) {
    assert_eq!(named_leaves(folder, ""), expected(folder, "jit_leaf_symbols"));
}

fn only_the_map_has_names(folder: &Path) {
    assert_eq!(named_leaves(folder, ".dump.xz"), expected(folder, "time_aware_leaf_symbols"));
    let named = named_leaves(folder, "");
    let count: u64 = named.as_object().unwrap().values().filter_map(Value::as_u64).sum();
    assert_eq!(count, expected(folder, "other_dsos")["[unknown]"], "perf names none of these");
}

fn only_the_dump_tells_the_generations_apart(folder: &Path) {
    is_named_in_time(folder);
    let options = ReportOptions {
        windows: Some(Windows::read(folder.join("stdout.txt")).unwrap()),
        ..Default::default()
    };
    let [by_dump, by_map] = [".dump.xz", ".map.xz"].map(|it| report(folder, it, &options));
    assert_eq!(by_dump["windows"]["right"], 2456);
    assert_eq!([&by_dump["windows"]["wrong"], &by_map["windows"]["wrong"]], [0, 0]);
    assert!(by_map["ambiguous"].as_u64() > Some(2000), "{}", by_map["ambiguous"]);
}

fn is_ambiguous(folder: &Path) {
    assert_eq!(named_leaves(folder, ""), json!({}));
    assert_eq!(
        report(folder, "", &Default::default())["ambiguous"],
        expected(folder, "jit_samples")
    );
}
