//! Sound files, damaged at random.

use jitproof_profile::Timeline;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;
use crate::packing::compressed;
use crate::seeded;

/// At a place, so many bytes give way to others.
type Edit = (Index, usize, Vec<u8>);

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let byte = prop_oneof![any::<u8>(), select(&b"\0\x01\x02\x04\n\r\x1b f"[..])];
    let bytes = prop_oneof![vec(byte, 0..5), Just(vec![0xff; 8]), Just(vec![0; 8])];
    // Most edits keep the length, or little would get past the framing.
    let edit = (any::<Index>(), proptest::option::weighted(0.2, 0..9usize), bytes);
    vec(edit.prop_map(|(at, removed, new)| (at, removed.unwrap_or(new.len()), new)), 1..5)
}

fn edited(mut file: Vec<u8>, edits: &[Edit]) -> Vec<u8> {
    for (at, removed, new) in edits {
        let start = at.index(file.len() + 1);
        file.splice(start..file.len().min(start + removed), new.iter().copied());
    }
    file
}

/// What holds of any input at all. Returns the first count: loads or entries.
fn read_safely(file: &[u8], name: &str) -> Option<u64> {
    let mut timeline = Timeline::default();
    _ = (timeline.add_bytes(Format::Jitdump, file), timeline.add_bytes(Format::Journal, file));
    timeline.resolve(crate::PID, 25, 0x200);
    let is_tame = |text: &str| !text.contains(char::is_control) && text.len() < 2000;
    let report = lint::contents(file, Some(name));
    let report = report.inspect_err(|error| assert!(is_tame(&error.to_string()))).ok()?;
    assert!(report.findings.iter().all(|finding| is_tame(&finding.message)), "{report:?}");
    Some(report.counts[0].1)
}

/// Damage anywhere is survived, and damage after the first load or entry does not cost that.
fn check(format: usize, first_ends_at: u64, edits: &[Edit]) {
    let (file, name) = &sound_files()[format];
    read_safely(&edited(file.clone(), edits), name);
    let (kept, rest) = file.split_at(first_ends_at as usize);
    assert!(read_safely(&[kept, &edited(rest.into(), edits)].concat(), name) >= Some(1));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]

    #[test]
    fn a_damaged_jitdump_keeps_what_precedes_the_damage(edits in edits()) {
        check(0, crate::assemble::offset_of(&sound_dump(DUMP), 2), &edits);
    }

    #[test]
    fn a_damaged_map_keeps_what_precedes_the_damage(edits in edits()) {
        check(1, MAP.find('\n').unwrap() as u64 + 1, &edits);
    }

    #[test]
    fn a_damaged_journal_keeps_what_precedes_the_damage(edits in edits()) {
        check(2, crate::assemble::offset_of(&sound_journal(), 2), &edits);
    }
}

#[test]
fn a_damaged_stream_keeps_the_streams_before_it() {
    let files = compressed(&join(&sound_dump(DUMP)));
    proptest!(seeded(), |(edits in edits())| {
        for (file, _) in &files {
            let damaged = edited(file.clone(), &edits);
            read_safely(&damaged, DUMP_NAME);
            prop_assert!(read_safely(&[&file[..], &damaged].concat(), DUMP_NAME) >= Some(3));
        }
    });
}
