use std::fs;

use jitproof_profile::view::Annotation;
use jitproof_profile::{
    Detail, FileError, Fork, Mapping, Profile, ProfileOptions, Recording, Sample, StackCopy,
};
use proptest::prelude::*;

use crate::{folded, seeded};

const VERSION_3: &[u8] = include_bytes!("../fixtures/v3.samples");
const VERSION_4: &[u8] = include_bytes!("../fixtures/v4.samples");

fn example() -> Recording {
    let mut full = Sample::new(1, 3, 200, 0x2000);
    full.register = Some(0xabc);
    full.callers = vec![0x3000, 0x4000];
    let stack = full.stack.insert(StackCopy::default());
    (stack.stack_pointer, stack.frame_pointer, stack.link_register) = (0x7000, 0x7008, 0x5000);
    stack.words = vec![0xa, 0xb];
    let mut recording = Recording::default();
    recording.samples = vec![Sample::new(1, 2, 100, 0x1000), full];
    recording.mappings = vec![Mapping {
        pid: 1,
        time_ns: 50,
        addresses: 0x1000..0x3000,
        file_offset: 0x4000,
        path: b"/a.so".into(),
        ..Default::default()
    }];
    recording.forks = vec![Fork { pid: 4, parent_pid: 1, time_ns: 150 }];
    recording.lost = 5;
    recording
}

fn read(bytes: &[u8]) -> Result<Recording, FileError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Recording::read_from(&file)
}

fn written(recording: &Recording) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    recording.write_to(&file).unwrap();
    fs::read(&file).unwrap()
}

#[test]
fn a_recording_is_written_and_read_without_loss() {
    assert_eq!(read(&written(&example())).unwrap(), example());
}

fn opened(bytes: &[u8]) -> Profile {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Profile::open(file.path(), &ProfileOptions { is_isolated: true, ..Default::default() }).unwrap()
}

/// It is a run of the toy VM, with every kind of section.
#[test]
fn the_version_3_fixture_names_its_samples_with_no_other_file() {
    insta::assert_snapshot!(folded(&opened(VERSION_3)));
}

#[test]
fn the_version_4_fixture_names_its_samples_and_shows_their_source_with_no_other_file() {
    insta::assert_snapshot!(folded(&opened(VERSION_4)));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, VERSION_4).unwrap();
    let profile =
        Profile::open(file.path(), &ProfileOptions { detail: Detail::Code, ..Default::default() })
            .unwrap();
    let listing = Annotation::new(&profile, &Default::default()).unwrap().text();
    assert!(listing.contains("while n > 0"), "{listing}");
}

#[test]
fn no_truncation_passes_for_a_recording() {
    for (fixture, step) in [(&written(&example())[..], 1), (VERSION_3, 13), (VERSION_4, 13)] {
        for len in (0..fixture.len()).step_by(step) {
            assert!(read(&fixture[..len]).is_err(), "{len}");
        }
    }
}

#[test]
fn a_recording_that_is_cut_shows_its_whole_blocks() {
    let (whole, end_bytes) = (written(&example()), 21);
    for (cut_bytes, sample_count, why) in
        [(end_bytes, 2, "it has no end"), (end_bytes + 1, 0, "ends in a block")]
    {
        let profile = opened(&whole[..whole.len() - cut_bytes]);
        assert_eq!(profile.stacks().count(), sample_count);
        assert!(profile.warnings()[0].contains(why), "{:?}", profile.warnings());
    }
}

#[test]
fn a_damaged_field_is_named_with_its_place() {
    let sound = written(&example());
    for (file, at, byte, message) in [
        (&sound[..], 0, b'X', "not a recording"),
        (&sound, 8, 1, "version 1, which no release wrote"),
        (&sound, 8, 2, "version 2, which no release wrote"),
        (&sound, 8, 5, "version 5, but the newest that can be read is 4"),
        (&sound, 23, 0xff, "at byte 12: bad value for the block's size"),
        (&sound, 40, 0xff, "at byte 12: a block's checksum is wrong"),
        (VERSION_3, 39, 0xff, "at byte 32: too few bytes are left for the event"),
    ] {
        let mut bytes = file.to_vec();
        bytes[at] = byte;
        let error = read(&bytes).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_changed_bit_goes_unnoticed(at: prop::sample::Index, bit in 0..8_u8) {
        let mut bytes = written(&example());
        *at.get_mut(&mut bytes) ^= 1_u8 << bit;
        prop_assert!(read(&bytes).is_err());
    }
}

#[test]
fn a_file_that_cannot_be_used_is_named() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("absent/run.samples");
    for error in [Recording::read_from(&path).unwrap_err(), example().write_to(&path).unwrap_err()]
    {
        assert!(error.to_string().contains("absent/run.samples"), "{error}");
    }
}

#[test]
fn a_mapping_that_ends_before_it_starts_is_damage() {
    let (mut recording, addresses) = (Recording::default(), std::ops::Range { start: 2, end: 1 });
    recording.mappings.push(jitproof_profile::Mapping { addresses, ..Default::default() });
    let error = read(&written(&recording)).unwrap_err().to_string();
    assert!(error.contains("a range that ends before it starts"), "{error}");
}
