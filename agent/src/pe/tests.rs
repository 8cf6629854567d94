//! DLLs as the `object` crate reads them.

use object::read::pe::PeFile64;
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol};

use super::*;
use crate::{Cfa, Code, CodeId, CodeRange, UnwindRule};

const BASE: u64 = 0x2000_0001_0000;
const CACHE: u64 = BASE + 0x1000;

fn at(offset: u64) -> CodeRange<'static> {
    CodeRange::new(CACHE + offset, &[0x90; 16])
}

fn dll(cache: &[u8], codes: &[Code<'_>]) -> Dll {
    let pieces = (1..).zip(codes).flat_map(|(id, code)| Piece::all_of(CodeId(id), code));
    let mut pieces: Vec<_> = pieces.collect();
    pieces.sort_by_key(|piece| piece.address);
    Dll::new(CACHE, cache, &pieces, 7).unwrap()
}

fn parse(dll: &Dll) -> PeFile64<'_> {
    PeFile64::parse(&*dll.file).unwrap()
}

/// Each by its offset in the cache, in the order of the table of names.
fn exports(dll: &Dll) -> Vec<(String, u64)> {
    let table = parse(dll).export_table().unwrap().unwrap();
    let export = |(name, index)| {
        let name = String::from_utf8(table.name_from_pointer(name).unwrap().into()).unwrap();
        (name, BASE + u64::from(table.address_by_index(index).unwrap()) - CACHE)
    };
    table.name_iter().map(export).collect()
}

/// Each function table entry's offsets in the cache, and its unwind data.
fn entries(dll: &Dll) -> Vec<(Range<u32>, Vec<u8>)> {
    let file = parse(dll);
    let (directory, sections) =
        (file.data_directory(pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION), file.section_table());
    let table = directory.map_or(&[][..], |it| it.data(&*dll.file, &sections).unwrap());
    let entry = |entry: &[u8]| {
        let [start, end, info] =
            [0, 4, 8].map(|at| u32::from_le_bytes(entry[at..at + 4].try_into().unwrap()));
        assert_eq!(info % 4, 0);
        let info = sections.pe_data_at(&*dll.file, info).unwrap();
        let chain_bytes = if info[0] == 0x21 { 12 } else { 0 };
        let size_bytes = 4 + 2 * usize::from(info[2]).next_multiple_of(2) + chain_bytes;
        (start - 0x1000..end - 0x1000, info[..size_bytes].to_vec())
    };
    table.chunks(12).map(entry).collect()
}

#[test]
fn the_sections_are_the_cache_without_its_large_holes() {
    for stride in [4096, 20 * 4096, 3 << 20] {
        let mut cache = vec![0; 8 << 20];
        cache.iter_mut().skip(100_000).step_by(stride).for_each(|byte| *byte = 0xcc);
        let dll = dll(&cache, &[]);
        let (file, mut mapped) = (parse(&dll), Vec::new());
        assert_eq!(file.relative_address_base(), BASE);
        for section in file.sections().filter(|it| it.name().unwrap().starts_with(".text")) {
            assert_eq!(section.address(), CACHE + mapped.len() as u64);
            let end = mapped.len() + section.size() as usize;
            mapped.extend_from_slice(section.data().unwrap());
            mapped.resize(end, 0);
        }
        let mut restored = vec![0; cache.len()];
        dll.restore(&mut restored);
        assert!(mapped == cache && restored == cache);
        assert!(file.nt_headers().optional_header.size_of_headers.get(LE) <= 4096);
        assert_eq!(dll.file.len() < 32 << 10, stride == 3 << 20);
    }
}

#[test]
fn every_range_has_an_export_and_a_symbol_and_so_has_every_gap() {
    let (split, next, last) = ([at(0x20), at(0x8_0000)], [at(0x30)], [at(0xf_fff0)]);
    let codes = [Code::new("split", &split), Code::new(b"a\n\xff", &next), Code::new("", &last)];
    let dll = dll(&vec![0; 1 << 20], &codes);
    let mut expected = [
        ("split", 0x20),
        (r"a\x0a\xff", 0x30),
        ("[freed]", 0x40),
        ("split", 0x8_0000),
        ("[freed]", 0x8_0010),
        ("[unnamed]", 0xf_fff0),
    ]
    .map(|(name, offset)| (name.to_owned(), offset));
    let file = parse(&dll);
    let symbols = file.symbols().map(|it| (it.name().unwrap().to_owned(), it.address() - CACHE));
    assert_eq!(Vec::from_iter(symbols), expected);
    expected.sort();
    assert_eq!(exports(&dll), expected);
}

