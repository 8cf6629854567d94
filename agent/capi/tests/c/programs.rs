//! Programs that are compiled against the libraries, and run, on every system.

use jitproof_testkit::Need::{Cc, Cxx};
use jitproof_testkit::{Suite, output_of, tests};

use crate::program::{GDB, MINIMAL, Program, archive, journal, shared};

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Cc];
        minimal_runs_as_c,
        minimal_runs_with_no_back_end_and_refuses_a_bad_time,
        every_field_reaches_the_journal,
        every_misuse_gets_a_status_and_a_message);
    tests!(suite, &[Cxx]; minimal_runs_as_cxx);
    tests!(suite, &[Cc, GDB]; the_libraries_leave_the_gdb_symbols_to_the_program);
    tests!(suite, &[Cc, Cxx, GDB]; the_agent_finds_the_gdb_symbols_that_the_header_defines);
}

fn minimal_runs_as_c() {
    let program = Program::c(MINIMAL, &archive());
    program.assert_runs_minimal(&mut program.command("journal"));
}

fn minimal_runs_as_cxx() {
    let program = Program::cxx(MINIMAL, &shared());
    program.assert_runs_minimal(&mut program.command("journal"));
}

fn minimal_runs_with_no_back_end_and_refuses_a_bad_time() {
    let program = Program::c(MINIMAL, &shared());
    let before = program.paths();
    output_of(program.command("").arg("0.01"));
    assert_eq!(program.paths(), before);
    for arguments in [&["1s"][..], &[""], &["-1"], &["nan"], &["0", "0"]] {
        let output = program.command("").args(arguments).output().unwrap();
        assert!(output.status.code() == Some(2) && output.stderr.starts_with(b"usage: "));
    }
}

fn the_agent_finds_the_gdb_symbols_that_the_header_defines() {
    for program in [Program::c(MINIMAL, &shared()), Program::cxx(MINIMAL, &shared())] {
        program.assert_runs_minimal(&mut program.command("journal,gdb"));
    }
}

fn the_libraries_leave_the_gdb_symbols_to_the_program() {
    for library in [shared(), archive()] {
        let program = Program::c("tests/c/fixtures/full.c", &library);
        let output = program.command("gdb").output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            !output.status.success() && message.contains("JITPROOF_DEFINE_GDB_SYMBOLS"),
            "{message}"
        );
    }
}

fn every_field_reaches_the_journal() {
    let program = Program::c("tests/c/fixtures/full.c", &shared());
    output_of(&mut program.command(""));
    insta::assert_snapshot!("journal", journal::parse(&program.file("journal")).text());
    assert_eq!(program.file("ir"), b"v0 = imul v1, v1\n");
}

fn every_misuse_gets_a_status_and_a_message() {
    let program = Program::c("tests/c/fixtures/misuse.c", &shared());
    insta::assert_snapshot!("misuse", output_of(&mut program.command("journal")));
    assert_eq!(
        journal::parse(&program.file("journal")).events(),
        ["load 1", "free 1", "load 2", "free 2", "load 3", "free 3", "load 4"]
    );
}
