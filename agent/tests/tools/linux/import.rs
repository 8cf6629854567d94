//! What a real compiler and assembler have made, handed over as it is.

#![allow(unsafe_code)]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, slice};

use jitproof_agent::{Backend, Cfa, Code, CodeRange, ElfSection, Error, UnwindRule, eh_frame_rules};
use jitproof_testkit::Need::{Binutils, Cc, X86_64};
use jitproof_testkit::{Suite, c_compiler, output_of, tests, workload};
use object::{Object, ObjectSection};
use region::Protection;

use super::image::IMAGE;
use super::support::Files;

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Cc, Binutils, IMAGE, X86_64]; addr2line_says_the_same_of_an_object_and_of_its_image);
    tests!(suite, &[Cc, X86_64];
        a_row_that_no_rule_can_express_costs_the_code_all_its_rules,
        a_section_without_an_address_lends_its_rules_to_no_other,
        bad_objects_are_explained_and_no_damage_causes_a_panic);
    tests!(suite, &[jitproof_testkit::Need::Native]; a_lack_of_memory_is_an_error);
    suite.workload("import without memory", import_without_memory);
}

fn compile(dir: &Path, fixture: &str, options: &[&str]) -> (PathBuf, Vec<u8>) {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tools/linux/fixtures");
    let path = dir.join("object");
    output_of(c_compiler().arg("-O2").args(options).arg(source.join(fixture)).arg("-o").arg(&path));
    let bytes = fs::read(&path).unwrap();
    (path, bytes)
}

/// The index, address and size.
fn text_of(bytes: &[u8]) -> (usize, u64, u64) {
    let file = object::File::parse(bytes).unwrap();
    let text = file.section_by_name(".text").unwrap();
    (text.index().0, text.address(), text.size())
}

/// The inlined calls, files and lines at each byte of the functions, by offset into `.text`.
fn places(path: &Path, offsets: &[u64]) -> String {
    let mut addr2line = Command::new("addr2line");
    addr2line.args(["-pfi", "-j", ".text", "-e"]).arg(path);
    let output = output_of(addr2line.args(offsets.iter().map(|it| format!("{it:x}"))));
    output.lines().flat_map(|line| [line.split(" (discriminator").next().unwrap(), "\n"]).collect()
}

fn addr2line_says_the_same_of_an_object_and_of_its_image() {
    let (relocatable, linked) = (["-c", "-gdwarf-5"], ["-shared", "-fPIC", "-nostdlib", "-g"]);
    for (options, is_patched) in [(&relocatable[..], false), (&["-c", "-gdwarf-4"], true), (&linked, false)] {
        let (files, dir) = (Files::new(), tempfile::tempdir().unwrap());
        let (path, mut bytes) = compile(dir.path(), "inlined.c", options);
        let (index, start, _) = text_of(&bytes);
        let file = object::File::parse(&*bytes).unwrap();
        let functions = file.symbols().map(|it| {
            let offset = object::ObjectSymbol::address(&it).wrapping_sub(start);
            offset..offset + object::ObjectSymbol::size(&it)
        });
        let offsets: Vec<_> = functions.flatten().collect();

        let page = region::alloc(1, Protection::READ_EXECUTE).unwrap();
        let address = page.as_ptr::<u8>() as u64;
        let mut sections = vec![ElfSection::new(index, address)];
        if is_patched {
            // As LLVM does for debuggers: `e_shoff` leads to the section's `sh_addr`.
            let table = u64::from_ne_bytes(bytes[0x28..0x30].try_into().unwrap()) as usize;
            bytes[table + 64 * index + 16..][..8].copy_from_slice(&address.to_ne_bytes());
            sections.clear();
        }
        let agent = files.agent(&[Backend::Image]);
        let ids = agent.load_elf(&bytes, &sections).unwrap();
        // SAFETY: the page is ours, readable, and never written.
        unsafe { agent.publish(slice::from_raw_parts(page.as_ptr(), page.len())) }.unwrap();
        let image = fs::read_dir(&files.dir).unwrap().next().unwrap().unwrap().path();

        let expected = places(&path, &offsets);
        assert!(expected.contains("square at /src/inner.h:101\n (inlined by) norm at "), "{expected}");
        assert_eq!(places(&image, &offsets), expected, "{options:?}");
        let frames = output_of(Command::new("objdump").arg("--dwarf=frames").arg(&image));
        assert_eq!((ids.len(), frames.matches(" FDE ").count()), (2, 2), "{frames}");
        agent.free_all(&ids).unwrap();
        assert!(ids.iter().all(|&id| agent.free(id).is_err()));
    }
}

