//! What host programs do to a library: load it twice, unload it, cancel threads and fork.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use jitproof_testkit::{Need, Suite, c_compiler, output_of, tests};

use crate::program::{GDB, Program, archive, journal, shared};
use crate::source;

const VTUNE: Need = Need::Feature("vtune", cfg!(feature = "vtune"));
const TWO_COPIES: &str = "tests/c/fixtures/two_copies.c";
const THREADS: &str = "tests/c/fixtures/threads.c";
const MODES: [(&str, &str); 2] = [("JITPROOF_DEFERRED", "0"), ("JITPROOF_DEFERRED", "1")];

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[];
        two_copies_of_the_library_share_the_files,
        a_cancelled_thread_finishes_its_calls,
        a_flush_puts_deferred_events_in_the_file);
    tests!(suite, &[VTUNE];
        a_fork_handler_that_came_before_the_agent_can_wait_for_its_callers,
        unloading_the_library_does_not_shut_vtune_down);
    tests!(suite, &[GDB]; gdb_under_dlopen_names_the_flag_that_it_needs);
}

fn two_copies_of_the_library_share_the_files() {
    let cases = [(None, 4), (Some("close"), 3), (Some("unload"), 3)];
    for (mode, (between, load_count)) in MODES.into_iter().flat_map(|it| cases.map(|case| (it, case))) {
        let program = Program::c(TWO_COPIES, Path::new("-ldl"));
        let copy = program.dir().join("copy.so");
        fs::copy(shared(), &copy).unwrap();
        output_of(program.command("jitdump,journal").envs([mode]).arg(shared()).args(between).arg(copy));

        let journal = journal::parse(&program.file("journal"));
        let ids: BTreeSet<_> = journal.events().into_iter().collect();
        assert_eq!([journal.records.len(), ids.len()], [load_count; 2]);
        assert!(!ids.contains("load 3"), "they are not two copies");
        // A header, and loads of one size with the code's index at byte 48.
        const LOAD_BYTES: usize = 56 + 3 + 1;
        let dump = program.file("dump");
        let indexes: BTreeSet<_> = dump[40..].chunks(LOAD_BYTES).map(|it| &it[48..56]).collect();
        assert_eq!((dump.len(), indexes.len()), (40 + load_count * LOAD_BYTES, load_count));
    }
}

fn a_cancelled_thread_finishes_its_calls() {
    for mode in MODES {
    let program = Program::c(THREADS, &shared());
    output_of(program.command("journal").envs([mode]).arg("cancel"));
    assert_eq!(journal::parse(&program.file("journal")).events(), ["load 1", "free 1", "load 2"]);
    }
}

fn a_flush_puts_deferred_events_in_the_file() {
    let program = Program::c(THREADS, &shared());
    output_of(program.command("journal").arg("defer"));
    assert!(program.file("ring").starts_with(b"JPRINGBF"));
    assert_eq!(journal::parse(&program.file("journal")).events(), ["load 1"]);
}

fn a_fork_handler_that_came_before_the_agent_can_wait_for_its_callers() {
    for (library, mode) in [shared(), archive()].into_iter().flat_map(|it| MODES.map(|mode| (it.clone(), mode))) {
        let program = Program::c(THREADS, &library);
        output_of(program.command("journal").envs([mode]).args(["fork", "vtune"]));
        let paths = program.paths().into_iter();
        let journals = paths.filter(|path| path.extension().is_some_and(|it| it == "journal"));
        let events = journals.map(|it| journal::parse(&fs::read(it).unwrap()).events().concat());
        assert_eq!(Vec::from_iter(events), ["load 1"; 2]);
    }
}

fn unloading_the_library_does_not_shut_vtune_down() {
    let program = Program::c(TWO_COPIES, Path::new("-ldl"));
    let [collector, log]: [PathBuf; 2] = ["collector.so", "log"].map(|it| program.dir().join(it));
    let recorder = source("../tests/tools/common/fixtures/collector.c");
    output_of(
        c_compiler().args(["-shared", "-fPIC", "-pthread", "-o"]).arg(&collector).arg(recorder),
    );
    fs::write(&log, "").unwrap();
    let mut command = program.command("vtune");
    command.env("INTEL_JIT_PROFILER64", collector).env("RECORDER_LOG", &log);
    output_of(command.arg(shared()).arg("unload").arg(shared()));

    let log = fs::read_to_string(log).unwrap();
    let calls: Vec<_> = log.lines().map(|line| line.split(' ').nth(1).unwrap()).collect();
    assert_eq!(calls, ["load", "load", "load", "shutdown"]);
}

fn gdb_under_dlopen_names_the_flag_that_it_needs() {
    let refused = Program::c(TWO_COPIES, Path::new("-ldl")).command("gdb").arg(shared()).output();
    let message = String::from_utf8(refused.unwrap().stderr).unwrap();
    let flag = message.split_whitespace().last().unwrap().replace('\'', "");
    assert!(flag.starts_with("-Wl,"), "{message}");
    output_of(Program::c(TWO_COPIES, Path::new(&flag)).command("gdb").arg(shared()));
}
