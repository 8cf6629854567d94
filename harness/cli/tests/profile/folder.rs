//! Runs the commands in a folder of the test's own, and reads their reports.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use jitproof_testkit::{output_of, wrap};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const JITPROOF: &str = env!("CARGO_BIN_EXE_jitproof");

pub(crate) fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/profile/fixtures").join(name)
}

/// A folder to work in.
pub(crate) struct Folder(pub(crate) TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a recording of `program` as `jitproof.samples`, and what it printed as `windows`.
    pub(crate) fn recorded(options: &str, program: &Command) -> Self {
        let folder = Self::new();
        folder.record(options, program);
        folder
    }

    pub(crate) fn record(&self, options: &str, program: &Command) {
        let printed = output_of(wrap(&mut self.command(&format!("record {options} --")), program));
        fs::write(self.path("windows"), printed).unwrap();
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `args` is split at spaces.
    pub(crate) fn command(&self, args: &str) -> Command {
        let mut command = Command::new(JITPROOF);
        command.args(args.split_whitespace()).current_dir(&self.0);
        command
    }

    #[track_caller]
    pub(crate) fn run(&self, args: &str) -> String {
        output_of(&mut self.command(args))
    }

    #[track_caller]
    pub(crate) fn report(&self, options: &str) -> Value {
        serde_json::from_str(&self.run(&format!("report --format json {options}"))).unwrap()
    }
}

pub(crate) fn rows(report: &Value) -> &[Value] {
    report["rows"].as_array().unwrap()
}

/// The sum of a key over the rows whose names contain `part`.
pub(crate) fn sum(report: &Value, part: &str, key: &str) -> u64 {
    let rows = rows(report).iter().filter(|row| row["name"].as_str().unwrap().contains(part));
    rows.map(|row| row[key].as_u64().unwrap()).sum()
}

/// The rows of generated code that have these words in their names have 60%, 30% and 10% of what they
/// have together, within 5 points; and that is over a third of all samples, of which a runtime's start has the rest.
#[track_caller]
pub(crate) fn assert_shares(report: &Value, words: [impl AsRef<str>; 3], key: &str) {
    let counts = words.map(|word| {
        let has_word =
            |name: &str| name.split(|c: char| !c.is_alphanumeric()).any(|it| it == word.as_ref());
        let rows = rows(report)
            .iter()
            .filter(|it| it["jit"] == true && has_word(it["name"].as_str().unwrap()));
        rows.map(|it| it[key].as_u64().unwrap()).sum::<u64>()
    });
    let all = counts.iter().sum::<u64>();
    let is_near = |(count, percent): (&u64, u64)| (100 * count).abs_diff(percent * all) <= 5 * all;
    assert!(
        counts.iter().zip([60, 30, 10]).all(is_near)
            && 3 * all > report["samples"].as_u64().unwrap(),
        "{counts:?} of {}: {:#?}",
        report["samples"],
        &rows(report)[..rows(report).len().min(8)]
    );
}
