//! Profiles and their views, of recordings and JIT files that are assembled here.

mod annotate;
mod diff;
mod finding;
mod forms;
mod lint;
mod lives;
mod names;
mod perf_data;
mod report;
mod rings;
mod source;
mod stacks;

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use jitproof_profile::view::{Report, ReportOptions};
use jitproof_profile::{Detail, Profile, ProfileOptions};
use serde_json::Value;
use tempfile::TempDir;

use self::perf_data::PerfData;
use crate::assemble::{Dump, Fields, join};

const DUMP: Dump = Dump { big_endian: false };
const DUMP_NAME: &str = "jit-4242.dump";
const MAP_NAME: &str = "perf-4242.map";
const JOURNAL_NAME: &str = "jitproof-4242.journal";
const CHILD: u32 = 4243;
const A: Range<u64> = 0x1000..0x1100;
const B: Range<u64> = 0x2000..0x2100;

/// A recording, and the files beside it.
struct Folder {
    dir: TempDir,
    options: ProfileOptions,
}

impl Folder {
    fn of(data: &PerfData) -> Self {
        Self::of_bytes(&data.file())
    }

    fn of_bytes(recording: &[u8]) -> Self {
        let options = ProfileOptions { detail: Detail::Code, ..Default::default() };
        Self { dir: tempfile::tempdir().unwrap(), options }.with("perf.data", recording)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    fn with_dump(self, records: &[Fields]) -> Self {
        self.with(DUMP_NAME, dump(records))
    }

    fn given(mut self, name: &str) -> Self {
        self.options.jit.push(self.path(name));
        self
    }

    fn open(&self) -> Profile {
        Profile::open(self.path("perf.data"), &self.options).unwrap()
    }

    fn json(&self, options: &ReportOptions) -> Value {
        let opening = ProfileOptions { detail: options.by.detail(), ..self.options.clone() };
        json_of(&Profile::open(self.path("perf.data"), &opening).unwrap(), options)
    }

    fn folded(&self) -> String {
        crate::folded(&self.open())
    }

    /// `name self` for each function, the hottest first; and the warnings.
    fn outcome(&self) -> (String, Vec<String>) {
        let profile = self.open();
        (rows_of(&json_of(&profile, &ReportOptions::default())), profile.warnings().into())
    }

    #[track_caller]
    fn assert_rows(&self, rows: &str) {
        assert_eq!(self.outcome(), (rows.into(), Vec::new()));
    }

    #[track_caller]
    fn assert_warned(&self, rows: &str, warning: &str) {
        let (actual, warnings) = self.outcome();
        assert_eq!(actual, rows);
        assert!(warnings.iter().any(|it| it.contains(warning)), "{warnings:#?}");
    }
}

fn dump(records: &[Fields]) -> Vec<u8> {
    [DUMP.header().bytes, join(records)].concat()
}

/// A dump of a process that knows itself as `pid`.
fn dump_of(pid: u32, loads: &[Fields]) -> Vec<u8> {
    let own = |part: &Fields| part.clone().set("pid", pid.into());
    join(&[DUMP.header()].iter().chain(loads).map(own).collect::<Vec<_>>())
}

fn json_of(profile: &Profile, options: &ReportOptions) -> Value {
    let mut json = Vec::new();
    Report::new(profile, options).write_json(&mut json).unwrap();
    serde_json::from_slice(&json).unwrap()
}

fn rows_of(json: &Value) -> String {
    let rows = json["rows"].as_array().unwrap().iter();
    let rows = rows.map(|row| format!("{} {}", row["name"].as_str().unwrap(), row["self"]));
    rows.collect::<Vec<_>>().join(", ")
}

/// `first` and then `second` run at `A`, and `other` at `B`.
fn reuse_in(mut data: PerfData) -> PerfData {
    data.samples(3, 150, A.start).samples(2, 250, A.start + 8).samples(1, 250, B.start);
    data
}

fn reuse() -> PerfData {
    reuse_in(PerfData::new())
}

fn reuse_loads(dump: Dump) -> [Fields; 3] {
    [dump.load(100, 1, A, "first"), dump.load(100, 2, B, "other"), dump.load(200, 3, A, "second")]
}

const REUSE_ROWS: &str = "first 3, second 2, other 1";

/// Without its styles.
fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// As PowerShell saves it.
fn utf_16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn set_modified(path: &std::path::Path, time: std::time::SystemTime) {
    fs::File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
}
