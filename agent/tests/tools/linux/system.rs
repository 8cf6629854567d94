//! Difficulties that take privileges to arrange.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::chown;
use std::process::{self, Command, Stdio};
use std::{env, fs};

use jitproof_agent::{Backend, Code, CodeRange, Error};
use jitproof_testkit::Need::{Mount, Native, PidNamespace, Root, X86_64};
use jitproof_testkit::{Suite, output_of, tests, workload, wrap};

use super::image::IMAGE;
use super::jit::Jit;
use super::support::{DEFERRED, FILE_BACKENDS, Files, is_deferred, load, wait_until};

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Root]; another_users_file_is_refused);
    tests!(suite, &[Mount]; a_full_disk_drops_whole_events_until_there_is_room);
    tests!(suite, &[Mount, Native, IMAGE]; a_noexec_mount_is_explained_at_the_start);
    tests!(suite, &[Mount, IMAGE, X86_64]; an_image_that_cannot_be_mapped_leaves_no_file);
    tests!(suite, &[PidNamespace]; a_running_process_with_the_same_pid_keeps_its_files);
    suite.workload("another user", find_another_users_files);
    tests!(suite, &[Native]; what_a_program_announced_survives_its_exec);
    suite.workload("exec", announce_and_exec);
    suite.workload("same pid", announce_and_wait);
    suite.workload("noexec later", publish_after_a_remount);
    suite.workload("full disk", || fill_the_disk(is_deferred()));
    suite.workload("no room for a ring", || fill_the_disk(false));
    suite.workload("noexec", || {
        for backend in [Backend::Jitdump, Backend::Image] {
            let files = Files::new();
            assert!(
                files.builder(&[backend]).build().unwrap_err().to_string().contains("noexec mount")
            );
            assert_eq!(fs::read_dir(&files.dir).unwrap().count(), 0);
        }
    });
}

fn another_users_file_is_refused() {
    output_of(&mut workload("another user"));
    output_of(workload("another user").envs([DEFERRED]));
}

/// In a process of its own, which has only one perf map.
fn find_another_users_files() {
    for &backend in FILE_BACKENDS {
        let files = Files::new();
        fs::write(files.path(backend), "theirs").unwrap();
        chown(files.path(backend), Some(65533), None).unwrap();
        let message = files.builder(&[backend]).build().unwrap_err().to_string();
        assert!(message.ends_with("another user's file is in the way"), "{message}");
        assert_eq!(files.read(backend), b"theirs");
    }
}

/// Runs a workload whose temporary directory is a tmpfs, mounted where only it can see.
fn on_tmpfs(options: &str, workload: &Command) {
    let dir = tempfile::tempdir().unwrap();
    let script = r#"mount -t tmpfs -o "$0" tmpfs "$TMPDIR" && exec "$@""#;
    let mut unshare = Command::new("unshare");
    unshare.args(["-Urm", "sh", "-c", script, options]).env("TMPDIR", dir.path());
    output_of(wrap(&mut unshare, workload));
}

fn a_full_disk_drops_whole_events_until_there_is_room() {
    on_tmpfs("size=1m", &workload("full disk"));
    on_tmpfs("size=3m", workload("full disk").envs([DEFERRED]));
    on_tmpfs("size=512k", workload("no room for a ring").envs([DEFERRED]));
}

fn fill_the_disk(has_rings: bool) {
    let files = Files::of(&env::temp_dir(), process::id());
    let agent = files.agent(&[Backend::Jitdump, Backend::Journal]);
    assert_eq!(files.ring(Backend::Jitdump).exists(), has_rings);
    load(&agent, "before", 0x100);
    agent.flush();
    let ballast = files.dir.join("ballast");
    fs::File::create(&ballast).unwrap().write_all(&vec![1; 2 << 20]).unwrap_err();

    // Its start fits in each file's last page, so the write is short and must be undone.
    agent.load(&Code::new("during", &[CodeRange::new(0x1000, &[0; 100_000])])).unwrap();
    let stats = agent.stats();
    assert_eq!(stats.dropped_events, if has_rings { 0 } else { 2 });
    assert!(
        matches!(stats.last_failure, Some(Error::Io { cause, .. }) if cause.kind() == ErrorKind::StorageFull)
    );
    // The thread tries again now and then, and each time cuts the file back.
    let mark_bytes = if has_rings { 0 } else { 57 + "[lost 1 events]".len() + 1 };
    let whole_bytes = (40 + 57 + "before".len() + 16 + mark_bytes) as u64;
    wait_until(|| fs::metadata(files.path(Backend::Jitdump)).unwrap().len() == whole_bytes);

    fs::remove_file(ballast).unwrap();
    load(&agent, "after", 0x200);
    let mut names = vec!["before", "[lost 1 events]", "during", "after"];
    names.retain(|it| !(has_rings && it.starts_with("[lost")));
    assert_eq!(files.jitdump().names(), names);
    let mut events = vec!["load 1", "lost 1", "load 2", "load 3"];
    events.retain(|it| !(has_rings && it.starts_with("lost")));
    assert_eq!(files.journal().events(), events);
}