fn a_row_that_no_rule_can_express_costs_the_code_all_its_rules() {
    let dir = tempfile::tempdir().unwrap();
    let (_, bytes) = compile(dir.path(), "frames.s", &["-shared", "-nostdlib"]);
    let (file, (_, text, size_bytes)) = (object::File::parse(&*bytes).unwrap(), text_of(&bytes));
    let section = file.section_by_name(".eh_frame").unwrap();
    let (address, eh_frame) = (section.address(), section.data().unwrap());
    let at = |offset| CodeRange::new(text + offset, &[0; 4]);
    let rules = |ranges: &[_]| eh_frame_rules(ranges, address, eh_frame);

    let expected = [
        UnwindRule::new(0, Cfa::Sp(8)),
        UnwindRule::new(1, Cfa::Sp(32)).return_address(-16),
        UnwindRule::new(4, Cfa::Sp(8)),
        UnwindRule::new(5, Cfa::Fp(16)).saved_fp(-16),
    ];
    assert_eq!(rules(&[at(4), at(0)]).unwrap(), expected);
    assert_eq!(size_bytes, 40);
    // The last has no row at all.
    for offset in (8..=40).step_by(4) {
        assert_eq!(rules(&[at(0), at(offset)]).unwrap(), [], "at {offset}");
    }
    assert!(rules(&[at(40)]).unwrap_err().to_string().ends_with("describes no part of the code"));

    let (files, ranges) = (Files::new(), [at(0)]);
    let load = |backends, eh_frame| files.agent(backends).load_with_eh_frame(&Code::new("f", &ranges), address, eh_frame);
    load(&[Backend::Journal], eh_frame).unwrap();
    assert!(matches!(load(&[Backend::Journal], &eh_frame[..30]), Err(Error::InvalidCode { .. })));
    load(&[], &eh_frame[..30]).expect("a disabled agent reads nothing");
}

fn a_section_without_an_address_lends_its_rules_to_no_other() {
    let dir = tempfile::tempdir().unwrap();
    let (_, bytes) = compile(dir.path(), "inlined.c", &["-c", "-g", "-ffunction-sections"]);
    let file = object::File::parse(&*bytes).unwrap();
    let place = |name, address| ElfSection::new(file.section_by_name(name).unwrap().index().0, address);
    let sections = [place(".text.first", 0x7f00_0000_0000), place(".text.second", 0x7f00_0001_0000)];
    let [alone, together] = [1, 2].map(|count| {
        let files = Files::new();
        assert_eq!(files.agent(&[Backend::Journal]).load_elf(&bytes, &sections[..count]).unwrap().len(), count);
        let path = fs::read_dir(&files.dir).unwrap().next().unwrap().unwrap().path();
        super::support::journal::parse(&fs::read(path).unwrap()).records.remove(0).fields
    });
    assert!(alone.contains(" cfa sp+16") && alone == together, "{alone}{together}");
}

fn bad_objects_are_explained_and_no_damage_causes_a_panic() {
    let (files, dir) = (Files::new(), tempfile::tempdir().unwrap());
    let (_, mut bytes) = compile(dir.path(), "inlined.c", &["-c", "-g"]);
    let (agent, text) = (files.agent(&[Backend::Journal]), ElfSection::new(text_of(&bytes).0, 0x1000));
    for (object, sections, reason) in [
        (&b"not ELF"[..], &[][..], "the ELF object: Invalid ELF header"),
        (&bytes, &[], "no section with functions has an address"),
        (&bytes, &[ElfSection::new(999, 0x1000)], "it has no section 999"),
        (&bytes, &[text.bytes(&[0; 4])], "lacks the bytes of first"),
    ] {
        let message = agent.load_elf(object, sections).unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
    }
    assert_eq!(files.agent(&[]).load_elf(b"not ELF", &[]).unwrap(), []);

    let mut refused = 0;
    for (offset, flip) in (0..bytes.len()).flat_map(|offset| [(offset, 1), (offset, 0xff)]) {
        bytes[offset] ^= flip;
        match agent.load_elf(&bytes, &[text]) {
            Ok(ids) => agent.free_all(&ids).unwrap(),
            Err(_) => refused += 1,
        }
        bytes[offset] ^= flip;
    }
    assert!((100..bytes.len()).contains(&refused), "{refused} of {}", 2 * bytes.len());
}

fn a_lack_of_memory_is_an_error() {
    output_of(&mut workload("import without memory"));
}

fn import_without_memory() {
    let (files, large) = (Files::new(), vec![0; 64 << 20]);
    let agent = files.agent(&[Backend::Journal]);
    let limit = libc::rlimit { rlim_cur: 1 << 30, rlim_max: 1 << 30 };
    // SAFETY: the pointer is to a limit.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
    assert!(matches!(agent.load_elf(&large, &[]), Err(Error::OutOfMemory)));
    assert!(matches!(eh_frame_rules(&[], 0, &large), Err(Error::OutOfMemory)));
}
