//! Links and modes, in a directory where other users can write too.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use jitproof_agent::Backend;

use crate::files::refusal;
use crate::support::{FILE_BACKENDS, Files, assert_private, in_each_mode, load};

#[test]
fn a_symbolic_link_is_refused_and_its_target_untouched() {
    in_each_mode(|| {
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
fn a_stale_file_from_a_recycled_pid_is_replaced() {
    in_each_mode(|| {
        let files = Files::new();
        let (path, link) = (files.path(Backend::Jitdump), files.dir.join("link"));
        fs::write(&path, "DTiJ, stale").unwrap();
        fs::File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o666)).unwrap();
        fs::hard_link(&path, &link).unwrap();

        load(&files.agent(&[Backend::Jitdump]), "fresh", 0x100);
        assert_eq!(files.jitdump().names(), ["fresh"]);
        assert_private(&path);
        assert_eq!(fs::read(link).unwrap(), b"DTiJ, stale");
    });
}
