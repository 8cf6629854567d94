//! Which file names which process's samples, and on which clock.

use super::*;

const UNNAMED_ROWS: &str = "[unnamed 0x1000-0x1008] 5, [unnamed 0x2000-0x2000] 1";
const AMBIGUOUS_ROWS: &str = "[ambiguous: first | second] 5, other 1";

#[test]
fn a_file_is_known_by_its_contents_wherever_it_is() {
    let file = dump(&reuse_loads(DUMP));
    Folder::of(&reuse()).with("renamed.bin", &file).assert_rows(REUSE_ROWS);
    for given in ["deep", "deep/er/copy"] {
        Folder::of(&reuse()).with("deep/er/copy", &file).given(given).assert_rows(REUSE_ROWS);
    }

    let elsewhere = Folder::of(&reuse()).with(DUMP_NAME, &file);
    let mut data = reuse();
    data.map(50, 0x20_0000..0x20_1000, elsewhere.path(DUMP_NAME).to_str().unwrap());
    Folder::of(&data).assert_rows(REUSE_ROWS);
    drop(elsewhere);
    Folder::of(&data).assert_warned(UNNAMED_ROWS, "process 4242 wrote it, but it was not found");
}

#[test]
fn a_file_that_is_given_goes_before_one_that_is_found() {
    let folder = Folder::of(&reuse()).with_dump(&[DUMP.load(120, 1, A.start..B.end, "found")]);
    folder.with("in/given", dump(&reuse_loads(DUMP))).given("in/given").assert_rows(REUSE_ROWS);
}

#[test]
fn the_files_of_other_runs_are_left_alone() {
    let other_process = dump_of(99, &[DUMP.load(1 << 40, 1, A, "stranger")]);
    let folder = Folder::of(&reuse()).with("jit-99.dump", other_process);
    let folder = folder.with("perf-99.map", "1000 100 stranger\n");
    folder.assert_warned(UNNAMED_ROWS, "no jitdump, perf map or journal of it was found");
    folder
        .with_dump(&[DUMP.load(1 << 40, 1, A, "later")])
        .assert_warned(UNNAMED_ROWS, "another run");
}

#[test]
fn two_containers_whose_processes_are_both_1_get_their_own_files() {
    let mut data = PerfData::new();
    data.map(90, 0x20_0000..0x20_1000, "/app/jit-1.dump").samples(2, 9000, A.start);
    data.of(CHILD).map(5000, 0x20_0000..0x20_1000, "/app/jit-1.dump").samples(1, 9000, A.start);
    let folder = Folder::of(&data)
        .with("kept/a/jit-1.dump", dump_of(1, &[DUMP.load(5010, 1, A, "late")]))
        .with("kept/b/jit-1.dump", dump_of(1, &[DUMP.load(100, 1, A, "early")]));
    folder.given("kept").assert_rows("early 2, late 1");
}

#[test]
fn a_containers_map_is_matched_by_its_addresses() {
    let folder = Folder::of(&reuse()).with("perf-1.map", "1000 2000 inside\n").given("perf-1.map");
    folder.assert_warned("inside 6", "going by its addresses, it is of process 4242");
}

#[test]
fn code_in_a_memfd_or_in_shared_memory_is_named() {
    for path in ["/memfd:doublemapper (deleted)", "/dev/zero (deleted)", "/dev/shm/code"] {
        let mut data = PerfData::new();
        data.map(2, A.start..B.end, path);
        let data = reuse_in(data);
        Folder::of(&data).with_dump(&reuse_loads(DUMP)).assert_rows(REUSE_ROWS);
        Folder::of(&data).with(MAP_NAME, "1000 2000 mapped\n").assert_rows("mapped 6");
    }
}

#[test]
fn ticks_are_converted_by_the_recordings_clock_or_not_trusted() {
    let in_ticks = |load: Fields, ticks| load.set("time", ticks);
    let [first, other, second] = reuse_loads(DUMP);
    let header = DUMP.header().set("flags", 1);
    let file = join(&[header, in_ticks(first, 20), in_ticks(other, 20), in_ticks(second, 220)]);
    let mut data = reuse();
    data.is_monotonic = false;
    Folder::of(&data).with(DUMP_NAME, &file).assert_warned(AMBIGUOUS_ROWS, "CPU ticks");
    Folder::of(data.tick_clock(90)).with(DUMP_NAME, &file).assert_rows(REUSE_ROWS);
}

#[test]
fn times_on_another_clock_are_not_trusted() {
    let mut data = reuse();
    data.is_monotonic = false;
    let folder = Folder::of(&data).with_dump(&reuse_loads(DUMP));
    folder.assert_warned(AMBIGUOUS_ROWS, "perf record -k mono");

    let on_wall_clock = reuse_loads(DUMP).map(|load| load.set("time", 1_800_000_000_000_000_000));
    let folder = Folder::of(&reuse()).with_dump(&on_wall_clock);
    folder.assert_warned(AMBIGUOUS_ROWS, "not on CLOCK_MONOTONIC");
}

