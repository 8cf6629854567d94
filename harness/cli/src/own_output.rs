//! Tells the files that these commands write from those that must not be replaced.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// A flame graph's script comes before its subtitle.
const START_BYTES: u64 = 64 << 10;

/// What a file starts with, and what it has soon after.
const SIGNS: &[(&str, &str)] = &[
    (r#"{"schema":1,"samples":"#, ""),
    (r#"{"schema":1,"measure":"#, ""),
    (r#"{"meta":{"categories":"#, r#""startTime":0"#),
    (r#"{"loads":"#, r#""moves":"#),
    ("<!DOCTYPE html>", "<title>jitproof"),
    ("<!DOCTYPE html>", "<title>Hot code: "),
    ("<?xml", "green: generated; yellow: ambiguous"),
    ("before: ", "\nafter:  "),
];
const MATRIX_START: &str = "{\n  \"schema\": 1,\n  \"oracle\":";
/// The header that a pprof file has from us: no name, no time and no system.
const OWN_GZIP: &[u8] = b"\x1f\x8b\x08\0\0\0\0\0\x04\xff";

/// What a new result is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// Its start shows that it is ours.
    Marked,
    /// With no callers, that looks like any list of names and numbers. Only this replaces one.
    Folded,
    /// A matrix in JSON is input to `merge`, and can be all that is left of a run. Only this replaces one.
    Survey,
}

/// An empty file counts, as `mktemp` makes it.
pub(crate) fn is_own_output(path: &Path, new: Kind) -> bool {
    let mut start = Vec::new();
    if File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut start)).is_err() {
        return false;
    }
    let text = String::from_utf8_lossy(&start);
    let has_sign = SIGNS
        .iter()
        .any(|(first, later)| text.trim_start().starts_with(first) && text.contains(later));
    let whole_lines = || {
        text.split_inclusive('\n')
            .filter(|it| it.ends_with('\n') || (start.len() as u64) < START_BYTES)
    };
    let was_folded = text.contains('\n')
        && (new == Kind::Folded || text.contains(';'))
        && whole_lines().all(is_folded_line);
    has_sign
        || start.starts_with(OWN_GZIP)
        || start.is_empty()
        || was_folded
        || (new == Kind::Survey && text.starts_with(MATRIX_START))
        || text.lines().next().is_some_and(is_table_heading)
}

fn is_count(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_ascii_digit() || c == ',')
}

/// `cpu-clock: 1,200 samples`
fn is_table_heading(line: &str) -> bool {
    let words: Vec<_> = line.split(' ').collect();
    matches!(words[..], [event, count, unit, ..] if event.ends_with(':') && is_count(count) && unit.starts_with("sample"))
}

/// No name of ours ends with a number.
fn is_folded_line(line: &str) -> bool {
    let parts = line.strip_suffix('\n').and_then(|it| it.rsplit_once(' '));
    parts.is_some_and(|(stack, count)| {
        is_count(count) && !stack.rsplit_once(' ').is_some_and(|(_, last)| is_count(last))
    })
}
