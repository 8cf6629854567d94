//! Starting late, and several VMs in one process.

use std::fs;

use jitproof_agent::{Backend, Code, Error, LineTarget};

use crate::support::{FILE_BACKENDS, Files, at, in_each_mode, load, split, with_full_code};

#[test]
fn a_back_end_that_starts_late_hears_of_the_live_code_as_it_is_now() {
    in_each_mode(|| {
        let mut files = Files::new();
        files.dir.push("not yet");
        let agent = files.builder(&[]).standby(true).line_target(LineTarget::Ir).build().unwrap();
        assert!(agent.is_enabled() && agent.unwind_gap_bytes(1) > 0);
        agent.free(load(&agent, "gone", 0x900)).unwrap();
        let id = with_full_code(0x100, 0x200, |code| agent.load(code)).unwrap();
        agent.moved(id, &split(0x300, 0x400, &[0xb2; 20])).unwrap();
        assert!(!files.dir.exists(), "standing by touches nothing");

        for &backend in FILE_BACKENDS.iter().chain(FILE_BACKENDS) {
            agent.enable(backend).unwrap();
        }
        let dump = files.jitdump();
        assert_eq!((dump.names(), &dump.loads[0].bytes[..]), (vec!["norm"; 2], &[0xb2; 12][..]));
        assert_eq!(fs::read_to_string(&dump.loads[0].lines[0].2).unwrap(), "v0 = imul v1, v1\n");
        assert_eq!(files.perf_map(), "300 c norm\n400 8 norm\n");
        agent.free(id).unwrap();
        assert_eq!(files.journal().events(), ["load 2", "free 2"]);
    });
}

#[test]
fn a_back_end_can_start_in_the_middle_of_a_run_of_moves() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.builder(&[]).standby(true).build().unwrap();
        let (first, second) = (load(&agent, "first", 0x100), load(&agent, "second", 0x200));
        agent.batch(|batch| {
            batch.moved(first, &at(0x200)).unwrap();
            agent.enable(Backend::Jitdump).and_then(|()| agent.enable(Backend::Journal)).unwrap();
            batch.moved(second, &at(0x100)).unwrap();
        });
        let dump = files.jitdump();
        assert_eq!([0x100, 0x200].map(|it| dump.name_at(it).unwrap()), ["second", "first"]);
        assert_eq!(files.journal().events(), ["load 1", "load 2", "move 2"]);
    });
}

#[test]
fn a_late_start_that_fails_changes_nothing() {
    in_each_mode(|| {
        let files = Files::new();
        for agent in [files.agent(&[]), files.agent(&[Backend::PerfMap])] {
            assert!(matches!(agent.enable(Backend::Journal), Err(Error::NotOnStandby { .. })));
        }
        let agent = files.builder(&[]).standby(true).build().unwrap();
        load(&agent, "early", 0x100);
        fs::create_dir(files.path(Backend::Journal)).unwrap();
        assert!(matches!(agent.enable(Backend::Journal), Err(Error::Io { .. })));
        fs::remove_dir(files.path(Backend::Journal)).unwrap();
        agent.enable(Backend::Journal).unwrap();
        assert_eq!(files.journal().events(), ["load 1"]);
    });
}

#[test]
fn agents_share_their_files_in_the_order_of_their_events() {
    in_each_mode(|| {
        let files = Files::new();
        let first = files.agent(FILE_BACKENDS);
        let second = files.builder(FILE_BACKENDS).dir(files.dir.join(".")).build().unwrap();
        first.batch(|batch| {
            batch.load(&Code::new("one", &at(0x100))).unwrap();
            load(&second, "two", 0x200);
            batch.load(&Code::new("three", &at(0x300))).unwrap();
        });
        #[cfg(target_os = "linux")]
        {
            let child = files.of_child(crate::support::os::in_fork(|| first.flush()));
            assert_eq!(child.journal().events(), ["load 1", "load 2", "load 3"]);
        }

        drop(first);
        load(&second, "four", 0x400);
        drop(second);
        load(&files.agent(FILE_BACKENDS), "five", 0x500);
        assert_eq!(files.jitdump().names(), ["one", "two", "three", "four", "five"]);
        assert_eq!(files.journal().events(), ["load 1", "load 2", "load 3", "load 4", "load 5"]);
        assert_eq!(files.perf_map().lines().count(), 5);
    });
}

