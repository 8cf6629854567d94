//! What the targets do with a file: read it, and make views of it. Nothing may panic.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use jitproof_profile::view::{self, Annotation, By, Diff, Measure, Report, ReportOptions, Windows};
use jitproof_profile::{Profile, ProfileOptions, Recording, lint};
use tempfile::TempDir;

/// The run that the seeds are from.
const FIXTURE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../harness/profile/tests/fixtures/v3.samples");

static SCRATCH: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().expect("a temporary folder"));

/// The fixture without the JIT files that it kept, in a folder of its own.
static BARE_RECORDING: LazyLock<PathBuf> = LazyLock::new(|| {
    let (whole, mut bare) = (Recording::read_from(FIXTURE).expect(FIXTURE), Recording::default());
    (bare.samples, bare.forks) = (whole.samples, whole.forks);
    let folder = SCRATCH.path().join("bare");
    fs::create_dir(&folder).expect("a temporary folder");
    bare.write_to(folder.join("recording")).expect("a temporary file");
    folder.join("recording")
});

/// A jitdump, perf map or journal.
pub fn jit_file(name: &str, file: &[u8]) {
    let path = write(name, file);
    _ = lint::with_recording(std::slice::from_ref(&path), &BARE_RECORDING);
    show(&BARE_RECORDING, vec![path], file);
}

/// One of ours, or a perf.data.
pub fn recording(file: &[u8]) {
    show(&write("recording", file), Vec::new(), file);
}

/// A deferred agent's, beside a jitdump.
pub fn ring(file: &[u8]) {
    let dump = write("jit-1.dump", include_bytes!("../seeds/jitdump"));
    write("jit-1.dump.ring", file);
    jitproof_profile::recover(&dump).expect("the dump is there");
}

/// What `report --windows` takes.
pub fn windows(file: &[u8]) {
    thread_local! {
        static PROFILE: Profile = Profile::open(FIXTURE, &Default::default()).expect(FIXTURE);
    }
    let options = ReportOptions { windows: Windows::parse(file).ok(), ..Default::default() };
    if options.windows.is_some() {
        PROFILE.with(|profile| Report::new(profile, &options).table(1));
    }
}

fn write(name: &str, file: &[u8]) -> PathBuf {
    let path = SCRATCH.path().join(name);
    fs::write(&path, file).expect("a temporary file");
    path
}

fn show(recording: &Path, jit: Vec<PathBuf>, input: &[u8]) {
    let options = ProfileOptions { jit, keep_code: true, ..Default::default() };
    let Ok(profile) = Profile::open(recording, &options) else { return };
    // The views take far longer than the parsers, so only one input in sixteen gets them.
    if !input.iter().fold(0_u8, |sum, &byte| sum.wrapping_add(byte)).is_multiple_of(16) {
        return;
    }
    for by in [By::Line, By::Address, By::Tier, By::Thread] {
        let options = ReportOptions { by, inlined: true, ..Default::default() };
        assert_is_only_styled(&Report::new(&profile, &options).table(5));
    }
    let annotation = Annotation::new(&profile, &Default::default()).expect("no function is named");
    assert_is_only_styled(&annotation.text());
    assert!(!view::folded(&profile, true).contains(|c: char| c.is_control() && c != '\n'));
    view::pprof(&profile, io::sink()).expect("a sink takes all");
    view::firefox(&profile, true, io::sink()).expect("a sink takes all");
    _ = Diff::new(&profile, &profile, Measure::Amount);
    profile.warnings();
}

/// The only control characters are line ends, and those of the views' own styles.
fn assert_is_only_styled(text: &str) {
    let styles = ["\x1b[0m", "\x1b[1m", "\x1b[2m", "\x1b[31m", "\x1b[36m", "\n"];
    let rest = styles.iter().fold(text.to_owned(), |text, style| text.replace(style, ""));
    assert!(!rest.contains(char::is_control), "{text:?}");
}
