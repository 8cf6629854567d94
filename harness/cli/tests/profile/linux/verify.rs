//! `verify`, `overhead -- COMMAND` and `check --runtime`, on VMs that know nothing of us.

use std::thread::sleep;
use std::time::Duration;

use jitproof_testkit::Need::{Cc, Jdk, Perf, Program, X86_64};
use jitproof_testkit::tests;

use super::*;

const RULES: [&str; 4] = ["unannounced", "late", "wrong-bytes", "wrong-stack"];

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Cc, X86_64];
        sound_code_has_no_error_and_no_warning,
        each_mistake_is_found_under_its_own_rule_with_its_evidence,
        a_program_runs_on_when_verify_is_killed,
        each_form_of_the_report_has_the_finding,
    );
    tests!(suite, &[]; a_map_leaves_two_rules_not_checked, a_program_with_no_generated_code_exits_2, overhead_takes_turns_and_refuses_a_command_that_it_cannot_switch);
    tests!(suite, &[Cc, X86_64, Perf, Program("samply")]; consumers_are_scored_on_what_the_probes_bore_out);
    tests!(suite, &[Perf, Program("node")]; node);
    tests!(suite, &[Perf, Jdk]; java);
}

fn mistaken() -> Folder {
    Folder::with_program("mistaken", "-pthread")
}

/// Its exit status, and its report.
fn verify(folder: &Folder, args: &str) -> (i32, Value) {
    let output = folder.command(&format!("verify --format json {args}")).output().unwrap();
    let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code().unwrap(), report)
}

fn each<'a>(report: &'a Value, list: &str, key: &str) -> Vec<&'a str> {
    report[list].as_array().unwrap().iter().map(|it| it[key].as_str().unwrap()).collect()
}

fn sound_code_has_no_error_and_no_warning() {
    let folder = mistaken();
    for way in [
        "framed",
        "frameless",
        "patched",
        "moved",
        "reused",
        "short-calls",
        "signals",
        "long-transfers",
        "failing-transfers",
        "child",
        "short-threads",
    ] {
        let (status, report) = verify(&folder, &format!("-- ./mistaken {way}"));
        assert_eq!((status, &report["command_exit_code"]), (0, &0.into()), "{way}: {report:#}");
        assert!(
            each(&report, "findings", "severity").iter().all(|it| *it == "note"),
            "{way}: {report:#}"
        );
        assert_eq!(each(&report, "rules", "verdict"), ["pass"; 4], "{way}: {report:#}");
        assert_eq!(
            each(&report, "findings", "rule").contains(&"wrong-bytes"),
            way == "patched",
            "{way}: {report:#}"
        );
    }
}