#[test]
fn a_file_that_is_mapped_as_shared_holds_generated_code() {
    let mut data = PerfData::new();
    data.map_file(A.start..B.end, "/var/cache/code", &[], true);
    Folder::of(&reuse_in(data)).assert_warned(UNNAMED_ROWS, "ran generated code");
}

#[test]
fn two_builds_at_one_path_are_two_files() {
    let mut data = PerfData::new();
    data.map_file(A, "/absent/app", &[1; 20], false).samples(2, 100, A.start);
    data.of(CHILD).map_file(A, "/absent/app", &[0xab; 8], false).samples(1, 100, A.start);
    Folder::of(&data).assert_warned("[app] 3", "nor for 1 other file");
}

#[test]
fn another_processs_file_displaces_none_that_has_the_right_pid() {
    let folder = Folder::of(&reuse()).with("perf-1.map", "1000 2000 stranger\n");
    let folder = folder.with(MAP_NAME, "1000 2000 own\n").given("perf-1.map").given(MAP_NAME);
    folder.assert_warned("own 6", "perf-1.map: it is not used");
}

#[test]
fn an_empty_file_takes_no_others_place() {
    let folder = Folder::of(&reuse()).with("in/perf-4242.map", "").given("in/perf-4242.map");
    folder.with(MAP_NAME, "1000 2000 own\n").assert_rows("own 6");
}

#[test]
fn a_dump_from_just_after_the_recording_is_doubted() {
    let folder = Folder::of(&reuse()).with_dump(&[DUMP.load(9000, 1, A, "later")]);
    folder.assert_warned(UNNAMED_ROWS, "from after the last sample");
}

#[test]
fn a_maps_lines_can_end_in_cr_alone() {
    let folder = Folder::of(&reuse()).with(MAP_NAME, "1000 100 one\r2000 100 two\r");
    folder.assert_rows("one 5, two 1");
}

#[test]
fn marks_of_lost_events_give_one_warning_and_name_nothing() {
    let mut data = PerfData::new();
    data.samples(2, 150, A.start).samples(1, 150, 0);
    let mark = |events| DUMP.load(100, 0, 0..1, &format!("[lost {events} events]"));
    let map = "0 1 [lost 3 events]\n1000 100 first\n0 1 [lost 4 events]\n";
    for folder in [
        Folder::of(&data).with_dump(&[mark(3), DUMP.load(100, 1, A, "first"), mark(4)]),
        Folder::of(&data).with(MAP_NAME, map),
    ] {
        folder.assert_warned("first 2, [unnamed 0x0-0x0] 1", "the writer lost 7 events");
        assert_eq!(folder.outcome().1.len(), 1);
    }
}

#[test]
fn a_map_that_is_older_than_its_process_is_used_only_if_it_is_named() {
    let mut data = PerfData::new();
    data.wall_clock(1_000_000).fork(150, CHILD).samples(2, 250, A.start);
    let folder = Folder::of(&data).with("perf-4243.map", "1000 100 mapped\n");
    let at_seconds = |seconds| std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds);
    set_modified(&folder.path("perf-4243.map"), at_seconds(1_000_001));
    folder.assert_rows("mapped 2");
    set_modified(&folder.path("perf-4243.map"), at_seconds(999_990));
    folder.assert_warned("[unnamed 0x1000-0x1000] 2", "it is older than the process");
    folder.given("perf-4243.map").assert_rows("mapped 2");
}

#[test]
fn of_an_address_with_very_many_names_only_some_are_listed() {
    let lines = (0..500)
        .map(|index| format!("{:x} 400 f{index}\n2000 {:x} same\n", 0xe00 + index, index + 1));
    let json =
        Folder::of(&reuse()).with(MAP_NAME, String::from_iter(lines)).json(&Default::default());
    let rows = json["rows"].as_array().unwrap();
    assert!(rows[0]["name"].as_str().unwrap().ends_with(" | over 26 more]"), "{json:#}");
    assert_eq!(rows[0]["candidates"].as_array().unwrap().len(), 32);
    assert_eq!((&json["ambiguous"], &rows.last().unwrap()["name"]), (&5.into(), &"same".into()));
}

#[test]
fn a_copy_of_the_programs_code_in_huge_pages_is_still_the_program() {
    let mut data = PerfData::new();
    data.map(2, 0x40_0000..0x90_0000, "/absent/node").map(3, 0x60_0000..0x80_0000, "//anon");
    data.map(3, 0xa0_0000..0xc0_0000, "//anon").samples(2, 9, 0x70_0000).samples(1, 9, 0xb0_0000);
    Folder::of(&data).assert_warned("[node] 2, [unnamed 0xb00000-0xb00000] 1", "no symbols");
}
