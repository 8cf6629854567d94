//! Files as people have them: packed, foreign, untidy, unfinished, damaged or of the wrong kind.

use jitproof_profile::view::{self, AnnotateOptions, Annotation};
use proptest::prelude::*;

use super::*;
use crate::packing::compressed;
use crate::seeded;

#[test]
fn every_form_of_a_dump_gives_the_same_rows() {
    let clean = dump(&reuse_loads(DUMP));
    let big_endian = Dump { big_endian: true };
    let [first, other, second] = reuse_loads(DUMP);
    let unknown = DUMP.record(99, 1).raw(&[7; 24]).sized();
    let mut forms = vec![
        [big_endian.header().bytes, join(&reuse_loads(big_endian))].concat(),
        [DUMP.header().raw(&[7; 24]).sized().bytes, join(&reuse_loads(DUMP))].concat(),
        dump(&[unknown.clone(), first, other, unknown, second]),
        [&clean[..], &[0; 5000]].concat(),
    ];
    forms.extend(compressed(&clean).map(|(file, _)| file));
    for form in forms {
        Folder::of(&reuse()).with(DUMP_NAME, &form).assert_rows(REUSE_ROWS);
        Folder::of(&reuse()).with("in/x.z", &form).given("in/x.z").assert_rows(REUSE_ROWS);
    }
}

#[test]
fn a_dump_that_is_cut_short_gives_what_precedes_the_cut() {
    let (loads, whole) = (reuse_loads(DUMP), dump(&reuse_loads(DUMP)));
    let place = format!("at byte {}", dump(&loads[..2]).len());
    let folder = Folder::of(&reuse()).with(DUMP_NAME, &whole[..whole.len() - 9]);
    folder.assert_warned("first 5, other 1", &place);
}

#[test]
fn every_form_of_a_map_gives_the_same_rows() {
    let mut forms = [
        "1000 a0 one two\n2000 a0 other\n",
        "1000 a0 one two\r\n2000 a0 other\r\n",
        "\u{feff}1000 a0 one two\n\n \n2000 a0 other",
        "1000\ta0\tone two\n  2000   a0   other\n",
        "0x00001000 0xA0 one two\n0X2000 A0 other\n\0\0\0",
    ]
    .map(Vec::from)
    .to_vec();
    forms.push(utf_16("1000 a0 one two\r\n2000 a0 other\r\n"));
    forms.extend(compressed(&forms[0]).map(|(file, _)| file));
    for form in forms {
        Folder::of(&reuse()).with(MAP_NAME, form).assert_rows("one two 5, other 1");
    }
    let latin_1 = Folder::of(&reuse()).with(MAP_NAME, b"1000 a0 caf\xe9\n2000 a0 caf\xe8\n");
    latin_1.assert_rows("caf\\xe9 5, caf\\xe8 1");
    let split = Folder::of(&reuse()).with(MAP_NAME, "1000 a0 one\ntwo\n2000 a0 other\n");
    split.assert_warned("one 5, other 1", "at line 2");
}

#[test]
fn every_form_of_a_perf_data_gives_the_same_rows() {
    let (little, big) = (reuse(), reuse_in(PerfData::in_order(true)));
    let mut forms = vec![little.piped(), big.file(), big.piped()];
    forms.push(reuse().unknown_record().file());
    forms.push([little.piped(), vec![0; 100]].concat());
    forms.extend(compressed(&little.file()).map(|(file, _)| file));
    for form in forms {
        Folder::of_bytes(&form).with_dump(&reuse_loads(DUMP)).assert_rows(REUSE_ROWS);
    }
}

#[test]
fn a_perf_data_that_is_cut_short_or_unfinished_gives_what_it_has() {
    let (whole, sample_bytes) = (reuse().file(), 56);
    let cut = Folder::of_bytes(&whole[..whole.len() - 1]).with_dump(&reuse_loads(DUMP));
    cut.assert_warned("first 3, second 2", &format!("at byte {}", whole.len() - sample_bytes));

    let mut unfinished = whole;
    unfinished[48..56].fill(0);
    let folder = Folder::of_bytes(&unfinished).with_dump(&reuse_loads(DUMP));
    folder.assert_warned(REUSE_ROWS, "perf has not finished the file");
}

#[test]
fn the_wrong_kind_of_file_is_told_what_it_seems_to_be() {
    let refusal = |folder: Folder| {
        Profile::open(folder.path("perf.data"), &folder.options).unwrap_err().to_string()
    };
    for (folder, seems) in [
        (Folder::of_bytes(&dump(&[])), "a jitdump"),
        (Folder::of_bytes(b"1000 10 name\n"), "a perf map"),
        (Folder::of_bytes(b"\x7fELF\x02\x01\x01\0"), "ELF"),
        (Folder::of_bytes(b""), "empty"),
        (Folder::of(&reuse()).given("perf.data"), "a perf.data"),
    ] {
        let error = refusal(folder);
        assert!(error.contains("perf.data: ") && error.contains(seems), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn damage_never_makes_more_samples_or_a_panic(
        changes in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
        is_piped: bool,
    ) {
        let mut file = if is_piped { reuse().piped() } else { reuse().file() };
        changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut file) = byte);
        let folder = Folder::of_bytes(&file).with_dump(&reuse_loads(DUMP));
        if let Ok(profile) = Profile::open(folder.path("perf.data"), &folder.options) {
            let samples = json_of(&profile, &ReportOptions::default())["samples"].as_u64();
            prop_assert!(samples <= Some(7), "{samples:?}");
            Annotation::new(&profile, &AnnotateOptions::default()).unwrap();
            view::pprof(&profile, Vec::new()).unwrap();
            view::firefox(&profile, Vec::new()).unwrap();
        }
    }
}

#[test]
fn a_dump_with_a_record_larger_than_the_readers_window_gives_the_same_rows_with_or_without_its_lines()
 {
    let mut records = vec![DUMP.record(99, 1).raw(&vec![1; 1 << 20]).sized()];
    records.push(DUMP.lines(A.start, &[(A.start, 5, b"a.js")]));
    records.extend(reuse_loads(DUMP));
    let mut folder = Folder::of(&reuse()).with_dump(&records);
    folder.assert_rows(REUSE_ROWS);
    folder.options.detail = Detail::Functions;
    folder.given(DUMP_NAME).assert_rows(REUSE_ROWS);
}
