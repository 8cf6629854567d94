//! `list`, `doctor` and the command line as a whole.

use crate::sandbox::{Sandbox, assert_has};

#[test]
fn a_missing_or_unknown_command_or_argument_exits_2() {
    let sandbox = Sandbox::new();
    sandbox.refuses("", "Usage:");
    sandbox.refuses("chekc", "check");
    sandbox.refuses("list extra", "extra");
    sandbox.refuses("doctor --fix", "--fix");
}

#[test]
fn help_and_version_go_to_stdout() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.exits(0, "--version").stdout, env!("CARGO_PKG_VERSION"));
    assert_has(&sandbox.exits(0, "check --help").stdout, "JITPROOF_TIMEOUT_SECONDS");
}

#[test]
fn completions_know_the_commands_and_the_values_of_options() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Sandbox::new().exits(0, &format!("completions {shell}")).stdout;
        ["annotate", "code-cache", "drop-move"].iter().for_each(|word| assert_has(&script, word));
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let sandbox = Sandbox::new();
    sandbox.write("perf-1.map", "10 10 name\n");
    for args in ["--help", "list", "doctor", "completions bash", "lint perf-1.map"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(sandbox.finish(0, sandbox.jitproof(args).stdout(writer)).stderr, "", "{args}");
    }
}

#[test]
fn no_color_overrules_a_wish_for_colour() {
    let sandbox = Sandbox::new();
    for (status, args) in [(0, "--help"), (0, "list"), (2, "lint absent")] {
        let mut command = sandbox.jitproof(args);
        let has_colour = |command: &mut std::process::Command| {
            let printed = sandbox.finish(status, command);
            (printed.stdout + &printed.stderr).contains('\x1b')
        };
        assert!(!has_colour(&mut command), "{args} in a pipe");
        assert!(has_colour(command.env("CLICOLOR_FORCE", "1")), "{args}");
        assert!(!has_colour(command.env("NO_COLOR", "1")), "{args}");
    }
}

#[test]
fn list_describes_every_name_that_an_option_takes() {
    let stdout = Sandbox::new().exits(0, "list").stdout;
    let names = (jitproof_conformance::SCENARIOS.iter().map(|&(name, _)| name))
        .chain(jitproof_consumers::shipped().map(|it| it.about().name))
        .chain(jitproof_vm::Fault::ALL.iter().map(|fault| fault.name()))
        .chain(jitproof_agent::Backend::ALL.iter().map(|backend| backend.name()))
        .chain(jitproof_profile::Event::ALL.iter().map(|event| event.name()));
    for name in names {
        let about = stdout.lines().find_map(|line| line.strip_prefix(&format!("  {name} ")));
        assert!(about.is_some_and(|about| !about.trim().is_empty()), "{name} in:\n{stdout}");
    }
}

#[test]
fn doctor_reports_a_missing_perf_and_still_exits_0() {
    let stdout = Sandbox::new().exits(0, "doctor").stdout;
    assert_has(&stdout, "ok builtin version");
    assert_has(&stdout, "no perf-map perf is not installed");
}

#[test]
fn doctor_exits_1_when_no_check_could_run() {
    let sandbox = Sandbox::new();
    let mut doctor = sandbox.jitproof("doctor");
    doctor.envs(["TMPDIR", "TMP"].map(|variable| (variable, sandbox.path("absent"))));
    let stdout = sandbox.finish(1, &mut doctor).stdout;
    assert_has(&stdout, "no temporary files cannot write to");
}

#[cfg(unix)]
#[test]
fn a_wrapper_with_no_perf_behind_it_is_not_perf() {
    let sandbox = Sandbox::new();
    sandbox.fake_perf("echo 'WARNING: perf not found for kernel 6.8' >&2; exit 2");
    let stdout = sandbox.exits(0, "doctor").stdout;
    assert_has(&stdout, "no perf-map");
    assert_has(&stdout, "perf not found for kernel 6.8");
    assert_has(&sandbox.exits(2, "check --consumer perf-map").stderr, "does not work");
}

#[cfg(unix)]
#[test]
fn doctor_knows_an_unlisted_version_and_a_perf_that_cannot_inject() {
    let sandbox = Sandbox::new();
    sandbox.fake_perf("echo 'perf version 99.1'; echo '  libelf: [ OFF ]'");
    let stdout = sandbox.exits(0, "doctor").stdout;
    assert_has(&stdout, "ok perf-map version 99.1, which has no expectations");
    assert_has(&stdout, "built without libelf");
}

#[cfg(unix)]
#[test]
fn a_perf_that_lacks_something_for_one_level_skips_that_level() {
    let sandbox = Sandbox::new();
    sandbox.fake_perf(
        "echo 'perf version 6.1.0'
         for feature in libbfd libunwind libdw-dwarf-unwind; do echo \"$feature: [ OFF ]\"; done",
    );
    let stdout = sandbox.exits(0, "doctor").stdout;
    assert_has(&stdout, "no perf-jitdump perf needs addr2line for lines");
    assert_has(&stdout, "built without libunwind or libdw");
    let printed = sandbox.exits(2, "check --consumer perf-jitdump --level line");
    assert_has(&printed.stderr, "needs addr2line");
}
