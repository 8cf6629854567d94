//! The rules for perf maps.

use std::collections::HashSet;

use rangemap::RangeMap;

use super::findings::{Findings, Place};
use super::names::{self, Quoted};
use super::rules;
use crate::formats::kind::pid_in;
use crate::formats::marks::lost_events;
use crate::formats::perf_map::{self, Entry};
use crate::text::decoded;

/// perf skips a line with a shorter name.
const MIN_NAME_BYTES: usize = 3;

pub(super) fn check(
    file: &[u8],
    file_name: Option<&str>,
    findings: &mut Findings,
) -> Vec<(&'static str, u64)> {
    let text = decoded(file);
    if file.ends_with(&text) && text != file {
        findings.add(
            &rules::BYTE_ORDER_MARK,
            Place::Line(1),
            "a byte-order mark hides the first line",
        );
    } else if text != file {
        findings.add(
            &rules::UTF_16,
            Place::Line(1),
            "the map is in UTF-16, of which no line is read",
        );
    }
    check_as_a_whole(&text, file_name, findings);
    let mut owners = RangeMap::new();
    let (mut entry_count, mut last_name) = (0, None);
    let entries = perf_map::lines(&text).filter_map(|line| line.entry().ok());
    // Only the few maps that have padding are read twice.
    let entries = memchr::memchr(0, &text).map(|_| entries).into_iter().flatten();
    let padded: HashSet<_> =
        entries.filter(|it| it.padding_bytes > 0).map(|it| (it.range, it.name)).collect();
    for line in perf_map::lines(&text) {
        let (place, shown) = (Place::Line(line.number), Quoted(line.text));
        let mut add = |rule, message: std::fmt::Arguments<'_>| findings.add(rule, place, message);
        if line.has_carriage_return {
            add(
                &rules::CRLF,
                format_args!("the line ends in CR, which perf takes as part of the name"),
            );
        }
        let Entry { range, name, padding_bytes, is_plainly_spelled } =
            match (line.entry(), last_name) {
                (Ok(entry), _) => entry,
                (Err(why), _) if !line.has_newline => {
                    add(
                        &rules::NO_LAST_NEWLINE,
                        format_args!("the last line is unfinished: {shown} {why}"),
                    );
                    continue;
                }
                (Err(why), Some(name)) => {
                    let name = Quoted(name);
                    add(
                        &rules::SPLIT_LINE,
                        format_args!("{shown} {why}; it may be the rest of the name {name}"),
                    );
                    continue;
                }
                (Err(why), None) => {
                    add(&rules::SPLIT_LINE, format_args!("{shown} {why}"));
                    continue;
                }
            };
        if let Some(events) = lost_events(&range, name) {
            findings.add_loss(place, events);
            continue;
        }
        // Its twin is for perf, and this line for the readers that would keep the padding.
        if padding_bytes == 0 && line.has_newline && padded.contains(&(range.clone(), name)) {
            continue;
        }
        (entry_count, last_name) = (entry_count + 1, Some(name));
        let shown = Quoted(name);
        if !line.has_newline {
            add(
                &rules::NO_LAST_NEWLINE,
                format_args!("no newline follows {shown}, so perf cuts off its last byte"),
            );
        } else if name.len() + padding_bytes < MIN_NAME_BYTES {
            add(
                &rules::SHORT_NAME,
                format_args!("perf skips {shown}, a name of under {MIN_NAME_BYTES} bytes"),
            );
        }
        if !is_plainly_spelled {
            add(
                &rules::MAP_SPACING,
                format_args!("samply skips the line of {shown}, for a tab, a spare blank or `0X`"),
            );
        }
        if range.is_empty() {
            add(&rules::EMPTY_CODE, format_args!("{shown} has size 0"));
        } else {
            if let Some((_, &(number, other))) = owners.overlapping(&range).next() {
                let other = Quoted(other);
                add(
                    &rules::MAP_OVERLAP,
                    format_args!(
                        "{shown} overlaps {other} of line {number}, but an address gets one name \
                         for the whole run"
                    ),
                );
            }
            owners.insert(range, (line.number, name));
        }
        names::check_code_name(name, place, "ignores the whole map", findings);
    }
    if entry_count == 0 {
        findings.add(&rules::NO_CODE, Place::Line(1), "the map has no entries");
    }
    vec![("entries", entry_count)]
}

fn check_as_a_whole(file: &[u8], file_name: Option<&str>, findings: &mut Findings) {
    if let Some(name) = file_name.filter(|name| pid_in(name, "perf-", ".map").is_none()) {
        let message = format!("{} is not a name that profilers look for", Quoted(name.as_bytes()));
        findings.add(&rules::MAP_FILE_NAME, Place::Line(1), message);
    }
    if perf_map::has_carriage_returns_alone(file) {
        let message = "lines end in CR alone, so all that follows is part of the first name";
        findings.add(&rules::CR_ALONE, Place::Line(1), message);
    }
    if perf_map::written_part(file).len() < file.len() {
        let last_line = Place::Line(file.split(|&byte| byte == b'\n').count() as u64);
        findings.add(&rules::ZERO_TAIL, last_line, "the rest of the file is zeros");
    }
}