#[test]
#[cfg(unix)]
fn a_file_that_another_library_is_writing_is_joined_or_left_alone() {
    use std::fs::File;
    use std::io::Write;

    in_each_mode(|| {
        let files = Files::new();
        let path = files.path(Backend::PerfMap);
        let overwriter = File::create(&path).unwrap();
        let refusal = files.builder(&[Backend::PerfMap]).build().unwrap_err().to_string();
        assert!(refusal.ends_with("is writing it, and not by appending"), "{refusal}");
        drop(overwriter);

        let mut theirs = File::options().append(true).open(&path).unwrap();
        theirs.write_all(b"900 10 before\n").unwrap();
        load(&files.agent(&[Backend::PerfMap]), "ours", 0x100);
        theirs.write_all(b"a00 10 after\n").unwrap();
        assert_eq!(files.perf_map(), "900 10 before\n100 10 ours\na00 10 after\n");
    });
}

#[test]
#[cfg(unix)]
fn a_shared_file_that_is_created_again_gets_the_code_of_an_idle_agent() {
    in_each_mode(|| {
        let files = Files::new();
        let [idle, busy] = [(); 2].map(|()| files.agent(&[Backend::Jitdump]));
        load(&idle, "idle", 0x100);
        fs::remove_file(files.path(Backend::Jitdump)).unwrap();
        busy.stats();
        load(&busy, "busy", 0x200);
        assert_eq!(files.jitdump().names(), ["[lost 1 events]", "idle", "busy"]);
    });
}

#[test]
#[cfg(unix)]
fn another_jits_lines_survive_and_ours_are_still_found_among_them() {
    in_each_mode(|| {
        let files = Files::new();
        // It opens the map for each line, as Ruby does.
        let other_jit = |line: &str| {
            let file =
                fs::File::options().create(true).append(true).open(files.path(Backend::PerfMap));
            std::io::Write::write_all(&mut file.unwrap(), line.as_bytes()).unwrap();
        };
        other_jit("900 10 before\n");
        let agent = files.agent(&[Backend::PerfMap]);
        let ids = [("one", 0x100), ("two", 0x200), ("six", 0x300)].map(|(name, address)| {
            let id = load(&agent, name, address);
            agent.flush();
            other_jit("a00 10 jit\n");
            id
        });
        (4..).zip(ids).for_each(|(slot, id)| agent.moved(id, &at(slot * 0x100)).unwrap());
        let first = "900 10 before\n100 10 one\na00 10 jit\n200 10 two\na00 10 jit\n300 10 six\na00 10 jit\n";
        assert_eq!(files.perf_map(), format!("{first}400 10 one\n500 10 two\n600 10 six\n"));
    });
}

#[test]
fn code_whose_records_have_been_cut_away_is_never_given_another_name() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(&[Backend::Jitdump]);
        let id = load(&agent, "one", 0x100);
        agent.flush();
        fs::File::options()
            .write(true)
            .open(files.path(Backend::Jitdump))
            .unwrap()
            .set_len(40)
            .unwrap();
        let other = load(&agent, "two", 0x200);
        agent.moved(id, &at(0x300)).and_then(|()| agent.moved(other, &at(0x400))).unwrap();
        assert_eq!(agent.stats().dropped_events, 1);
        let dump = files.jitdump();
        assert_eq!(
            [0x100, 0x300, 0x400].map(|it| dump.name_at(it)),
            [Some("[freed]"), None, Some("two")]
        );
    });
}