fn each_mistake_is_found_under_its_own_rule_with_its_evidence() {
    let folder = mistaken();
    for (mistake, rule, shown) in [
        ("forgotten", "unannounced", "called from `hot`+0x9"),
        ("short-size", "unannounced", "past the end of `hot`"),
        ("silent-move", "unannounced", "has bytes of `hot`"),
        ("wrong-address", "unannounced", "has bytes of `hot`"),
        ("silent-remap", "unannounced", "has bytes of `hot`"),
        ("no-flush", "unannounced", "still in a buffer"),
        ("after-use", "late", "ms before its time stamp"),
        ("late-reuse", "late", "ms before its time stamp"),
        ("wall-clock", "late", "stamped by another clock"),
        ("silent-reuse", "wrong-bytes", r#"["announced","actual"]"#),
        ("not-final", "wrong-bytes", "sub eax"),
        ("zeros", "wrong-bytes", "bytes are zeros"),
        ("no-rules", "wrong-stack", "by the frame pointer"),
        ("wrong-rule", "wrong-stack", "by the unwind rule"),
        ("spoilt-frame-pointer", "wrong-stack", "no return address"),
        ("frameless-leaf", "wrong-stack", "short code with no frame"),
        ("frameless-caller", "wrong-stack", "at `hot`+0x9"),
    ] {
        let (status, report) = verify(&folder, &format!("-- ./mistaken {mistake}"));
        let is_error =
            |it: &&Value| it["severity"] == "error" && RULES.iter().any(|rule| it["rule"] == *rule);
        let errors = Vec::from_iter(report["findings"].as_array().unwrap().iter().filter(is_error));
        let is_right = |it: &Value| {
            let is_named = mistake == "forgotten" || it["names"][0] == "hot";
            it["rule"] == rule
                && is_named
                && it.to_string().contains(shown)
                && it["percent"].as_f64() > Some(10.0)
        };
        assert!(
            status == 1 && matches!(errors[..], [error] if is_right(error)),
            "{mistake}: {report:#}"
        );
    }
}

fn a_program_runs_on_when_verify_is_killed() {
    let folder = mistaken();
    for delay_us in [0, 300, 700] {
        let mut verify = folder.command("verify --as-is -- ./mistaken endless");
        let mut verify =
            verify.env("TMPDIR", folder.0.path()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(verify.stderr.take().unwrap()).lines().map(Result::unwrap);
        let pid = lines.next().unwrap();
        sleep(Duration::from_micros(delay_us));
        verify.kill().unwrap();
        verify.wait().unwrap();
        assert_eq!(Vec::from_iter(lines.by_ref().take(2)), [&*pid; 2]);
        folder.shell(&format!("kill {pid}"));
    }
}

fn each_form_of_the_report_has_the_finding() {
    let folder = mistaken();
    let printed = |options| {
        String::from_utf8(
            folder
                .command(&format!("verify {options} -- ./mistaken not-final"))
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    };
    let (text, junit) = (printed("--html page.html"), printed("--format junit"));
    let page = fs::read_to_string(folder.path("page.html")).unwrap();
    for form in [&text, &junit, &page] {
        assert!(
            ["wrong-bytes", "add eax", "sub eax", "once its bytes are final"]
                .iter()
                .all(|it| form.contains(it)),
            "{form}"
        );
    }
    assert!(
        text.starts_with("error[wrong-bytes]")
            && junit.contains(r#"failures="1""#)
            && page.contains("url(#all-wrong)")
    );
}

fn a_map_leaves_two_rules_not_checked() {
    let folder = Folder::new();
    fs::write(folder.path("a.toy"), "fn spin(n) { while n > 0 { n = n - 1; } } fn main() { print(7); while cpu_us() < 300000 { spin(100000); } }").unwrap();
    let script = format!("echo $$ >pid; exec {JITPROOF} run a.toy --tier baseline --emit perf-map");
    let output = folder.command("verify --format json -- sh -c").arg(script).output().unwrap();
    folder.shell("rm /tmp/perf-$(cat pid).map");
    let report = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        each(&report, "rules", "verdict"),
        ["pass", "not checked", "not checked", "pass"],
        "{report:#}"
    );
    assert!(output.status.success() && output.stderr.ends_with(b"\n7\n"), "{output:?}");
}

fn a_program_with_no_generated_code_exits_2() {
    let output = Folder::new().command("verify -- sleep 0.1").output().unwrap();
    assert!(
        output.status.code() == Some(2)
            && String::from_utf8_lossy(&output.stderr).contains("no probe met generated code"),
        "{output:?}"
    );
}

fn overhead_takes_turns_and_refuses_a_command_that_it_cannot_switch() {
    let folder = Folder::new();
    fs::write(folder.path("a.toy"), "fn main() { while cpu_us() < 30000 {} }").unwrap();
    let script = format!(
        "printf %s \"${{ON:-0}}\" >>turns; exec {JITPROOF} run a.toy --tier baseline --out jit \"$@\""
    );
    let overhead = |options: &str, switch: &[&str]| {
        folder
            .command(&format!("overhead --rounds 6 --format json {options} -- sh -c"))
            .args([&script, "sh"])
            .args(switch)
            .output()
            .unwrap()
    };
    let measured = overhead("--env ON=1 --switch --emit=jitdump", &["--emit=jitdump"]);
    let report: Value =
        serde_json::from_slice(&measured.stdout).unwrap_or_else(|_| panic!("{measured:?}"));
    let [low, value, high] =
        ["low", "value", "high"].map(|it| report["slowdown_percent"][it].as_f64().unwrap());
    assert!(low <= value && value <= high, "{report:#}");
    assert_eq!(fs::read_to_string(folder.path("turns")).unwrap(), "10011001100110");
    assert_eq!(fs::read_dir(folder.path("jit")).unwrap().count(), 0);
    for (switch, cause) in
        [(&["--emit=jitdump"][..], "with its announcements off"), (&[], "wrote no jitdump")]
    {
        let refused = overhead("", switch);
        assert!(
            refused.status.code() == Some(2)
                && String::from_utf8_lossy(&refused.stderr).contains(cause),
            "{refused:?}"
        );
    }
}

fn consumers_are_scored_on_what_the_probes_bore_out() {
    let folder = mistaken();
    let (_, report) =
        verify(&folder, "--consumer builtin,perf-map,perf-jitdump,samply -- ./mistaken reused");
    assert_eq!(
        each(&report, "cells", "verdict"),
        ["pass", "unsupported", "pass", "pass"],
        "{report:#}"
    );
    assert_eq!(each(&report, "cells", "subject"), ["mistaken"; 4]);

    // perf would find the system's `true`.
    folder.shell("mkdir bin; cp mistaken bin/true");
    let path = format!("{}:{}", folder.path("bin").display(), std::env::var("PATH").unwrap());
    let mut refuted =
        folder.command("verify --format json --consumer perf-jitdump -- true silent-reuse");
    let report: Value =
        serde_json::from_slice(&refuted.env("PATH", path).output().unwrap().stdout).unwrap();
    let cell = &report["cells"][0];
    assert!(
        cell["verdict"] == "inconclusive"
            && cell["samples"] == 0
            && cell["excluded"].as_u64() > Some(500),
        "{cell:#}"
    );

    fs::copy(fixture("turns.toy"), folder.path("a.toy")).unwrap();
    let vm = format!("{JITPROOF} run a.toy --tier baseline --emit perf-map,journal --out jit");
    let (status, report) = verify(&folder, &format!("--consumer perf-map -- {vm}"));
    folder.shell("for file in jit/*; do rm -f /tmp/perf-$(echo $file | tr -cd 0-9).map; done");
    assert!(status == 0 && report["cells"][0]["wrong"].as_u64() > Some(50), "{report:#}");
}

fn is_as_expected(runtime: &str) {
    let folder = Folder::new();
    let report = folder.run(&format!("check --runtime {runtime} --format json --out kept"));
    fs::write(folder.path("report.json"), &report).unwrap();
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(
        each(&report, "runtimes", "aspect"),
        [&RULES[..], &["lint", "lines", "overhead"]].concat()
    );
    assert!(
        each(&report, "runtimes", "verdict").iter().all(|it| ["pass", "fail"].contains(it)),
        "{report:#}"
    );
    assert_eq!(each(&report, "cells", "subject"), [runtime; 3]);
    assert!(folder.path(&format!("kept/check-1/runtime-{runtime}/README.txt")).exists());
    let merged: Value =
        serde_json::from_str(&folder.run("merge report.json kept --format json")).unwrap();
    assert_eq!([&merged["runtimes"], &merged["cells"]], [&report["runtimes"], &report["cells"]]);
    for format in ["table", "markdown", "junit"] {
        assert!(
            folder
                .run(&format!("merge report.json --html page.html --format {format}"))
                .contains("wrong-stack")
        );
    }
    assert!(fs::read_to_string(folder.path("page.html")).unwrap().contains("wrong-stack"));
}

fn node() {
    is_as_expected("node");
}

fn java() {
    is_as_expected("java");
}
