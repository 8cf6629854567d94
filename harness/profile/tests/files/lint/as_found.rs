//! Files as people really have them.

use jitproof_profile::Timeline;

use super::*;
use crate::assemble::offset_of;
use crate::packing::compressed;
use crate::place;

fn refusal(file: &[u8], name: &str) -> String {
    lint::contents(file, Some(name)).unwrap_err().to_string()
}

#[test]
fn compression_changes_nothing_in_one_stream_or_two() {
    for (file, name) in sound_files() {
        let (start, end) = file.split_at(20);
        let halves = compressed(start).into_iter().zip(compressed(end));
        let joined = halves.map(|((start, suffix), (end, _))| ([start, end].concat(), suffix));
        for (packed, suffix) in compressed(&file).into_iter().chain(joined) {
            assert_eq!(lint(&packed, &format!("{name}.{suffix}")), lint(&file, name), "{suffix}");
        }
    }
}

#[test]
fn zstd_frames_that_are_to_be_skipped_are() {
    let [_, _, (zstd, _)] = compressed(MAP.as_bytes());
    let file = [b"\x50\x2a\x4d\x18\x02\0\0\0ab", &zstd[..]].concat();
    assert_eq!(lint(&file, MAP_NAME), lint(MAP.as_bytes(), MAP_NAME));
}

#[test]
fn the_timeline_too_reads_compressed_files_with_a_tail_of_zeros() {
    for (file, _) in compressed(&[join(&sound_dump(DUMP)), vec![0; 999]].concat()) {
        let mut timeline = Timeline::default();
        assert_eq!(timeline.add_bytes(Format::Jitdump, &file).unwrap(), []);
        assert_eq!(place(&timeline, 40, 0x401), "last+1");
    }
}

#[test]
fn compression_that_is_cut_short_gives_what_precedes_the_cut() {
    let map: String = (1..=20_000).map(|n| format!("{n:x}0 10 function_{n}\n")).collect();
    for (file, suffix) in compressed(map.as_bytes()) {
        let report = lint(&file[..file.len() * 3 / 4], MAP_NAME);
        let (entries, (rule, line)) = (report.counts[0].1, found(&report)[0]);
        assert_eq!(rule, "bad-compression", "{suffix}");
        assert!((5_000..20_000).contains(&entries), "{suffix}: {entries}");
        assert!((entries..=entries + 1).contains(&line), "{suffix}: {line}");
    }
}

#[test]
fn a_wrong_checksum_is_an_error() {
    let [(gzip, _), _, (zstd, _)] = compressed(MAP.as_bytes());
    for (mut file, from_end) in [(gzip, 8), (zstd, 4)] {
        let at = file.len() - from_end;
        file[at] ^= 1;
        assert_eq!(found(&lint(&file, MAP_NAME)), [("bad-compression", 4)]);
    }
}

#[test]
fn a_window_over_the_limit_is_refused() {
    let zstd = b"\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00".to_vec();
    // Its first block's header: the size of the dictionary, and a checksum.
    let [_, (mut xz, _), _] = compressed(MAP.as_bytes());
    xz[16] = 36;
    let mut checksum = flate2::Crc::new();
    checksum.update(&xz[12..20]);
    xz[20..24].copy_from_slice(&checksum.sum().to_le_bytes());
    for file in [zstd, xz] {
        let refusal = refusal(&file, MAP_NAME);
        assert!(refusal.ends_with("the largest window is 134217728 bytes"), "{refusal}");
    }
}

#[cfg(unix)]
#[test]
fn a_compressed_file_over_the_limit_is_refused() {
    let sparse = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&sparse, b"\x1f\x8b").unwrap();
    sparse.as_file().set_len((1 << 30) + 1).unwrap();
    let refusal = lint::file(sparse.path()).unwrap_err().to_string();
    assert_eq!(refusal, "the contents are over the limit of 1073741824 bytes");
}

#[test]
fn the_other_byte_order_changes_nothing() {
    let [little, big] = [false, true].map(|big_endian| join(&sound_dump(Dump { big_endian })));
    assert_eq!(lint(&big, DUMP_NAME), lint(&little, DUMP_NAME));
}

