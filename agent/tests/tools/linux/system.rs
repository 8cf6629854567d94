//! Difficulties that take privileges to arrange.

use std::io::{ErrorKind, Write};
use std::os::unix::fs::chown;
use std::process::{self, Command};
use std::{env, fs};

use jitproof_agent::{Backend, Code, CodeRange, Error};
use jitproof_testkit::Need::{Mount, Root};
use jitproof_testkit::{Suite, output_of, tests, workload, wrap};

use super::image::IMAGE;
use super::support::{Files, load};

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Root]; another_users_file_is_refused);
    tests!(suite, &[Mount]; a_full_disk_drops_whole_events_until_there_is_room);
    tests!(suite, &[Mount, IMAGE]; a_noexec_mount_is_explained_at_the_start);
    suite.workload("full disk", fill_the_disk);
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
    for backend in [Backend::Jitdump, Backend::Journal] {
        let files = Files::new();
        fs::write(files.path(backend), "theirs").unwrap();
        chown(files.path(backend), Some(65533), None).unwrap();
        let message = files.builder(&[backend]).build().unwrap_err().to_string();
        assert!(message.ends_with("another user's file is in the way"), "{message}");
        assert_eq!(files.read(backend), b"theirs");
    }
}

/// Runs a workload whose temporary directory is a tmpfs, mounted where only it can see.
fn on_tmpfs(options: &str, name: &str) {
    let dir = tempfile::tempdir().unwrap();
    let script = r#"mount -t tmpfs -o "$0" tmpfs "$TMPDIR" && exec "$@""#;
    let mut unshare = Command::new("unshare");
    unshare.args(["-Urm", "sh", "-c", script, options]).env("TMPDIR", dir.path());
    output_of(wrap(&mut unshare, &workload(name)));
}

fn a_full_disk_drops_whole_events_until_there_is_room() {
    on_tmpfs("size=1m", "full disk");
}

fn fill_the_disk() {
    let files = Files::of(&env::temp_dir(), process::id());
    let agent = files.agent(&[Backend::Jitdump, Backend::Journal]);
    load(&agent, "before", 0x100);
    let ballast = files.dir.join("ballast");
    fs::File::create(&ballast).unwrap().write_all(&vec![1; 2 << 20]).unwrap_err();

    // Its start fits in each file's last page, so the write is short and must be undone.
    agent.load(&Code::new("during", &[CodeRange::new(0x1000, &[0; 100_000])])).unwrap();
    let stats = agent.stats();
    assert_eq!(stats.dropped_events, 2);
    assert!(
        matches!(stats.last_failure, Some(Error::Io { cause, .. }) if cause.kind() == ErrorKind::StorageFull)
    );
    assert_eq!(files.jitdump().names(), ["before"]);

    fs::remove_file(ballast).unwrap();
    load(&agent, "after", 0x200);
    assert_eq!(files.jitdump().names(), ["before", "after"]);
    assert_eq!(files.journal().events(), ["load 1", "lost 1", "load 3"]);
}

fn a_noexec_mount_is_explained_at_the_start() {
    on_tmpfs("noexec", "noexec");
}
