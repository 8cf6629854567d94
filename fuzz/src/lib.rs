//! What the targets do with a file: read it, and make views of it. Nothing may panic.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use jitproof_profile::view::{self, Annotation, By, Diff, Measure, Report, ReportOptions, Windows};
use jitproof_profile::{Detail, Inlined, Profile, ProfileOptions, Recording, Sample, lint};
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

/// The body of one block of ours. A fuzzer would never get past its checksum.
pub fn recording_part(body: &[u8]) {
    recording(&[&b"JITPSAMP\x04\0\0\0"[..], &block(1, body)].concat());
}

/// The bytes of a page that nothing announced, and those that replaced them, with samples all over it.
pub fn kept_code(bytes: &[u8]) {
    static SAMPLES: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let (mut samples, path) = (Recording::default(), SCRATCH.path().join("samples"));
        samples.samples =
            (0..120).map(|time_ns| Sample::new(1, 1, time_ns, time_ns * 7 % 256)).collect();
        samples.write_to(&path).expect("a temporary file");
        fs::read(path).expect("a temporary file")
    });
    let is_aarch64 = bytes.len() % 2;
    let mut body = vec![2];
    for (index, times_ns) in [[0, 10], [40, 80]].into_iter().enumerate() {
        // Pid 1, the times, address 0 and 256 bytes, as postcard has them.
        body.extend([1, is_aarch64 as u8, times_ns[0], times_ns[1], 0, 0x80, 2]);
        body.extend(bytes.iter().skip(256 * index).copied().chain([0; 256]).take(256));
    }
    let (header, blocks) = SAMPLES.split_at(12);
    show(&write("recording", &[header, &block(4, &body), blocks].concat()), Vec::new(), bytes);
}

fn block(kind: u32, body: &[u8]) -> Vec<u8> {
    let packed = lz4_flex::block::compress(body);
    let fields = [kind, 0, body.len() as u32, packed.len() as u32].map(u32::to_le_bytes).concat();
    let checksum = crc32fast::hash(&[&fields[..], &packed].concat()).to_le_bytes();
    [&fields[..], &checksum, &packed].concat()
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
    let options = ProfileOptions { jit, detail: Detail::Code, ..Default::default() };
    let Ok(profile) = Profile::open(recording, &options) else { return };
    // The views take far longer than the parsers, so only one input in sixteen gets them.
    if !input.iter().fold(0_u8, |sum, &byte| sum.wrapping_add(byte)).is_multiple_of(16) {
        return;
    }
    let annotation = Annotation::new(&profile, &Default::default()).expect("no function is named");
    assert_is_only_styled(&annotation.text());
    let options = ProfileOptions {
        detail: Detail::LinesAndAddresses,
        inlined: Inlined::All,
        is_by_source: true,
        ..options
    };
    let profile = Profile::open(recording, &options).expect("it opened just now");
    for by in [By::Line, By::Address, By::Tier, By::Thread] {
        let options = ReportOptions { by, ..Default::default() };
        assert_is_only_styled(&Report::new(&profile, &options).table(5));
    }
    let mut folded = Vec::new();
    view::folded(&profile, &mut folded).expect("memory takes all");
    assert!(!String::from_utf8_lossy(&folded).contains(|c: char| c.is_control() && c != '\n'));
    view::pprof(&profile, io::sink()).expect("a sink takes all");
    view::firefox(&profile, io::sink()).expect("a sink takes all");
    _ = Diff::new(&profile, &profile, Measure::Amount);
}

/// The only control characters are line ends, and those of the views' own styles.
fn assert_is_only_styled(text: &str) {
    let styles = ["\x1b[0m", "\x1b[1m", "\x1b[2m", "\x1b[31m", "\x1b[36m", "\n"];
    let rest = styles.iter().fold(text.to_owned(), |text, style| text.replace(style, ""));
    assert!(!rest.contains(char::is_control), "{text:?}");
}
