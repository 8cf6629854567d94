//! The adapters for VTune and uProf, against a script that stands in for both. These tests show what
//! jitproof does, and nothing of what the tools do.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::sandbox::{Printed, Sandbox, assert_has, names_in};

const TOOLS: [(&str, &str); 2] = [("vtune", "vtune"), ("uprof", "AMDuProfCLI")];

fn stand_in_at(path: &str) -> Sandbox {
    let (sandbox, script) = (Sandbox::new(), include_str!("fixtures/stand-in.sh"));
    sandbox.fake_perf(script);
    fs::create_dir_all(sandbox.path(path).parent().unwrap()).unwrap();
    fs::rename(sandbox.path("bin/perf"), sandbox.path(path)).unwrap();
    sandbox
}

/// The one cell of `consumer` on `reuse`. `env` steers the stand-in.
fn judge(sandbox: &Sandbox, code: i32, consumer: &str, env: &[(&str, &str)]) -> Value {
    let args =
        format!("check --scenario reuse --level function --format json --consumer {consumer}");
    let report = Printed::by(code, sandbox.jitproof(&args).envs(env.iter().copied())).json();
    report["cells"][0].clone()
}

/// What the stand-in was asked, with the recording's folder as `DIR` and this program as `VM`.
fn calls(sandbox: &Sandbox) -> Vec<String> {
    let calls = fs::read_to_string(sandbox.path("calls")).unwrap();
    let order = calls.split_whitespace().find(|word| word.ends_with("/order.json")).unwrap();
    let calls = calls.replace(order.trim_end_matches("/order.json"), "DIR");
    // The program knows itself by its real path, and `target` may be a link.
    let program = fs::canonicalize(env!("CARGO_BIN_EXE_jitproof")).unwrap();
    calls.replace(program.to_str().unwrap(), "VM").lines().map(str::to_owned).collect()
}

#[track_caller]
fn assert_passed_by_shares(cell: &Value) {
    let fields = ["verdict", "method", "version"].map(|key| &cell[key]);
    assert_eq!(fields, ["pass", "shares", "0.0-stand-in"], "{cell}");
    for count in ["samples", "right", "wrong", "unnamed", "dropped", "excluded"] {
        assert_eq!(cell.get(count), Some(&Value::Null));
    }
}

#[test]
fn vtune_is_asked_to_collect_and_report_and_true_totals_pass() {
    let sandbox = stand_in_at("bin/vtune");
    assert_passed_by_shares(&judge(&sandbox, 0, "vtune", &[("ACT", "true")]));
    let expected = [
        "--version",
        "-collect hotspots -knob sampling-mode=sw -run-pass-thru=--no-altstack \
         -result-dir DIR/result -- VM --jitproof-child DIR/order.json",
        "cpu_us() / 254",
        r#""emit":["vtune"]"#,
        "-report hotspots -group-by function -inline-mode off -format csv -csv-delimiter comma \
         -result-dir DIR/result -report-output DIR/report.csv",
    ];
    assert_eq!(calls(&sandbox), expected);
    sandbox.assert_tidy();
}

#[test]
fn uprof_is_asked_to_collect_and_report_and_true_totals_pass() {
    let sandbox = stand_in_at("bin/AMDuProfCLI");
    assert_passed_by_shares(&judge(&sandbox, 0, "uprof", &[("ACT", "true")]));
    let expected = [
        "--version",
        "collect --config tbp -o DIR/result VM --jitproof-child DIR/order.json",
        "cpu_us() / 29",
        r#""emit":["image"]"#,
        "report --cutoff 0 -i DIR/result/session",
    ];
    assert_eq!(calls(&sandbox), expected);
    sandbox.assert_tidy();
}

