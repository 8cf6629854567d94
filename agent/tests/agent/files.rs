//! Creating files where other users can write too.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use jitproof_agent::Backend;

use crate::support::{FILE_BACKENDS, Files, in_own_process, load};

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
        files.agent(FILE_BACKENDS);
        assert_eq!(mode(&files.dir), 0o700);
        FILE_BACKENDS.iter().for_each(|&backend| assert_eq!(mode(&files.path(backend)), 0o600));
    });
}

#[test]
fn a_symbolic_link_is_refused_and_its_target_untouched() {
    in_own_process(|| {
        for &backend in FILE_BACKENDS {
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
        files.builder(FILE_BACKENDS).build().unwrap_err();
        assert!(!files.path(Backend::PerfMap).exists() && !files.path(Backend::Jitdump).exists());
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
