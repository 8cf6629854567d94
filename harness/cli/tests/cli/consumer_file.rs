//! `--consumer-file`, `--tool` and `--update-expectations`, with scripts in place of tools.

use std::fs;

use crate::sandbox::{Sandbox, assert_has, names_in};

const CHECK: &str = "check --consumer-file mine.toml --scenario static";

/// The script `perf` is the profiler: `perf run ARGS...` runs the VM.
fn describe(sandbox: &Sandbox, rest: &str) {
    let start = "format = 1\nname = 'mine'\nbackends = []\nrecord = ['bin/perf', 'run', '{vm}']\n";
    sandbox.write("mine.toml", format!("{start}{rest}"));
}

#[test]
fn arguments_reach_the_program_as_they_were_written() {
    let sandbox = Sandbox::new();
    sandbox.fake_perf(
        r#"case $1 in run) shift; exec "$@";; *) printf '<%s>' "$@" > "$SANDBOX/seen";; esac"#,
    );
    describe(&sandbox, "output = 'samples'\ncommands = [['perf', '$(id); a  b', '{print}', '*']]");
    assert_has(&sandbox.exits(1, CHECK).stdout, "UNEXPECTED inconclusive");
    assert_eq!(fs::read_to_string(sandbox.path("seen")).unwrap(), "<$(id); a  b><{print}><*>");
}

#[test]
fn output_that_is_not_understood_is_an_error_and_is_kept() {
    let sandbox = Sandbox::new();
    sandbox.fake_perf(r#"shift; "$@"; echo; echo nonsense"#);
    for output in ["'samples'", "'folded'\ninterval-us = 40", "'pprof'\ninterval-us = 40"] {
        describe(&sandbox, &format!("output = {output}"));
        let report =
            sandbox.exits(1, &format!("{CHECK} --level function --out . --format json")).json();
        let cell = &report["cells"][0];
        assert_eq!([&cell["consumer"], &cell["verdict"]], ["mine", "error"]);
        let (_, path) = cell["reason"].as_str().unwrap().split_once("It is kept in ").unwrap();
        assert_eq!(fs::read_to_string(path).unwrap(), "\nnonsense\n");
    }
}

#[test]
fn a_sample_with_two_answers_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.fake_perf(r#"shift; "$@"; echo '1/1 1.000000000: a f'; echo '1/1 1.000000000: a g'"#);
    describe(&sandbox, "output = 'samples'");
    assert_has(&sandbox.exits(1, &format!("{CHECK} --out .")).stdout, "ns twice");
}

#[test]
fn a_profilers_own_crash_can_be_expected() {
    let sandbox = Sandbox::new();
    sandbox.fake_perf("exit 3");
    describe(&sandbox, "output = 'samples'");
    fs::create_dir(sandbox.path("known")).unwrap();
    let entry =
        "scenarios = ['static']\nlevels = ['function']\nverdict = 'error'\nreason = 'It dies.'";
    sandbox.write("known/mine.toml", format!("format = 1\nversions = ['0']\n[[expect]]\n{entry}"));
    sandbox.write("known/mien.toml", "format = 1\nversions = []");
    let printed = sandbox.exits(0, &format!("{CHECK} --expectations known"));
    assert_has(&printed.stdout, "It dies.");
    assert_has(&printed.stderr, "expectations for \"mien\", and no such consumer");
}

#[test]
fn a_bad_file_or_a_missing_program_exits_2() {
    let sandbox = Sandbox::new();
    sandbox.refuses(CHECK, "cannot read mine.toml");
    describe(&sandbox, "output = 'csv'");
    sandbox.refuses(CHECK, "mine.toml: line 5, column 10");
    describe(&sandbox, "output = 'samples'");
    assert_has(&sandbox.exits(2, CHECK).stderr, "`bin/perf` is not installed");
    sandbox.refuses(&format!("{CHECK} --consumer-file ./mine.toml"), "another file has the name");
    sandbox.write("mine.toml", "#".repeat(2 << 20));
    sandbox.refuses(CHECK, "1 MiB at most");
}

#[test]
fn a_run_writes_expectations_that_hold_once_they_have_a_reason() {
    let sandbox = Sandbox::new();
    sandbox.fake_perf(r#"shift; "$@"; echo '[unknown] 3000'"#);
    describe(&sandbox, "output = 'folded'\ninterval-us = 40");
    fs::create_dir(sandbox.path("known")).unwrap();
    let check = format!("{CHECK} --expectations known");
    assert_has(&sandbox.exits(1, &format!("{check} --update-expectations")).stderr, "rewrote");
    assert_eq!(names_in(&sandbox.path("known")), ["mine.toml"]);
    sandbox.refuses(&check, "entry 1: the reason is empty");

    let text = fs::read_to_string(sandbox.path("known/mine.toml")).unwrap();
    sandbox.write("known/mine.toml", text.replace("\"\"", "\"It names nothing.\""));
    assert_has(&sandbox.exits(0, &check).stdout, "It names nothing.");
    // Only jitproof's own consumers are excused an unlisted version.
    sandbox.write("known/mine.toml", "format = 1\nversions = ['9']");
    sandbox.exits(1, &check);
}

#[test]
fn each_program_for_a_tool_gets_a_column() {
    let sandbox = Sandbox::new();
    sandbox.fake_perf(r#"case $1 in *version) echo "perf version 9.${0##*/}";; *) exit 3;; esac"#);
    for name in ["1", "2"] {
        std::os::unix::fs::symlink("bin/perf", sandbox.path(name)).unwrap();
    }
    let check = "check --scenario static --level function --consumer perf-map --tool perf=./1";
    let report = sandbox.exits(1, &format!("{check} --tool perf=./2 --format json")).json();
    let versions: Vec<_> =
        report["cells"].as_array().unwrap().iter().map(|c| &c["version"]).collect();
    assert_eq!(versions, ["9.1", "9.2"]);

    assert_has(
        &sandbox.exits(2, &format!("{check} --tool perf=/bin/false")).stderr,
        "does not work",
    );
    sandbox.refuses(&format!("{check} --tool perf=./1"), "a second perf of version 9.1");
    sandbox.refuses("check --tool pref=./1", "NAME is one of");
    sandbox.refuses("check --tool perf=absent", "not a program that can be run");
}
