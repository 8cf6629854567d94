//! Nothing is lost, left behind or replaced, and no limit kills a command.

use jitproof_testkit::Need::Perf as Sampling;
use jitproof_testkit::tests;
use rustix::process::{Pid, Signal, kill_process};

use super::*;

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Sampling];
        a_recorder_that_is_killed_leaves_named_samples_and_the_earlier_recording,
        a_size_limit_keeps_the_first_samples_and_lets_the_command_finish,
        a_dump_over_a_gibibyte_is_kept_read_and_linted,
        a_replaced_program_with_many_threads_and_no_main_one_is_recorded,
        an_orphan_is_ended_at_the_duration_and_named_when_the_command_ends,
        a_result_replaces_any_earlier_result_and_no_other_file,
    );
    tests!(suite, &[]; a_tight_memory_limit_is_an_error);
}

fn limited(folder: &Folder, limit: &str, args: &str) -> std::process::Output {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!(r#"ulimit -S {limit}; exec "$@""#), "-"]).current_dir(&folder.0);
    wrap(&mut shell, &folder.command(args)).output().unwrap()
}

fn kill(pid: &str) {
    _ = kill_process(Pid::from_raw(pid.trim().parse().unwrap()).unwrap(), Signal::KILL);
}

fn a_recorder_that_is_killed_leaves_named_samples_and_the_earlier_recording() {
    let folder = Folder::recorded("", &Command::new("true"));
    let earlier = fs::read(folder.path("jitproof.samples")).unwrap();
    let mut recorder = start_endless(&folder, "record -g -- /proc/self/exe");
    let report = |options: &str| folder.report(&format!("jitproof.samples.partial {options}"));
    while sum(&report(""), ":spin", "self") < MIN_SAMPLES_PER_TURN {}
    recorder.kill().and_then(|()| recorder.wait()).unwrap();
    kill(&rows(&report("--by thread"))[0]["pid"].to_string());
    fs::remove_dir_all(folder.path("jit")).unwrap();
    assert!(
        sum(&report(""), ":spin", "self") >= MIN_SAMPLES_PER_TURN
            && sum(&report(""), "jitproof_vm::", "total") > 0
    );
    assert_eq!(fs::read(folder.path("jitproof.samples")).unwrap(), earlier);
}

fn a_size_limit_keeps_the_first_samples_and_lets_the_command_finish() {
    let folder = Folder::with_program("work", "");
    // It ends once the recording is at the limit, which is 64 KiB.
    fs::write(folder.path("script"), "while [ $(stat -c %s jitproof.samples) -lt 65536 ]; do ./work; done; ./work; touch finished").unwrap();
    let output = limited(&folder, "-f 128", "record -- sh script");
    assert!(String::from_utf8_lossy(&output.stderr).contains("File too large"), "{output:?}");
    assert_eq!((output.status.code(), folder.path("finished").exists()), (Some(2), true));
    assert_mostly(&folder.report("jitproof.samples"), "spin", "self");
}

fn a_dump_over_a_gibibyte_is_kept_read_and_linted() {
    let mut grown = Command::new("sh");
    grown.args(["-c", r#""$@"; truncate -s 1025M jit/*.dump"#, "-"]);
    let folder = Folder::recorded("", wrap(&mut grown, &turns("--emit jitdump")));
    assert_has_every_turn(&folder.report("jitproof.samples"));
    let dump = fs::read_dir(folder.path("jit")).unwrap().next().unwrap().unwrap().path();
    assert_has_every_turn(&folder.report(&format!("jitproof.samples --jit {}", dump.display())));
    let linted = folder.command("lint").arg(dump).output().unwrap();
    assert!(String::from_utf8_lossy(&linted.stdout).contains("zero-tail"), "{linted:?}");
}

fn a_replaced_program_with_many_threads_and_no_main_one_is_recorded() {
    let folder = Folder::with_program("work", "");
    let mut server =
        Command::new(folder.path("work")).arg("server").stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    folder.compile("work", "-DSPIN=upgraded -o new");
    fs::rename(folder.path("new"), folder.path("work")).unwrap();
    let output =
        limited(&folder, "-n 256", &format!("record --pid {} --duration 0.5", server.id()));
    server.kill().and_then(|()| server.wait()).unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_mostly(&folder.report("jitproof.samples"), "spin", "self");
}

fn an_orphan_is_ended_at_the_duration_and_named_when_the_command_ends() {
    let folder = Folder::new();
    for (options, last, stays) in [("--duration 2", "sleep 60", false), ("", "true", true)] {
        let script = format!("exec >/dev/null 2>&1; (sleep 60 & echo $! >orphan); {last}");
        let output =
            folder.command(&format!("record {options} -- sh -c")).arg(script).output().unwrap();
        let pid = fs::read_to_string(folder.path("orphan")).unwrap();
        let is_running = Path::new(&format!("/proc/{}/exe", pid.trim())).exists();
        is_running.then(|| kill(&pid));
        let is_named = String::from_utf8_lossy(&output.stderr)
            .contains(&format!("process {} is still running", pid.trim()));
        assert_eq!([is_running, is_named], [stays; 2], "{output:?}");
    }
}

fn a_result_replaces_any_earlier_result_and_no_other_file() {
    let folder = Folder::recorded("--frame-pointers", &turns("--emit jitdump"));
    fs::write(folder.path("empty.toy"), "fn main() {}").unwrap();
    let formats = ["table", "json", "folded", "svg", "pprof", "firefox"]
        .map(|it| format!("report jitproof.samples --format {it} -o"));
    let others = [
        "annotate jitproof.samples -o",
        "annotate jitproof.samples --format html -o",
        "diff jitproof.samples jitproof.samples -o",
        "diff jitproof.samples jitproof.samples --format json -o",
        "run empty.toy --stats",
    ];
    let commands = || formats.iter().map(String::as_str).chain(others);
    commands()
        .chain(["report jitproof.samples -o"])
        .for_each(|it| _ = folder.run(&format!("{it} result")));
    let texts =
        ["apples 3\n", "gen_1 100 200\n", r#"{"schema":2}"#, "<!DOCTYPE html><title>Mine</title>"];
    for (command, text) in commands().zip(texts.iter().cycle()) {
        fs::write(folder.path("theirs"), text).unwrap();
        let refusal = folder.command(&format!("{command} theirs")).output().unwrap();
        assert!(
            String::from_utf8_lossy(&refusal.stderr).contains("theirs is not a result"),
            "{refusal:?}"
        );
        assert_eq!(fs::read_to_string(folder.path("theirs")).unwrap(), *text);
    }
}

fn a_tight_memory_limit_is_an_error() {
    let folder = Folder::new();
    fs::File::create(folder.path("perf-1.map")).unwrap().set_len(512 << 20).unwrap();
    let mut map = fs::File::options().write(true).open(folder.path("perf-1.map")).unwrap();
    std::io::Write::write_all(&mut map, b"1000 10 name\n").unwrap();
    let output = limited(&folder, "-d 65536", "lint perf-1.map");
    assert!(String::from_utf8_lossy(&output.stderr).contains("not enough memory"), "{output:?}");
    assert_eq!(output.status.code(), Some(2));
}
