//! Consumers that hang or crash, and checks that are interrupted.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::sandbox::{Sandbox, assert_has, names_in};

const CHECK: &str = "check --scenario static --consumer perf-map --format json";

/// A perf whose `record` runs `then`. `vm` runs the VM to its end, and notes the VM's pid.
fn sandbox_with_perf(then: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.fake_perf(&format!(
        r#"case "$*" in *--version | version*) echo "perf version 6.1.0"; exit; esac
        while [ "$1" != -- ]; do shift; done; shift
        vm() {{ "$@" & wait; test -f /tmp/perf-$!.map && echo $! > "$SANDBOX/vm.pid"; }}
        {then}"#
    ));
    sandbox
}

fn noted_pid(sandbox: &Sandbox, name: &str) -> Option<u32> {
    fs::read_to_string(sandbox.path(name)).ok()?.strip_suffix('\n')?.parse().ok()
}

fn perf_map(sandbox: &Sandbox) -> PathBuf {
    format!("/tmp/perf-{}.map", noted_pid(sandbox, "vm.pid").unwrap()).into()
}

#[track_caller]
fn assert_ended(sandbox: &Sandbox, name: &str) {
    let stat = fs::read_to_string(format!("/proc/{}/stat", noted_pid(sandbox, name).unwrap()));
    assert!(stat.as_ref().map_or(true, |stat| stat.contains(") Z ")), "{stat:?}");
}

#[test]
fn a_consumer_that_hangs_is_timed_out_and_all_its_processes_ended() {
    let sandbox = sandbox_with_perf(
        r#"trap 'echo > "$SANDBOX/asked"' INT
        echo $$ > "$SANDBOX/perf.pid"
        sleep 600 & echo $! > "$SANDBOX/sleep.pid"
        wait; wait"#,
    );
    let mut check = sandbox.jitproof(CHECK);
    let report = sandbox.finish(1, check.env("JITPROOF_TIMEOUT_SECONDS", "2")).json();
    assert_eq!(report["cells"][0]["verdict"], "error");
    assert_has(report["cells"][0]["reason"].as_str().unwrap(), "perf record timed out after 2 s");
    assert!(sandbox.path("asked").exists(), "SIGINT comes before SIGKILL");
    assert_ended(&sandbox, "perf.pid");
    assert_ended(&sandbox, "sleep.pid");
}

#[test]
fn a_consumer_that_hangs_on_its_version_is_an_error_too() {
    let sandbox = Sandbox::new();
    sandbox.fake_perf("exec sleep 600");
    let mut check = sandbox.jitproof(CHECK);
    let report = sandbox.finish(1, check.env("JITPROOF_TIMEOUT_SECONDS", "1")).json();
    assert_has(report["cells"][0]["reason"].as_str().unwrap(), "perf --version timed out");
}

#[test]
fn a_consumer_that_crashes_is_an_error_and_its_map_is_removed() {
    let sandbox = sandbox_with_perf(r#"vm "$@"; printf 'out of \033[1mluck' >&2; exit 3"#);
    let report = sandbox.exits(1, CHECK).json();
    assert_eq!(report["cells"][0]["verdict"], "error");
    assert_has(report["cells"][0]["reason"].as_str().unwrap(), r"3): out of \u{1b}[1mluck");
    assert!(!perf_map(&sandbox).exists());
}

#[test]
fn out_takes_the_map_out_of_tmp() {
    let sandbox = sandbox_with_perf(r#"vm "$@"; exit 3"#);
    sandbox.exits(1, &format!("{CHECK} --out kept"));
    let map = perf_map(&sandbox);
    let kept = names_in(&sandbox.path("kept/check-1/static.perf.perf-map"));
    assert!(!map.exists() && kept.iter().any(|name| map.ends_with(name)), "{kept:?}");
}

#[test]
fn a_signal_ends_the_check_and_leaves_nothing_behind() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let sandbox =
            sandbox_with_perf(r#"vm "$@"; echo $$ > "$SANDBOX/perf.pid"; exec sleep 600"#);
        let mut check = sandbox.jitproof(CHECK);
        restore_hang_up();
        let mut check = check.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while noted_pid(&sandbox, "perf.pid").is_none() {
            assert!(check.try_wait().unwrap().is_none(), "the check ended by itself");
            std::thread::sleep(Duration::from_millis(10));
        }
        assert!(perf_map(&sandbox).exists());

        kill_process(Pid::from_child(&check), signal).unwrap();
        assert_eq!(check.wait().unwrap().signal(), Some(signal.as_raw()));
        sandbox.assert_tidy();
        assert!(!perf_map(&sandbox).exists());
        assert_ended(&sandbox, "perf.pid");
    }
}

/// Under nohup, children would ignore SIGHUP. One that is handled here is reset for them.
fn restore_hang_up() {
    let always = std::sync::Arc::new(true.into());
    signal_hook::flag::register_conditional_default(signal_hook::consts::SIGHUP, always).unwrap();
}
