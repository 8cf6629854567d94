use std::os::unix::process::CommandExt;

use jitproof_testkit::Need::{Mount, Perf as Sampling, PidNamespace, X86_64};
use jitproof_testkit::tests;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::*;

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Sampling];
        a_recording_is_private_and_replaces_only_a_recording_and_only_when_it_is_whole,
        threads_and_children_are_followed_and_the_recording_needs_no_other_file,
        a_map_is_kept_and_its_reused_addresses_are_ambiguous,
        code_in_a_memfd_is_named,
        native_code_has_symbols_and_each_event_a_column,
        a_running_process_is_recorded_and_left_running,
        a_running_child_with_no_files_has_its_parents_code_of_the_fork,
        an_interrupt_ends_the_command_and_saves_the_recording,
        a_command_keeps_its_ignored_signals_and_a_quit_is_left_to_it,
        a_duration_ends_the_commands_descendants_and_names_any_that_stay,
        a_command_that_fails_is_a_finding_and_one_that_cannot_start_saves_nothing,
        annotate_shows_source_and_bytecode_and_diff_a_slower_function,
        lint_finds_the_holes_of_unannounced_code,
    );
    tests!(suite, &[Sampling, PidNamespace];
        a_process_in_a_pid_namespace_is_named,
        processes_with_one_pid_that_follow_each_other_keep_their_own_dumps,
    );
    tests!(suite, &[Sampling, Mount]; a_containers_program_is_not_named_from_the_hosts);
    tests!(suite, &[Sampling, X86_64]; times_in_cpu_ticks_are_converted);
}

fn threads_and_children_are_followed_and_the_recording_needs_no_other_file() {
    for backend in ["journal", "jitdump"] {
        let folder = Folder::recorded("-g", &turns(&format!("--emit {backend}")));
        let report = folder.report("jitproof.samples");
        assert_has_every_turn(&report);
        assert!(sum(&report, ":drive", "total") > sum(&report, ":second", "self"), "{report:#}");
        let threads = folder.report("jitproof.samples --by thread");
        let busy =
            rows(&threads).iter().filter(|it| it["self"].as_u64() >= Some(MIN_SAMPLES_PER_TURN));
        assert_eq!(busy.count(), 3, "{threads:#}");

        let elsewhere = Folder::new();
        fs::copy(folder.path("jitproof.samples"), elsewhere.path("copy")).unwrap();
        drop(folder);
        assert_eq!(elsewhere.report("copy"), report);
    }
}

fn a_map_is_kept_and_its_reused_addresses_are_ambiguous() {
    let folder = Folder::recorded("", &turns("--emit perf-map"));
    for thread in rows(&folder.report("jitproof.samples --by thread")) {
        _ = fs::remove_file(format!("/tmp/perf-{}.map", thread["pid"]));
    }
    let report = folder.report("jitproof.samples");
    assert!(report["ambiguous"].as_u64() >= Some(2 * MIN_SAMPLES_PER_TURN), "{report:#}");
    let hottest = rows(&report)[0]["candidates"].to_string();
    assert!(hottest.contains(":first") && hottest.contains(":second"), "{report:#}");
}

fn code_in_a_memfd_is_named() {
    let folder = Folder::recorded("", &turns("--emit jitdump --memory memfd"));
    assert_has_every_turn(&folder.report("jitproof.samples"));
}

fn a_process_in_a_pid_namespace_is_named() {
    for backend in ["journal", "jitdump"] {
        let vm = turns(&format!("--emit {backend}"));
        let folder = Folder::recorded("", wrap(Command::new("unshare").arg("-Urpf"), &vm));
        fs::remove_dir_all(folder.path("jit")).unwrap();
        assert_has_every_turn(&folder.report("jitproof.samples"));
    }
}

fn processes_with_one_pid_that_follow_each_other_keep_their_own_dumps() {
    let (folder, source) = (Folder::new(), fs::read_to_string(fixture("turns.toy")).unwrap());
    fs::write(folder.path("a.toy"), &source).unwrap();
    fs::write(folder.path("b.toy"), source.replace("first", "third")).unwrap();
    let script = r#"for program in a b; do
        unshare -Urpf "$0" run $program.toy --tier baseline --emit jitdump --out jit; sleep 1; done"#;
    folder.record("", Command::new("sh").args(["-c", script, JITPROOF]));
    let report = folder.report("jitproof.samples");
    assert_has_every_turn(&report);
    assert!(sum(&report, ":third", "self") >= MIN_SAMPLES_PER_TURN, "{report:#}");
}

