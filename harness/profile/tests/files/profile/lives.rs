//! Whose code a process runs after a fork or an `exec`.

use super::*;
use crate::PID;
use crate::assemble::journal;

const GRANDCHILD: u32 = 4244;

/// A jitdump and a journal of `pid`, each with its name. A load is its time, addresses and name.
fn files_of(pid: u32, loads: &[(u64, Range<u64>, &str)]) -> [(String, Vec<u8>); 2] {
    let (mut dump, mut journal) = (Vec::new(), vec![journal::header().set("pid", pid.into())]);
    for ((time_ns, at, name), id) in loads.iter().cloned().zip(1..) {
        dump.push(DUMP.load(time_ns, id, at.clone(), name));
        journal.push(journal::load(time_ns, id, name, &[at]).set("pid", pid.into()));
    }
    [
        (format!("jit-{pid}.dump"), dump_of(pid, &dump)),
        (format!("jitproof-{pid}.journal"), join(&journal)),
    ]
}

#[test]
fn a_child_has_the_code_that_its_parent_had_at_the_fork_until_it_runs_another_program() {
    let mut data = PerfData::new();
    data.samples(4, 250, A.start).fork(150, CHILD).samples(3, 250, A.start);
    data.samples(2, 350, A.start).name(400, "new", true).samples(1, 450, B.start);
    let folder = Folder::of(&data).with_dump(&reuse_loads(DUMP));
    let folder = folder.with("jit-4243.dump", dump_of(CHILD, &[DUMP.load(300, 1, A, "own")]));
    folder.assert_rows("second 4, first 3, own 2, [unnamed 0x2000-0x2000] 1");
}

#[test]
fn a_child_can_write_to_its_parents_dump() {
    let mut data = PerfData::new();
    data.samples(2, 250, A.start).fork(150, CHILD).samples(1, 250, A.start).of(PID);
    let childs = DUMP.load(200, 2, A, "childs").set("pid", CHILD.into());
    Folder::of(&data)
        .with_dump(&[DUMP.load(100, 1, A, "parents"), childs])
        .assert_rows("parents 2, childs 1");
}

#[test]
fn descendants_with_no_files_have_the_code_of_the_first_fork() {
    let mut data = PerfData::new();
    data.fork(150, CHILD).samples(3, 250, A.start).fork(300, GRANDCHILD).samples(2, 350, A.start);
    data.name(400, "new", true).samples(1, 450, A.start);
    for (name, file) in files_of(PID, &[(100, A, "first"), (200, A, "second")]) {
        let (rows, _) = Folder::of(&data).with(&name, file).outcome();
        assert_eq!(rows, "first 5, [unnamed 0x1000-0x1000] 1");
    }
    let mut data = PerfData::new();
    data.fork(150, CHILD).fork(300, GRANDCHILD).samples(2, 350, A.start);
    Folder::of(&data).with(MAP_NAME, "1000 100 first\n").assert_rows("first 2");
}

#[test]
fn a_childs_file_may_date_its_inherited_code_just_before_the_fork() {
    let mut data = PerfData::new();
    data.fork(150, CHILD).samples(2, 250, A.start);
    for (name, file) in files_of(CHILD, &[(149, A, "first")]) {
        Folder::of(&data).with(&name, file).assert_rows("first 2");
    }

    data.samples(3, 350, B.start).samples(1, 350, A.start);
    let [_, (parents_name, parents)] = files_of(PID, &[(100, A, "first")]);
    let [_, (name, loads)] = files_of(CHILD, &[(149, A, "first")]);
    let moved = journal::moved(300, 1, &[B]).set("pid", CHILD.into());
    let folder = Folder::of(&data).with(&parents_name, parents);
    folder
        .with(&name, [loads, moved.bytes].concat())
        .assert_rows("first 5, [unnamed 0x1000-0x1000] 1");
}

#[test]
fn each_program_of_one_pid_is_named_by_its_own_part_of_the_file() {
    let mut data = PerfData::new();
    data.samples(4, 150, A.start).samples(3, 150, B.start).name(200, "new", true);
    data.samples(2, 350, A.start).samples(1, 350, B.start);
    for (name, file) in files_of(PID, &[(100, A, "old"), (100, B, "gone"), (300, A, "new")]) {
        assert_eq!(jitproof_profile::lint::contents(&file, Some(&name)).unwrap().findings, []);
        let folder = Folder::of(&data).with(&name, file);
        folder.assert_rows("old 4, gone 3, new 2, [unnamed 0x2000-0x2000] 1");
    }
}

#[test]
fn a_map_that_a_later_program_may_have_written_names_nothing_of_the_earlier_one() {
    let mut data = PerfData::new();
    data.samples(3, 150, A.start)
        .name(200, "new", true)
        .map(210, A, "//anon")
        .samples(2, 350, A.start);
    Folder::of(&data)
        .with(MAP_NAME, "1000 100 new\n")
        .assert_rows("[unnamed 0x1000-0x1000] 3, new 2");
}

#[test]
fn in_shared_memory_a_worker_runs_what_another_has_announced() {
    for (memory, rows) in
        [("/dev/zero (deleted)", "handler 3"), ("//anon", "[unnamed 0x1000-0x1000] 2, handler 1")]
    {
        let mut data = PerfData::new();
        data.map(2, A, memory).fork(50, CHILD).samples(1, 150, A.start);
        data.of(PID).fork(60, GRANDCHILD).samples(2, 150, A.start);
        for (name, file) in files_of(CHILD, &[(100, A, "handler")]) {
            assert_eq!(Folder::of(&data).with(&name, file).outcome().0, rows);
        }
    }
}

#[test]
fn a_thread_has_the_name_that_its_maker_had_then() {
    let mut data = PerfData::new();
    data.name(1, "main", false)
        .thread(2, 7)
        .name(3, "compiler", false)
        .thread(4, 8)
        .samples(1, 9, A.start);
    data.tid = 7;
    data.name(5, "renamed", false);
    let options = ReportOptions { by: jitproof_profile::view::By::Thread, ..Default::default() };
    assert_eq!(rows_of(&Folder::of(&data).json(&options)), "compiler 4242/8 1");
}