fn a_noexec_mount_is_explained_at_the_start() {
    on_tmpfs("noexec", &workload("noexec"));
    on_tmpfs("noexec", workload("noexec").envs([DEFERRED]));
}

fn an_image_that_cannot_be_mapped_leaves_no_file() {
    on_tmpfs("exec", &workload("noexec later"));
}

fn publish_after_a_remount() {
    let files = Files::new();
    let mut jit = Jit::new(files.agent(&[Backend::Image]), 1);
    output_of(Command::new("mount").args(["-o", "remount,bind,noexec"]).arg(env::temp_dir()));
    jit.load(1, 64);
    jit.call(64);
    assert_eq!(jit.agent.stats().dropped_events, 2);
    assert_eq!(fs::read_dir(&files.dir).unwrap().count(), 0);
}

fn a_running_process_with_the_same_pid_keeps_its_files() {
    ["0", "1"].into_iter().for_each(start_three_with_one_pid);
}

fn start_three_with_one_pid(deferred: &str) {
    let dir = tempfile::tempdir().unwrap();
    let as_pid_1 = |name: &str| {
        let mut unshare = Command::new("unshare");
        wrap(unshare.arg("-Urpf"), &workload("same pid")).env("NAME", name).env("JITPROOF_DEFERRED", deferred);
        unshare.env("JITPROOF_EMIT", "journal").env("JITPROOF_DIR", dir.path());
        unshare
    };
    let path = Backend::Journal.path(dir.path(), 1).unwrap();
    let journal = || super::support::journal::parse(&fs::read(&path).unwrap()).text();
    let mut first = as_pid_1("first").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    first.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();

    let refusal = output_of(&mut as_pid_1("second"));
    assert!(refusal.contains("a running process with the same pid"), "{refusal}");
    assert!(first.wait().unwrap().success() && journal().contains("first"));
    // The kernel gives a process's start only to 10 ms, and a file's time no better.
    std::thread::sleep(std::time::Duration::from_millis(25));
    output_of(&mut as_pid_1("third"));
    assert!(journal().contains("third") && !journal().contains("first"));
}

/// Drops its agent, and runs on until its input ends.
fn announce_and_wait() {
    match jitproof_agent::Agent::from_env() {
        Ok(agent) => _ = load(&agent, &env::var("NAME").unwrap(), 0x100),
        Err(error) => print!("{error}"),
    }
    println!();
    io::stdin().read_to_end(&mut Vec::new()).unwrap();
}

fn what_a_program_announced_survives_its_exec() {
    for deferred in ["0", "1"] {
        let (dir, mut command) = (tempfile::tempdir().unwrap(), workload("exec"));
        command.env("JITPROOF_EMIT", "perf-map,jitdump,journal").env("JITPROOF_DIR", dir.path());
        let pid = output_of(command.env("JITPROOF_DEFERRED", deferred));
        let files = Files::of(dir.path(), pid.trim().parse().unwrap());
        assert_eq!(files.perf_map(), "100 10 first\n100 10 second\n200 10 second\n");
        assert_eq!(files.jitdump().names(), ["first", "second", "[freed]", "second"]);
        let events = files.journal().events().join(",");
        assert!(events.starts_with("load 1,load ") && events.matches("load 1,").count() == 1, "{events}");
    }
}

/// The first program's event is still in its ring, if it has one.
fn announce_and_exec() {
    let agent = jitproof_agent::Agent::from_env().unwrap();
    if env::var_os("AGAIN").is_none() {
        load(&agent, "first", 0x100);
        panic!("{}", std::os::unix::process::CommandExt::exec(Command::new(env::current_exe().unwrap()).env("AGAIN", "1")));
    }
    agent.moved(load(&agent, "second", 0x100), &super::support::at(0x200)).unwrap();
    println!("{}", process::id());
}