#[test]
fn code_beyond_the_last_export_takes_no_other_codes_name() {
    let ranges: Vec<_> = (0..70_000).map(|index| at(index * 16)).collect();
    let dll = dll(&vec![0; 2 << 20], &[Code::new("f", &ranges)]);
    let exports = exports(&dll);
    assert_eq!((exports.len(), dll.symbol_count), (65_535, 70_001));
    assert_eq!(
        exports.into_iter().max_by_key(|it| it.1),
        Some(("[not exported]".into(), 65_534 * 16))
    );
}

#[test]
fn each_state_has_a_primary_entry_and_chained_ones_add_no_step() {
    let framed = |offset| UnwindRule::new(offset, Cfa::Fp(16)).saved_fp(-16);
    let pushed = UnwindRule::new(1, Cfa::Sp(16)).saved_fp(-16);
    let rules = [pushed, framed(4), framed(8), UnwindRule::new(15, Cfa::Sp(8)), framed(16)];
    let (ranges, bare) = ([at(0x100), at(0)], [at(0x200)]);
    let dll = dll(&[0; 4096], &[Code::new("f", &ranges).unwind(&rules), Code::new("bare", &bare)]);
    // Each repeats its primary's frame register, and ends with that entry.
    let chained = |register, primary: [u32; 3]| {
        [&[0x21, 0, 0, register], primary.map(u32::to_le_bytes).as_flattened()].concat()
    };
    let in_frame = chained(5, [0x1001, 0x1010, 0x201c]);
    let expected = [
        (0..1, in_frame.clone()),
        (1..16, vec![1, 0, 2, 5, 0, 3, 0, 0x50]),
        (0x100..0x101, vec![1, 0, 0, 0]),
        (0x101..0x102, chained(0, [0x1102, 0x1104, 0x2004])),
        (0x102..0x104, vec![1, 0, 1, 0, 0, 0x50, 0, 0]),
        (0x104..0x10f, in_frame),
        (0x10f..0x110, vec![1, 0, 0, 0]),
        (0x200..0x210, vec![1, 0, 0, 0]),
    ];
    assert_eq!(entries(&dll), expected);
}

#[test]
fn a_rule_becomes_the_steps_that_lead_to_it_or_no_entry() {
    let rule = |cfa| UnwindRule::new(0, cfa);
    // The number of slots, the frame register, and the slots.
    let cases: [(UnwindRule, Option<&[u8]>); 13] = [
        (rule(Cfa::Sp(136)), Some(&[1, 0, 0, 0xf2])),
        (rule(Cfa::Sp(144)).return_address(-8), Some(&[2, 0, 0, 1, 17, 0])),
        (rule(Cfa::Sp(0x8_0008)), Some(&[3, 0, 0, 0x11, 0, 0, 8, 0])),
        (rule(Cfa::Sp(48)).saved_fp(-24), Some(&[3, 0, 0, 0x22, 0, 0x50, 0, 0x02])),
        (rule(Cfa::Sp(8)).saved_fp(-16), Some(&[0, 0])),
        (rule(Cfa::Fp(16)), Some(&[2, 5, 0, 3, 0, 0x02])),
        (rule(Cfa::Fp(8)).saved_fp(-16), Some(&[3, 0x15, 0, 3, 0, 0x02, 0, 0x50])),
        (rule(Cfa::Fp(8)).saved_fp(-256), None),
        (rule(Cfa::Sp(0)), None),
        (rule(Cfa::Sp(12)), None),
        (rule(Cfa::Sp(32)).saved_fp(8), None),
        (rule(Cfa::Sp(32)).saved_fp(i32::MIN + 1), None),
        (rule(Cfa::Sp(32)).return_address(-16), None),
    ];
    for (rule, expected) in cases {
        let entries = entries(&dll(&[0; 4096], &[Code::new("f", &[at(0)]).unwind(&[rule])]));
        let steps = entries.last().map(|(_, info)| &info[2..4 + 2 * usize::from(info[2])]);
        assert_eq!(
            (steps, inexpressible(&[rule]).is_none()),
            (expected, expected.is_some()),
            "{rule:?}"
        );
    }
}
