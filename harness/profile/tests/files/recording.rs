use std::fs;

use jitproof_profile::view::folded;
use jitproof_profile::{Fork, Mapping, Profile, Recording, RecordingError, Sample, StackCopy};

const FIXTURE: &[u8] = include_bytes!("../fixtures/v3.samples");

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
    }];
    recording.forks = vec![Fork { pid: 4, parent_pid: 1, time_ns: 150 }];
    recording.lost = 5;
    recording
}

fn read(bytes: &[u8]) -> Result<Recording, RecordingError> {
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
    assert_eq!(written(&read(FIXTURE).unwrap()), FIXTURE);
}

/// It is a run of the toy VM, with every kind of section.
#[test]
fn the_version_3_fixture_names_its_samples_with_no_other_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, FIXTURE).unwrap();
    let profile = Profile::open(file.path(), &Default::default()).unwrap();
    insta::assert_snapshot!(folded(&profile, false));
}

#[test]
fn no_truncation_passes_for_a_recording() {
    for (fixture, step) in [(&written(&example())[..], 1), (FIXTURE, 13)] {
        for len in (0..fixture.len()).step_by(step) {
            assert!(matches!(read(&fixture[..len]), Err(RecordingError::Invalid { .. })), "{len}");
        }
    }
}

#[test]
fn a_damaged_field_is_named_with_its_place() {
    let sound = written(&example());
    // The samples come last, and take 32 and 104 bytes.
    let (first, second) = (sound.len() - 136, sound.len() - 104);
    let at_byte = |offset, why| format!("at byte {offset}: {why}");
    for (at, byte, message) in [
        (0, b'X', "not a recording".into()),
        (8, 1, "version 1, which no release wrote".into()),
        (8, 2, "version 2, which no release wrote".into()),
        (8, 4, "version 4, but the newest that can be read is 3".into()),
        (first - 8, 32, at_byte(second, "bad value for the section's size")),
        (first - 1, 0xff, at_byte(sound.len(), "too few bytes are left for the pid")),
        (first + 8, 8, at_byte(first, "bad value for the flags")),
        (second + 15, 0xff, at_byte(second, "too few bytes are left for the callers")),
        (second + 87, 0xff, at_byte(second, "too few bytes are left for the stack")),
    ] {
        let mut bytes = sound.clone();
        bytes[at] = byte;
        let error = read(&bytes).unwrap_err().to_string();
        assert!(error.contains(&message), "{error}");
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
