//! Files on Windows, where an opener can shut others out.

use std::fs::{self, File};
use std::os::windows::fs::OpenOptionsExt;
use std::io;

use jitproof_agent::Backend;
use windows_sys::Win32::Storage::FileSystem::{FILE_SHARE_READ, FILE_SHARE_WRITE};

use crate::support::{Files, in_each_mode, journal, load};

#[test]
fn a_reader_that_shares_as_fopen_does_follows_a_growing_file() {
    in_each_mode(|| {
        let files = Files::new();
        let (agent, mut seen) = (files.agent(&[Backend::Journal]), Vec::new());
        let mut options = File::options();
        options.read(true).share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE);
        let mut reader = options.open(files.path(Backend::Journal)).unwrap();
        for count in 1..=3 {
            load(&agent, "live", 0x100 * count as u64);
            agent.flush();
            io::copy(&mut reader, &mut seen).unwrap();
            assert_eq!(journal::parse(&seen).records.len(), count);
        }
    });
}

#[test]
fn a_stale_file_is_replaced_but_not_one_that_is_being_written() {
    in_each_mode(|| {
        let files = Files::new();
        let path = files.path(Backend::Jitdump);
        fs::write(&path, "stale").unwrap();
        let writer = File::options().append(true).open(&path).unwrap();
        let refusal = files.builder(&[Backend::Jitdump]).build().unwrap_err().to_string();
        assert!(refusal.contains("another library in this process is writing it"), "{refusal}");
        assert_eq!(files.read(Backend::Jitdump), b"stale");
        drop(writer);
        load(&files.agent(&[Backend::Jitdump]), "fresh", 0x100);
        assert_eq!(files.jitdump().names(), ["fresh"]);
    });
}

#[test]
fn a_directory_can_be_longer_than_max_path() {
    in_each_mode(|| {
        let mut files = Files::new();
        files.dir.extend(["a".repeat(150), "b".repeat(150)]);
        load(&files.agent(&[Backend::Jitdump]), "deep", 0x100);
        assert_eq!(files.jitdump().names(), ["deep"]);
    });
}
