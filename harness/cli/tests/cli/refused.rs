//! Where `perf_event_open` or `ptrace` is refused, as it is in a container.

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::sandbox::{Sandbox, assert_has};

/// Runs `test` on a thread of its own, whose children inherit the refusal.
fn with_perf_event_open_refused(test: fn(&Sandbox)) {
    with_refused(libc::SYS_perf_event_open, test);
}

fn with_refused(call: libc::c_long, test: fn(&Sandbox)) {
    let thread = std::thread::spawn(move || {
        let filter = SeccompFilter::new(
            [(call, vec![])].into(),
            SeccompAction::Allow,
            SeccompAction::Errno(libc::EPERM as u32),
            std::env::consts::ARCH.try_into().unwrap(),
        );
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        let sandbox = Sandbox::new();
        sandbox.fake_perf(r#"test "$1" = --version && echo "perf version 6.1.0""#);
        test(&sandbox);
    });
    thread.join().unwrap();
}

#[test]
fn the_timer_gives_real_verdicts_and_check_says_so() {
    with_perf_event_open_refused(|sandbox| {
        let printed = sandbox
            .exits(0, "check --scenario reuse --scenario move --level function --format json");
        let report = printed.json();
        assert_has(&printed.stderr, "fall back to sampling with a timer signal");
        assert_has(report["notes"][0].as_str().unwrap(), "timer signal");
        let cells = report["cells"].as_array().unwrap();
        for cell in cells {
            let has_timer = cell["kind"] == "builtin" || cell["consumer"] == "vtune-model";
            assert_eq!(cell["verdict"], if has_timer { "pass" } else { "skipped" }, "{cell}");
        }
        let reason = cells[2]["reason"].as_str().unwrap();
        assert_has(reason, "perf_event_open is refused");
        assert_has(reason, "to fix it: ");
        assert!(report["oracle"]["witnessed"].as_u64().unwrap() >= 1000);
    });
}

#[test]
fn the_timer_passes_every_scenario_at_every_level() {
    with_perf_event_open_refused(|sandbox| {
        let report = sandbox.exits(0, "check --consumer builtin --format json").json();
        assert_has(report["notes"][0].as_str().unwrap(), "timer signal");
        let cells = report["cells"].as_array().unwrap();
        for cell in cells {
            // The timer does not see which libraries are mapped.
            let unwinds_native_code =
                cell["scenario"] == "native-frames" && cell["variant"] == "dwarf";
            assert_eq!(
                cell["verdict"],
                if unwinds_native_code { "unsupported" } else { "pass" },
                "{cell}"
            );
        }
        assert!(cells.iter().any(|cell| cell["scenario"] == "fork" && cell["variant"] == "dwarf"));
    });
}

#[test]
fn the_timer_catches_a_fault() {
    with_perf_event_open_refused(|sandbox| {
        let printed =
            sandbox.exits(1, "check --scenario reuse --consumer builtin --fault late-load");
        assert_has(&printed.stdout, "UNEXPECTED");
    });
}

#[test]
fn what_needs_perf_event_open_exits_2() {
    with_perf_event_open_refused(|sandbox| {
        sandbox.refuses("check --event cycles", "`cycles` needs perf_event_open");
        assert_has(&sandbox.exits(2, "check --consumer perf-map").stderr, "is refused");
    });
}

#[test]
fn doctor_names_the_refusal_and_its_fix() {
    with_perf_event_open_refused(|sandbox| {
        let stdout = sandbox.exits(0, "doctor").stdout;
        assert_has(&stdout, "no sampling perf_event_open is refused");
        assert_has(&stdout, "will use a timer signal fix: ");
    });
}

#[test]
fn the_timer_serves_the_model_of_vtune_and_not_that_of_uprof() {
    with_perf_event_open_refused(|sandbox| {
        let args =
            "check --scenario fork --scenario move-lines --consumer vtune-model --format json";
        let report = sandbox.exits(0, args).json();
        assert_has(report["notes"][0].as_str().unwrap(), "timer signal");
        let cells = report["cells"].as_array().unwrap();
        assert_eq!(cells.iter().filter(|cell| cell["verdict"] == "pass").count(), 6);
        let printed = sandbox.exits(2, "check --scenario static --consumer uprof-model");
        assert_has(&printed.stderr, "the timer sampler cannot record modules");
    });
}

#[test]
fn verify_needs_ptrace_and_no_sampler() {
    with_refused(libc::SYS_ptrace, |sandbox| {
        assert_has(
            &sandbox.exits(2, "verify -- /bin/true").stderr,
            "probes need ptrace, and that is refused",
        );
    });
    with_perf_event_open_refused(|sandbox| {
        sandbox.write("a.toy", "fn spin(n) { while n > 0 { n = n - 1; } } fn main() { while cpu_us() < 400000 { spin(100000); } }");
        let verify = format!(
            "verify --format json -- {} run a.toy --tier baseline --emit jitdump --out jit",
            env!("CARGO_BIN_EXE_jitproof")
        );
        let report = sandbox.exits(0, &verify).json();
        assert!(
            report["rules"].as_array().unwrap().iter().all(|it| it["verdict"] == "pass"),
            "{report:#}"
        );
        assert_eq!(
            sandbox.exits(1, &format!("{verify} --fault short-size")).json()["findings"][0]["rule"],
            "unannounced"
        );
    });
}
