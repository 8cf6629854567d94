//! Creating files where other users can write too.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::path::Path;

use jitproof_agent::Backend;

use crate::support::{Files, in_own_process, load};

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn refusal(files: &Files, backend: Backend) -> String {
    let message = files.builder(&[backend]).build().unwrap_err().to_string();
    let place = format!("cannot write {:?}: ", files.path(backend));
    message.strip_prefix(&place).unwrap_or(&message).to_owned()
}

#[test]
fn files_and_missing_directories_are_created_private() {
    in_own_process(|| {
        let mut files = Files::new();
        files.dir.push("not/yet");
        files.agent(Backend::ALL);
        assert_eq!(mode(&files.dir), 0o700);
        Backend::ALL.iter().for_each(|&backend| assert_eq!(mode(&files.path(backend)), 0o600));
    });
}

#[test]
fn a_symbolic_link_is_refused_and_its_target_untouched() {
    in_own_process(|| {
        for &backend in Backend::ALL {
            let files = Files::new();
            let target = files.dir.join("target");
            symlink(&target, files.path(backend)).unwrap();
            assert_eq!(refusal(&files, backend), "a symbolic link is in the way");
            assert!(!target.exists());
            fs::write(&target, "precious").unwrap();
            assert_eq!(refusal(&files, backend), "a symbolic link is in the way");
            assert_eq!(files.read(backend), b"precious");
        }
    });
}

#[test]
fn a_refusal_leaves_no_other_file_behind() {
    in_own_process(|| {
        let files = Files::new();
        fs::create_dir(files.path(Backend::Journal)).unwrap();
        assert_eq!(refusal(&files, Backend::Journal), "something other than a file is in the way");
        files.builder(Backend::ALL).build().unwrap_err();
        assert!(!files.path(Backend::PerfMap).exists() && !files.path(Backend::Jitdump).exists());
    });
}

#[test]
#[ignore = "only root can give a file to another user"]
fn another_users_file_is_refused() {
    in_own_process(|| {
        let files = Files::new();
        fs::write(files.path(Backend::Jitdump), "theirs").unwrap();
        chown(files.path(Backend::Jitdump), Some(65534), None).unwrap();
        assert_eq!(refusal(&files, Backend::Jitdump), "another user's file is in the way");
        assert_eq!(files.read(Backend::Jitdump), b"theirs");
    });
}

#[test]
fn a_stale_file_from_a_recycled_pid_is_replaced() {
    in_own_process(|| {
        let files = Files::new();
        let (path, link) = (files.path(Backend::Jitdump), files.dir.join("link"));
        fs::write(&path, "stale").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o666)).unwrap();
        fs::hard_link(&path, &link).unwrap();

        load(&files.agent(&[Backend::Jitdump]), "fresh", 0x100);
        assert_eq!(files.jitdump().names(), ["fresh"]);
        assert_eq!(mode(&path), 0o600);
        assert_eq!(fs::read(link).unwrap(), b"stale");
    });
}

#[test]
fn a_second_agent_is_refused_until_the_first_has_gone_and_then_carries_on() {
    in_own_process(|| {
        let files = Files::new();
        let first = files.agent(Backend::ALL);
        load(&first, "first", 0x100);
        for &backend in Backend::ALL {
            assert_eq!(refusal(&files, backend), "another agent in this process is writing it");
        }
        drop(first);

        load(&files.agent(Backend::ALL), "second", 0x200);
        assert_eq!(files.jitdump().names(), ["first", "second"]);
        assert_eq!(files.journal().events(), ["load 1", "load 2"]);
        assert_eq!(files.perf_map(), "100 10 first\n200 10 second\n");
    });
}