#[test]
fn wrong_totals_fail_at_once_and_are_excused_since_no_version_is_known() {
    let sandbox = stand_in_at("bin/AMDuProfCLI");
    let cell = judge(&sandbox, 0, "uprof", &[("ACT", "stale"), ("SLOWDOWN", "12")]);
    assert!(cell["verdict"] == "fail" && cell["excused"] == true, "{cell}");
    assert_has(cell["reason"].as_str().unwrap(), "`stub:entry#1` took 0.0% of the time");
    assert_eq!(calls(&sandbox).iter().filter(|call| call.starts_with("collect")).count(), 1);
}

#[test]
fn too_few_samples_run_longer_twice_and_are_then_inconclusive() {
    let sandbox = stand_in_at("bin/vtune");
    let cell = judge(&sandbox, 1, "vtune", &[("ACT", "true"), ("SLOWDOWN", "1")]);
    assert_eq!(cell["verdict"], "inconclusive", "{cell}");
    let lengths: Vec<_> =
        calls(&sandbox).into_iter().filter(|call| call.starts_with("cpu")).collect();
    assert_eq!(lengths, ["cpu_us() / 254", "cpu_us() / 1016", "cpu_us() / 4064"]);
}

#[test]
fn output_that_is_not_understood_is_an_error_and_is_kept() {
    for (consumer, program, act, cause, raw, folder) in [
        ("vtune", "vtune", "garbled", "line 2 has `many` for its seconds", "f,many,m", "tmp"),
        ("uprof", "AMDuProfCLI", "garbled", "line 3 has `many`", "f,many,m", "tmp"),
        ("uprof", "AMDuProfCLI", "mute", "no line starts with", "done", "tmp"),
        ("vtune --out out", "vtune", "garbled", "`many`", "f,many,m", "out"),
    ] {
        let sandbox = stand_in_at(&format!("bin/{program}"));
        let cell = judge(&sandbox, 1, consumer, &[("ACT", act), ("SLOWDOWN", "1")]);
        assert_eq!(cell["verdict"], "error", "{cell}");
        let (why, path) = cell["reason"].as_str().unwrap().split_once("It is kept in ").unwrap();
        assert_has(why, cause);
        assert!(Path::new(path).starts_with(sandbox.path(folder)), "{path}");
        assert_has(&fs::read_to_string(path).unwrap(), raw);
        assert_eq!(names_in(&sandbox.path(folder)).len(), 1);
    }
}

#[test]
fn a_tool_that_fails_is_an_error_in_its_own_words() {
    for (consumer, program) in TOOLS {
        let sandbox = stand_in_at(&format!("bin/{program}"));
        let cell = judge(&sandbox, 1, consumer, &[("ACT", "crash")]);
        assert_eq!(cell["reason"], format!("{program} collect failed (exit status: 3): no driver"));
        sandbox.assert_tidy();
    }
}

#[test]
fn a_tool_is_found_where_it_is_named_or_usually_installed_and_is_otherwise_skipped() {
    let usual = ["intel/oneapi/vtune/latest/bin64", "AMDuProf_Linux_x64_5.0.1/bin"];
    for ((consumer, program), folder) in TOOLS.into_iter().zip(usual) {
        let path = format!("elsewhere/{folder}/{program}");
        let sandbox = stand_in_at(&path);
        let named =
            judge(&sandbox, 1, &format!("{consumer} --tool {program}={path}"), &[("ACT", "crash")]);
        assert_eq!(named["version"], "0.0-stand-in");

        // One that is really installed, in /opt, would be found first.
        let doctor = sandbox.exits(0, "doctor").stdout;
        if !doctor.contains(&format!("{program} is not on PATH")) {
            continue;
        }
        let missing = judge(&sandbox, 2, consumer, &[]);
        assert_eq!(missing["verdict"], "skipped");
        assert_has(missing["reason"].as_str().unwrap(), "; install ");
        let home = sandbox.path("elsewhere");
        let at_home =
            judge(&sandbox, 1, consumer, &[("ACT", "crash"), ("HOME", home.to_str().unwrap())]);
        assert_eq!(at_home["version"], "0.0-stand-in");
    }
}
