//! Files that the host has opened.

use std::fs::{self, File};
use std::io::Seek;

use jitproof_agent::{Backend, Error};

use crate::support::{Files, at, in_each_mode, jitdump, load};

#[test]
fn a_back_end_writes_to_a_given_file_and_can_change_to_another() {
    in_each_mode(|| {
        let mut files = Files::new();
        let [first, second] = ["first", "second"].map(|name| files.dir.join(name));
        files.dir.push("never needed");
        let agent = files
            .builder(&[])
            .file(Backend::Jitdump, File::create_new(&first).unwrap())
            .build()
            .unwrap();
        agent.free(load(&agent, "gone", 0x100)).unwrap();
        let id = load(&agent, "live", 0x200);
        agent.set_file(Backend::Jitdump, File::create_new(&second).unwrap()).unwrap();
        agent.moved(id, &at(0x300)).unwrap();

        let names = |path| jitdump::parse(&fs::read(path).unwrap()).names().join(" ");
        assert_eq!([first, second].map(names), ["gone [freed] live", "live [freed] live"]);
        assert!(!files.dir.exists() && agent.stats().last_failure.is_none());
    });
}

#[test]
fn two_agents_can_be_given_one_file_which_the_host_also_reads() {
    in_each_mode(|| {
        let (files, mut file) = (Files::new(), tempfile::tempfile().unwrap());
        let builder = files.builder(&[]).file(Backend::PerfMap, file.try_clone().unwrap());
        let [first, second] = [builder.clone(), builder].map(|it| it.build().unwrap());
        let mut read = || file.rewind().and_then(|()| std::io::read_to_string(&file)).unwrap();
        let ids = [load(&first, "one", 0x100), load(&second, "two", 0x200)];
        read();
        first.moved(ids[0], &at(0x300)).and_then(|()| second.moved(ids[1], &at(0x400))).unwrap();
        assert_eq!(read(), "100 10 one\n200 10 two\n300 10 one\n400 10 two\n");
    });
}

#[test]
fn a_file_that_cannot_be_read_back_or_has_no_back_end_is_refused() {
    let files = Files::new();
    let build = |backend, file| files.builder(&[]).file(backend, file).build().unwrap_err();
    let path = files.dir.join("file");
    assert!(matches!(build(Backend::Journal, File::create(&path).unwrap()), Error::Io { .. }));
    assert!(!matches!(build(Backend::Gdb, File::open(&path).unwrap()), Error::Io { .. }));
    assert_eq!(fs::read(path).unwrap(), b"");
}

#[test]
#[cfg(target_os = "linux")]
fn a_child_that_may_not_create_files_can_be_given_them() {
    use crate::support::FILE_BACKENDS;
    use crate::support::os::{drop_capabilities, in_fork};
    use std::io::Read;
    use std::os::unix::fs::PermissionsExt;

    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(FILE_BACKENDS);
        load(&agent, "inherited", 0x100);
        let given = [(); 3].map(|()| tempfile::tempfile().unwrap());
        let set_mode =
            |mode| fs::set_permissions(&files.dir, fs::Permissions::from_mode(mode)).unwrap();
        set_mode(0o500);
        let child = files.of_child(in_fork(|| {
            drop_capabilities();
            for (&backend, file) in FILE_BACKENDS.iter().zip(&given) {
                agent.set_file(backend, file.try_clone().unwrap()).unwrap();
            }
            load(&agent, "own", 0x200);
            assert!(agent.stats().last_failure.is_none());
        }));
        set_mode(0o700);
        let [map, dump, _] = given.map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            bytes
        });
        assert_eq!(map, b"100 10 inherited\n200 10 own\n");
        assert_eq!(jitdump::parse(&dump).names(), ["inherited", "own"]);
        assert!(!child.path(Backend::PerfMap).exists());
    });
}
