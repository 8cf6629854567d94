use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, names_in};

const ONE_CELL: &str = "check --scenario static --consumer builtin --level function";

#[test]
fn json_has_the_promised_keys_and_progress_stays_off_stdout() {
    let printed = Sandbox::new().exits(0, &format!("{ONE_CELL} --format json"));
    assert_has(&printed.stderr, "[1/1] static::builtin::function pass");
    let report = printed.json();
    assert_eq!(report["schema"], 1);
    let [cell] = &report["cells"].as_array().unwrap()[..] else { panic!("{report}") };
    let fixed = json!({
        "scenario": "static", "consumer": "builtin", "version": env!("CARGO_PKG_VERSION"),
        "kind": "builtin", "level": "function", "variant": "", "method": "samples",
        "verdict": "pass", "expected": "pass", "wrong": 0, "excluded": 0, "reason": "",
    });
    fixed.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&cell[key], value));
    assert!(cell["host"].is_string());

    let sum = |of: &Value, keys: &[&str]| keys.iter().map(|k| of[k].as_u64().unwrap()).sum::<u64>();
    let samples = sum(cell, &["samples"]);
    assert_eq!(sum(cell, &["right", "wrong", "unnamed", "dropped"]), samples);
    assert!(samples >= 500 && sum(&report["oracle"], &["witnessed", "exempt"]) >= samples);
    assert_eq!(report["oracle"]["disagreed"], 0);
}

#[test]
fn a_planted_fault_exits_1_and_is_explained_with_an_example() {
    let table = Sandbox::new().exits(1, &format!("{ONE_CELL} --fault short-size")).stdout;
    for part in
        ["static UNEXPECTED", " ms and +0x", "was running and the consumer had no name for it"]
    {
        assert_has(&table, part);
    }
    assert!(!table.contains('\x1b'));
}

#[test]
fn a_missing_consumer_is_skipped_unless_it_was_asked_for() {
    let sandbox = Sandbox::new();
    let report = sandbox.exits(0, "check --scenario static --level function --format json").json();
    let verdicts: Vec<_> =
        report["cells"].as_array().unwrap().iter().map(|c| &c["verdict"]).collect();
    assert_eq!(verdicts[..4], ["pass", "pass", "skipped", "skipped"]);
    assert_has(report["cells"][2]["reason"].as_str().unwrap(), "perf is not installed");

    let printed = sandbox.exits(2, "check --consumer perf-map");
    assert_has(&printed.stderr, "error: perf-map cannot run here: perf is not installed");
}

#[test]
fn a_level_that_a_format_cannot_express_is_unsupported() {
    let args = "check --scenario inlining --consumer builtin-jitdump --level inline";
    let printed = Sandbox::new().exits(2, args);
    assert_has(&printed.stdout, "inlining n/a");
    assert_has(&printed.stdout, "a jitdump cannot describe inlining");
    assert_has(&printed.stderr, "no cell ran");
}

#[test]
fn bad_usage_exits_2_and_names_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "mine");
    for (args, cause) in [
        ("--scenario nothing", "no scenario matches \"nothing\"; choose from static"),
        ("--scenario [", "bad pattern"),
        ("--consumer nobody", "unknown consumer \"nobody\"; choose from builtin"),
        ("--fault none", "drop-move"),
        ("--level none", "inline"),
        ("--event none", "unknown event"),
        ("--format yaml", "markdown"),
        ("--program absent.toy", "cannot read absent.toy"),
        ("--program file --scenario static", "cannot be used with"),
        ("--out file", "cannot write to file"),
    ] {
        sandbox.refuses(&format!("check {args}"), cause);
    }
    for limit in ["0", "soon", "-1", "99999999999"] {
        let mut check = sandbox.jitproof("check");
        let printed = sandbox.finish(2, check.env("JITPROOF_TIMEOUT_SECONDS", limit));
        assert_has(&printed.stderr, "whole number of seconds");
    }
}