#[test]
fn long_headers_unknown_records_and_zeros_give_the_same_counts_and_no_error() {
    for (mut parts, unknown, name) in [
        (sound_dump(DUMP), DUMP.record(99, 0), DUMP_NAME),
        (sound_journal(), journal::record(99, 0), JOURNAL_NAME),
    ] {
        let counts = lint(&join(&parts), name).counts;
        parts[0] = parts[0].clone().raw(&[0xee; 64]).sized();
        parts.insert(2, unknown.raw(b"new").sized());
        parts.push(Fields::default().raw(&[0; 4096]));
        let report = lint(&join(&parts), name);
        assert_eq!((report.has_errors(), report.counts), (false, counts));
    }
}

#[test]
fn a_file_still_being_written_gives_its_whole_records_and_the_offset() {
    for (parts, name) in [(sound_dump(DUMP), DUMP_NAME), (sound_journal(), JOURNAL_NAME)] {
        let file = join(&parts);
        for part in 0..parts.len() {
            let start = offset_of(&parts, part);
            for len in start + 1..offset_of(&parts, part + 1) {
                let report = lint(&file[..len as usize], name);
                assert_eq!(found(&report)[0], ("truncated", start), "{len}");
                assert_eq!(report.counts, lint(&file[..start as usize], name).counts, "{len}");
            }
        }
    }
}

#[test]
fn a_map_still_being_written_gives_its_whole_lines_and_no_error() {
    for len in 0..MAP.len() {
        let report = lint(&MAP.as_bytes()[..len], MAP_NAME);
        assert!(report.counts[0].1 >= MAP[..len].matches('\n').count() as u64, "{len}");
        assert!(!report.has_errors(), "{len}");
    }
}

#[test]
fn a_map_in_any_spelling_gives_the_same_entries_and_no_error() {
    let map = "1a00 1f first\n1a1f 1 second\n1a1f 1 third\n";
    for spelling in [
        map.replace('\n', "\r\n"),
        format!("\u{feff}{map}"),
        map.replace('\n', "\n\n \t\n"),
        map.replace(' ', "\t"),
        map.replace("1a", "1A").replace("1f", "1F"),
        map.replace("1a", "0x00001a").replace(" 1", " 0x1"),
        map.trim_end().into(),
    ] {
        let report = lint(spelling.as_bytes(), MAP_NAME);
        assert_eq!(
            (report.has_errors(), report.counts),
            (false, vec![("entries", 3)]),
            "{spelling}"
        );
        // The overlap shows that the numbers and names were read right.
        let overlap = report.findings.iter().find(|it| it.rule.name == "map-overlap").unwrap();
        assert!(overlap.count == 1 && overlap.message.starts_with("`third` overlaps `second`"));
    }
}

#[test]
fn the_contents_decide_the_format() {
    let formats = sound_files().map(|(file, _)| lint(&file, "x.dump").format.name());
    assert_eq!(formats, ["jitdump", "perf-map", "journal"]);
}

#[test]
fn the_wrong_kind_of_file_is_told_what_it_seems_to_be() {
    let [(gzip, _), ..] = compressed(MAP.as_bytes());
    for (file, kind) in [
        (&b"PERFILE2h\0\0\0"[..], "it seems to be a perf.data recording"),
        (b"\x7fELF\x02\x01", "it seems to be an ELF file"),
        (b"{\"schema\": 1}\n", "it seems to be JSON"),
        (b"\xff\xfen\0o\0\n\0", "it seems to be UTF-16 text"),
        (&compressed(&gzip)[0].0, "it seems to be compressed twice"),
        (b"\x1b[2Jsome words\n", r#"the file starts with "\x1b[2Jsome""#),
    ] {
        for name in [DUMP_NAME, MAP_NAME, "other"] {
            assert_eq!(refusal(file, name), format!("not a jitdump, perf map or journal: {kind}"));
        }
    }
    assert!(refusal(b"", "other").ends_with("the file is empty"));
    assert!(refusal(&journal::header().set("version", 2).bytes, "j").contains("is version 2"));
}
