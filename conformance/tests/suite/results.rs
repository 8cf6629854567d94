//! Each cell's test can leave its result in a folder, for `jitproof merge`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Mutex;
use std::{env, fs};

use jitproof_conformance::{EXPECTATIONS, SCENARIOS};
use jitproof_judge::{Cell, Format, Oracle, Report, Status, Suite, Verdict};
use jitproof_testkit::target_command;
use libtest_mimic::{Failed, Trial};

const RESULTS: &str = "JITPROOF_RESULTS";
const HOST: &str = "JITPROOF_HOST";

pub(crate) fn trials() -> Vec<Trial> {
    vec![Trial::test("harness::partitions_merge_into_one_matrix", partitions_merge)]
}

pub(crate) fn host() -> Option<String> {
    env::var_os(HOST).filter(|name| !name.is_empty()).map(|name| name.to_string_lossy().into())
}

/// Writes the one cell, so that no other test writes it too. Unsupported cells have no test, and
/// go with each of their neighbours.
pub(crate) fn save(report: &Report, cell: &Cell) -> Result<(), Failed> {
    /// The tests in one process share a report, whose audit must count only once.
    static AUDITED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

    let Some(dir) = env::var_os(RESULTS).filter(|dir| !dir.is_empty()).map(PathBuf::from) else {
        return Ok(());
    };
    if dir.is_relative() {
        let why = "since Cargo runs tests in their crate's folder";
        return Err(format!("{RESULTS} must be an absolute path, {why}").into());
    }
    let mut part = report.clone();
    if !AUDITED.lock()?.insert(report.cells.iter().map(|cell| cell.name()).collect()) {
        part.oracle = Oracle::default();
    }
    let cell_name = cell.name();
    let is_neighbour =
        |it: &Cell| it.consumer == cell.consumer && it.verdict == Verdict::Unsupported;
    part.cells.retain(|it| it.name() == cell_name || is_neighbour(it));

    // The host is in the name so that several machines can share a folder.
    let plain = |byte: u8| match char::from(byte) {
        c if c.is_ascii_alphanumeric() || "-_".contains(c) => c.to_string(),
        _ => format!("%{byte:02x}"),
    };
    let host: String = cell.host.bytes().map(plain).collect();
    let path = dir.join(format!("{}.{host}.json", cell_name.replace("::", ".")));
    fs::create_dir_all(&dir)
        .and_then(|()| fs::write(&path, part.render(Format::Json)))
        .map_err(|error| format!("{RESULTS}: cannot write {}: {error}", path.display()).into())
}

fn partitions_merge() -> Result<(), Failed> {
    let dir = tempfile::tempdir()?;
    let run = |results: PathBuf, host: &str, skipped: &[&str]| {
        let mut partition = target_command(env::current_exe()?);
        partition.arg("static::builtin::").env(RESULTS, results).env(HOST, host);
        partition.args(skipped.iter().flat_map(|level| ["--skip", level])).output()
    };
    for (host, skipped) in
        [("a/b", &["stack"][..]), ("a/b", &["function", "line"]), ("c", &["stack", "line"])]
    {
        let output = run(dir.path().join("new"), host, skipped)?;
        assert!(output.status.success(), "{output:?}");
    }
    let suite = Suite::parse(SCENARIOS, EXPECTATIONS)?;
    let merged = suite.merge(&[dir.path()])?;
    let of_host = |host| merged.cells.iter().filter(|it| it.host == host && it.ran()).count();
    assert_eq!((of_host("a/b"), of_host("c"), merged.status()), (5, 1, Status::AsExpected));
    assert!(!merged.notes.iter().any(|note| note.contains("more than once")), "{merged:?}");

    // Each of the three processes has one audit, which is in one of its files.
    let mut audits = Vec::new();
    for file in fs::read_dir(dir.path().join("new"))? {
        let witnessed = suite.merge(&[file?.path()])?.oracle.witnessed;
        audits.extend((witnessed > 0).then_some(witnessed));
    }
    assert_eq!((audits.len(), audits.iter().sum()), (3, merged.oracle.witnessed));

    let refused = run("relative".into(), "", &["stack", "line"])?;
    assert!(String::from_utf8(refused.stdout)?.contains("must be an absolute path"));
    Ok(())
}