#[test]
fn a_hardware_event_is_used_where_it_can_be_and_refused_elsewhere() {
    use jitproof_profile::{Event, PerfSampler, SamplerError};

    let (sandbox, args) = (Sandbox::new(), format!("{ONE_CELL} --event cycles"));
    match PerfSampler::probe(Event::Cycles) {
        Ok(()) => assert_has(&sandbox.exits(0, &args).stdout, "on the event cycles"),
        Err(SamplerError::NoPmu { .. }) => sandbox.refuses(&args, "has no PMU"),
        Err(SamplerError::Unsupported(why)) => sandbox.refuses(&args, &why),
        Err(_) => sandbox.refuses(&args, "perf_event_open"),
    }
}

#[test]
fn a_program_that_never_ends_is_scored_and_its_output_discarded() {
    let sandbox = Sandbox::new();
    let program = "fn step(n) { return (n * 7 + 1) % 1000; }
                   fn main() { print(\"hello\"); let n = 0; while true { n = step(n); } }";
    sandbox.write("spin.toy", program);
    let report = sandbox.exits(0, "check --program spin.toy --format json").json();
    let cells = report["cells"].as_array().unwrap();
    let builtin: Vec<_> = cells.iter().filter(|cell| cell["consumer"] == "builtin").collect();
    let levels: Vec<_> = builtin.iter().map(|cell| &cell["level"]).collect();
    assert_eq!(levels, ["function", "line", "inline", "stack", "stack"]);
    for cell in builtin {
        assert_eq!([&cell["scenario"], &cell["verdict"]], ["spin", "pass"]);
    }
}

#[test]
fn a_stack_of_large_frames_may_end_with_the_copy() {
    let sandbox = Sandbox::new();
    let values = || (0..60).map(|index| format!("v{index}"));
    let lets: String =
        values().map(|name| format!("let {name} = n * n % (n + {}); ", &name[1..])).collect();
    let sum = values().collect::<Vec<_>>().join(" + ");
    let program = format!(
        "fn deep(n) {{ if n == 0 {{ return 0; }} {lets} return deep(n - 1) + {sum}; }}
         fn main() {{ deep(50); }}"
    );
    sandbox.write("large.toy", program);
    sandbox.exits(0, "check --program large.toy --consumer builtin --level stack");
}

#[test]
fn a_mistake_in_the_program_exits_1_with_its_place() {
    let sandbox = Sandbox::new();
    for line in ["  let = 1;", "  print(1 / len(array(0, 0)));"] {
        sandbox.write("bad.toy", format!("fn main() {{\n{line}\n}}\n"));
        let printed = sandbox.exits(1, "check --program bad.toy");
        assert_has(&printed.stderr, "error: bad.toy:2:");
        assert_eq!(printed.stdout, "");
    }
}

#[test]
fn out_keeps_each_run_apart_and_leaves_the_users_files_alone() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("kept")).unwrap();
    sandbox.write("kept/check-1", "mine");
    for _ in 0..2 {
        sandbox.exits(0, &format!("{ONE_CELL} --out kept"));
    }
    assert_eq!(names_in(&sandbox.path("kept")), ["check-1", "check-2", "check-3"]);
    assert_eq!(std::fs::read(sandbox.path("kept/check-1")).unwrap(), b"mine");
    assert_eq!(names_in(&sandbox.path("kept/check-3")), ["report.json", "static.builtin.journal"]);
    let files = names_in(&sandbox.path("kept/check-3/static.builtin.journal"));
    assert_eq!(files.iter().filter(|name| name.ends_with(".journal")).count(), 1, "{files:?}");
}

#[test]
fn a_closed_pipe_does_not_change_the_exit_status() {
    let sandbox = Sandbox::new();
    let (_, writer) = std::io::pipe().unwrap();
    let printed = sandbox.finish(0, sandbox.jitproof(ONE_CELL).stdout(writer));
    assert!(!printed.stderr.contains("error"), "{}", printed.stderr);
}