fn a_containers_program_is_not_named_from_the_hosts() {
    let folder = Folder::new();
    for name in ["outer", "inner"] {
        let options = [&format!("-DSPIN={name}_spin"), "-Wl,--build-id", "-o"];
        output_of(c_compiler().arg(fixture("native.c")).args(options).arg(folder.path(name)));
    }
    let script = "./outer; unshare -Urm sh -c 'mount --bind inner outer && ./outer'";
    folder.record("", Command::new("sh").args(["-c", script]));
    let report = folder.report("jitproof.samples");
    for name in ["outer_spin", "inner_spin"] {
        assert!(sum(&report, name, "self") >= MIN_SAMPLES_PER_TURN, "{report:#}");
    }
}

fn times_in_cpu_ticks_are_converted() {
    let folder = Folder::new();
    output_of(c_compiler().arg(fixture("ticks.c")).arg("-o").arg(folder.path("ticks")));
    folder.record("", &Command::new("./ticks"));
    let report = folder.report("jitproof.samples --windows windows");
    assert!(report["windows"]["right"].as_u64() >= Some(2 * MIN_SAMPLES_PER_TURN), "{report:#}");
    assert_eq!([&report["windows"]["wrong"], &report["windows"]["unnamed"]], [0, 0]);
}

fn native_code_has_symbols_and_each_event_a_column() {
    let folder = Folder::recorded("--event cpu-clock --event page-faults", &turns("--tier interp"));
    let report = folder.report("jitproof.samples");
    assert!(sum(&report, "jitproof_vm::", "self") >= 3 * MIN_SAMPLES_PER_TURN, "{report:#}");
    assert_eq!(rows(&report)[0]["jit"], false);
    let faults = &report["events"][1];
    assert!(faults["name"] == "page-faults" && faults["samples"].as_u64() > Some(0), "{faults}");
    assert_eq!(folder.report("jitproof.samples --event page-faults")["samples"], faults["samples"]);
}

fn a_running_process_is_recorded_and_left_running() {
    let folder = Folder::new();
    let mut vm = start_endless(&folder, "");
    let recorded = folder.command(&format!("record --pid {} --duration 0.5", vm.id())).output();
    let has_exited = vm.try_wait().unwrap().is_some();
    vm.kill().and_then(|()| vm.wait()).unwrap();
    assert!(recorded.as_ref().unwrap().status.success() && !has_exited, "{recorded:?}");
    fs::remove_dir_all(folder.path("jit")).unwrap();
    assert!(sum(&folder.report("jitproof.samples"), ":spin", "self") > 0);
}

