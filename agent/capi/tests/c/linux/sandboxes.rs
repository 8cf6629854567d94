//! Hosts that have more rights than their caller, or give theirs up.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;

use jitproof_testkit::Need::{Native, Root};
use jitproof_testkit::{Suite, c_compiler, output_of, tests};

use crate::program::{GDB, IMAGE, Program, archive, journal};
use crate::{os, source};

const ALL: &str = "jitdump,journal,gdb,image";

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Root, Native, GDB];
        a_set_uid_host_takes_no_orders_from_the_environment,
        a_host_that_has_given_up_its_rights_writes_to_files_that_it_has_opened);
    tests!(suite, &[Native, GDB, IMAGE];
        a_size_limit_that_is_set_later_raises_no_signal,
        no_call_aborts_when_memory_has_run_out,
        the_manual_lists_every_system_call);
}

/// `allowed` is for its filter.
fn sandbox(allowed: &str) -> Program {
    let mut compiler = c_compiler();
    compiler.arg(format!("-DALLOWED={allowed}")).arg("-I").arg(source("include"));
    let archive = archive();
    let link = [&[&*archive], &os::SYSTEM_LIBRARIES.map(Path::new)[..]].concat();
    Program::build(&mut compiler, "tests/c/fixtures/sandbox.c", &link)
}

fn a_set_uid_host_takes_no_orders_from_the_environment() {
    let program = sandbox("");
    let (before, path) = (program.paths(), program.dir().join("program"));
    [&*path, program.dir()].into_iter().for_each(|it| chown(it, Some(65534), None).unwrap());
    fs::set_permissions(&path, Permissions::from_mode(0o4755)).unwrap();
    output_of(program.command(ALL).env("INTEL_JIT_PROFILER64", "libm.so.6").arg("set-uid"));
    assert_eq!(program.paths(), before);
}

fn a_host_that_has_given_up_its_rights_writes_to_files_that_it_has_opened() {
    let program = sandbox("");
    output_of(program.command("").arg("rights"));
    let events = |extension| journal::parse(&program.file(extension)).events().join(", ");
    assert_eq!(events("parent"), "load 1, move 1, free 1, load 2");
    assert_eq!(events("child"), "load 2, load 3, move 3, free 3, free 2, load 4");
}

fn a_size_limit_that_is_set_later_raises_no_signal() {
    output_of(sandbox("").command(ALL).arg("size"));
}

fn no_call_aborts_when_memory_has_run_out() {
    let program = sandbox("");
    for deferred in ["0", "1"] {
        output_of(program.command(ALL).env("JITPROOF_DEFERRED", deferred).arg("memory"));
    }
}

fn the_manual_lists_every_system_call() {
    let manual = fs::read_to_string(source("../../docs/reference/agent-in-its-host.md")).unwrap();
    let section = manual.split("\n## ").find(|it| it.starts_with("System calls")).unwrap();
    let rows = section.lines().filter_map(|row| row.strip_prefix('|')?.split('|').nth(1));
    let names = rows.flat_map(|row| row.split('`').skip(1).step_by(2));
    // AArch64 has only the newer forms.
    let is_here = |name: &&str| cfg!(target_arch = "x86_64") || !["mkdir", "readlink", "rmdir", "unlink"].contains(name);
    let program = sandbox(&String::from_iter(names.filter(is_here).map(|name| format!("SYS_{name},"))));
    for deferred in ["0", "1"] {
        let mut command = program.command(ALL);
        let command = command.env("JITPROOF_DIR", program.dir().join(deferred));
        output_of(command.env("JITPROOF_DEFERRED", deferred).arg("filter"));
    }
}