fn a_running_child_with_no_files_has_its_parents_code_of_the_fork() {
    let folder = Folder::new();
    let source = "fn inherited(n) { while n > 0 { n = n - 1; } }
                  fn newcomer(n) { while n > 0 { n = n - 1; } }
                  fn run(f, us) { let end = cpu_us() + us; while cpu_us() < end { f(100000); } }
                  fn child(us) { run(inherited, us); }
                  fn main() {
                    compile(run); compile(child); compile(inherited);
                    let handle = fork(child, 60000000);
                    run(inherited, 100000); free(inherited); compile(newcomer);
                    print(1); join(handle);
                  }";
    fs::write(folder.path("a.toy"), source).unwrap();
    let mut vm = folder.command("run a.toy --tier baseline --emit journal --out jit");
    let mut vm = vm.process_group(0).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(vm.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    // The VM's child does call its agent, so its file is removed.
    let child = loop {
        let names = fs::read_dir(folder.path("jit")).unwrap().map(|it| it.unwrap().file_name());
        let mut pids = names.filter_map(|name| {
            name.to_str()?.strip_prefix("jitproof-")?.strip_suffix(".journal")?.parse::<u32>().ok()
        });
        if let Some(pid) = pids.find(|&pid| pid != vm.id()) {
            break pid;
        }
    };
    let journal = folder.path(&format!("jit/jitproof-{child}.journal"));
    fs::rename(journal, folder.path("jit/hidden")).unwrap();
    let recorded = folder.command(&format!("record --pid {child} --duration 0.5")).output();
    kill_process_group(Pid::from_child(&vm), Signal::KILL).unwrap();
    vm.wait().unwrap();
    assert!(recorded.as_ref().unwrap().status.success(), "{recorded:?}");
    fs::remove_dir_all(folder.path("jit")).unwrap();
    let report = folder.report("jitproof.samples");
    assert!(sum(&report, ":inherited", "self") > 0, "{report:#}");
    assert_eq!([":newcomer", "[unnamed"].map(|name| sum(&report, name, "self")), [0, 0]);
}

fn an_interrupt_ends_the_command_and_saves_the_recording() {
    let folder = Folder::new();
    let mut recorder = start_endless(&folder, "record -- /proc/self/exe");
    kill_process(Pid::from_child(&recorder), Signal::TERM).unwrap();
    assert!(recorder.wait().unwrap().success());
    let pid = &folder.report("jitproof.samples --by thread")["rows"][0]["pid"];
    assert!(pid.is_u64() && !Path::new(&format!("/proc/{pid}")).exists());
}

fn a_command_keeps_its_ignored_signals_and_a_quit_is_left_to_it() {
    let folder = Folder::new();
    let script = "kill -INT $$; kill -QUIT $PPID; sleep 0.2; touch ended";
    for command in ["record", "verify"] {
        let run = format!("env --ignore-signal=INT --default-signal=QUIT {JITPROOF} {command}");
        // `verify` meets no generated code.
        folder.shell(&format!("{run} -- sh -c '{script}' || test $? = 2 && rm ended"));
    }
}

fn a_duration_ends_the_commands_descendants_and_names_any_that_stay() {
    let folder = Folder::new();
    let script = "exec >/dev/null 2>&1; sleep 60 & echo $! >obeys
                  (trap '' TERM; exec sleep 60) & echo $! >stays; wait";
    let output = folder.command("record --duration 2 -- sh -c").arg(script).output().unwrap();
    let [obeys, stays] = ["obeys", "stays"]
        .map(|name| fs::read_to_string(folder.path(name)).unwrap().trim().parse::<i32>().unwrap());
    // A zombie has no program.
    let are_running = [obeys, stays].map(|pid| Path::new(&format!("/proc/{pid}/exe")).exists());
    kill_process(Pid::from_raw(stays).unwrap(), Signal::KILL).unwrap();
    assert_eq!(are_running, [false, true]);
    let stderr = String::from_utf8_lossy(&output.stderr);
    let are_named = [obeys, stays].map(|pid| stderr.contains(&format!("process {pid} is still")));
    assert_eq!((output.status.code(), are_named), (Some(0), [false, true]), "{stderr}");
}

fn a_command_that_fails_is_a_finding_and_one_that_cannot_start_saves_nothing() {
    let folder = Folder::new();
    for (command, code, message) in
        [("./absent", 2, "run `./absent`"), ("false", 1, "the command failed (exit status: 1)")]
    {
        let output = folder.command(&format!("record -- {command}")).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
        assert_eq!(output.status.code(), Some(code));
        assert_eq!(folder.path("jitproof.samples").exists(), code == 1);
    }
}

fn a_recording_is_private_and_replaces_only_a_recording_and_only_when_it_is_whole() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    let folder = Folder::new();
    let [recording, table] = ["jitproof.samples", "table"].map(|name| folder.path(name));
    fs::write(&table, "precious").unwrap();
    let refusal = folder.command("record -o table -- true").output().unwrap();
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("table is not a recording"));

    folder.run("record -- true");
    fs::set_permissions(&recording, fs::Permissions::from_mode(0o644)).unwrap();
    folder.run("record -- true");
    assert_eq!(fs::metadata(&recording).unwrap().mode() & 0o777, 0o600);

    let earlier = fs::read(&recording).unwrap();
    fs::write(&table, "cpu-clock: 1 sample").unwrap();
    for args in ["record -- true", "report jitproof.samples --format json -o table"] {
        let mut no_room = Command::new("sh");
        no_room.args(["-c", r#"ulimit -f 0; exec "$@""#, "-"]).current_dir(&folder.0);
        let output = wrap(&mut no_room, &folder.command(args)).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write to"), "{output:?}");
    }
    assert_eq!(
        [recording, table].map(|it| fs::read(it).unwrap()),
        [earlier, b"cpu-clock: 1 sample".into()]
    );
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2);
}

fn annotate_shows_source_and_bytecode_and_diff_a_slower_function() {
    let folder = Folder::recorded("", &turns("--emit journal"));
    let listing = folder.run("annotate jitproof.samples --function first");
    for part in ["; turns.toy:4  while n > 0 {", "bytecode: ", "baseline"] {
        assert!(listing.contains(part), "{part:?} is not in:\n{listing}");
    }
    assert!(!folder.run("annotate jitproof.samples --lines none").contains("turns.toy:"));

    folder.record("-o interpreted", &turns("--tier interp"));
    let table = folder.run("diff interpreted jitproof.samples");
    assert!(table.lines().any(|line| line.contains("*  first")), "{table}");
    assert!(folder.run("diff interpreted interpreted").ends_with("* exceeds sampling noise: 0\n"));
}

fn lint_finds_the_holes_of_unannounced_code() {
    let source = fs::read_to_string(fixture("turns.toy")).unwrap();
    for (compile, code) in [("compile(f)", 0), ("compile_unannounced(f)", 1)] {
        let folder = Folder::new();
        fs::write(folder.path("a.toy"), source.replace("compile(f)", compile)).unwrap();
        folder.record("", &folder.command("run a.toy --tier baseline --emit jitdump --out jit"));
        let dumps = fs::read_dir(folder.path("jit")).unwrap().map(|entry| entry.unwrap().path());
        let output =
            folder.command("lint --recording jitproof.samples").args(dumps).output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        assert_eq!(
            (output.status.code(), text.contains("error hole")),
            (Some(code), code == 1),
            "{text}"
        );
    }
}
