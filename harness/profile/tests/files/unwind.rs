#![allow(clippy::single_range_in_vec_init, reason = "a code's ranges are a list, often of one")]

use jitproof_profile::lint::Format;
use jitproof_profile::{
    Detail, Mapping, Profile, ProfileOptions, Recording, Sample, StackCopy, Timeline,
};
use proptest::prelude::*;

use crate::assemble::{Dump, Fields, join, journal};
use crate::{PID, seeded};

const DUMP: Dump = Dump { big_endian: false };
const STACK: u64 = 0x7000;
const HOST: u64 = 0x9999;
const SP: u8 = 0;
const FP: u8 = 1;

/// (offset, CFA register, CFA offset, saved frame pointer)
type Rule = (u32, u8, u32, Option<i32>);

/// `push rbp; mov rbp, rsp`, a body, and a `ret` at 15.
const FRAMED: &[Rule] = &[(1, SP, 16, Some(-16)), (4, FP, 16, Some(-16)), (15, SP, 8, Some(-16))];
/// The same, as DWARF.
const FRAMED_CFI: &[u8] = b"\x41\x0e\x10\x86\x02\x43\x0d\x06\x4b\x0c\x07\x08";

fn journal_load(time_ns: u64, start: u64, rules: &[Rule]) -> Fields {
    let load = journal::load_start(time_ns, time_ns, "f", &[start..start + 16]).raw(&[0; 12]);
    let load = load.u32("rules", rules.len() as u32);
    let load = rules.iter().fold(load, |load, &(offset, register, cfa, saved)| {
        let load = load.u32("offset", offset).raw(&[register, saved.is_some().into(), 0, 0]);
        load.u32("cfa", cfa).u32("saved", saved.unwrap_or(0).cast_unsigned()).u32("return", 0)
    });
    load.sized()
}

/// For 16 bytes of code, with a header of 4 bytes that nothing reads.
fn unwinding_info(instructions: &[u8]) -> Fields {
    unwinding_info_after(
        b"\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0",
        instructions,
    )
}

fn unwinding_info_after(cie: &[u8; 20], instructions: &[u8]) -> Fields {
    let fde = Fields::default().u32("cie", 28).u32("start", (-48_i32).cast_unsigned());
    let fde = fde.u32("length", 16).raw(&[0]).raw(instructions);
    let data = Fields::default().counted("", cie).counted("", &fde.bytes).raw(&[0; 8]).bytes;
    let sizes = DUMP.record(4, 1).u64("data", data.len() as u64).u64("header", 4).u64("mapped", 0);
    sizes.raw(&data).sized()
}

/// Framed code is at 0x100 and 0x200. At time 30, code with 24 bytes and no frame pointer replaces
/// the first; at 40, the second moves to 0x300.
fn both_formats() -> [Vec<u8>; 2] {
    let journal = join(&[
        journal::header(),
        journal_load(10, 0x100, FRAMED),
        journal_load(20, 0x200, FRAMED),
        journal_load(30, 0x100, &[(4, SP, 24, None)]),
        journal::moved(40, 20, &[0x300..0x310]),
    ]);
    let dump = join(&[
        DUMP.header(),
        unwinding_info(FRAMED_CFI),
        DUMP.load(10, 1, 0x100..0x110, "f"),
        unwinding_info(FRAMED_CFI),
        DUMP.load(20, 2, 0x200..0x210, "f"),
        unwinding_info(b"\x44\x0e\x18"),
        DUMP.load(30, 3, 0x100..0x110, "f"),
        DUMP.moved(40, 2, 0x200, 0x300..0x310),
    ]);
    [journal, dump]
}

/// Return addresses, as `report` finds them. The host's own file cannot be read.
fn callers(jit_file: &[u8], sample: &Sample) -> Vec<u64> {
    let mapping = |addresses, path: &str| Mapping {
        pid: PID,
        addresses,
        path: path.into(),
        ..Default::default()
    };
    let (dir, mut recording) = (tempfile::tempdir().unwrap(), Recording::default());
    recording.mappings =
        vec![mapping(0x100..0x400, "//anon"), mapping(0x9000..0xa000, "/absent/host")];
    recording.samples.push(sample.clone());
    let [path, jit] = ["recording", "jit"].map(|name| dir.path().join(name));
    recording.write_to(&path).unwrap();
    std::fs::write(&jit, jit_file).unwrap();
    let profile = Profile::open(
        path,
        &ProfileOptions { jit: vec![jit], detail: Detail::Addresses, ..Default::default() },
    )
    .unwrap();
    let frames = profile.stacks().flat_map(|(.., frames)| frames.skip(1));
    frames.map(|frame| frame.address + 1).collect()
}

fn sample(time_ns: u64, address: u64, frame_pointer: u64, words: &[u64]) -> Sample {
    let mut sample = Sample::new(PID, PID, time_ns, address);
    let stack = sample.stack.insert(StackCopy::default());
    (stack.stack_pointer, stack.frame_pointer, stack.words) = (STACK, frame_pointer, words.into());
    sample
}

#[test]
fn every_instruction_of_a_prologue_body_and_epilogue_unwinds() {
    for file in both_formats() {
        for (address, frame_pointer, words) in [
            (0x100, STACK + 8, &[0x208, 0, HOST][..]),
            (0x101, STACK + 16, &[STACK + 16, 0x208, 0, HOST]),
            (0x108, STACK + 8, &[7, STACK + 24, 0x208, 0, HOST]),
            (0x10f, STACK + 8, &[0x208, 0, HOST]),
        ] {
            let found = callers(&file, &sample(25, address, frame_pointer, words));
            assert_eq!(found, [0x208, HOST], "{address:#x}");
        }
    }
}

#[test]
fn a_frame_gets_the_rule_of_the_samples_time_and_of_the_call_itself() {
    for file in both_formats() {
        // The return address is at the `ret`, whose own rule would be wrong.
        let words = [7, 7, 0x30f, 0, HOST];
        assert_eq!(callers(&file, &sample(40, 0x108, STACK + 24, &words)), [0x30f, HOST]);
        assert_eq!(callers(&file, &sample(29, 0x108, STACK + 24, &words)), [HOST]);
    }
}

#[test]
fn unwinding_ends_with_the_copy_at_a_loop_and_at_the_limit() {
    for file in both_formats() {
        assert_eq!(callers(&file, &sample(25, 0x108, STACK, &[STACK + 16, 0x208, 0])), [0x208]);
        assert_eq!(callers(&file, &sample(25, 0x108, STACK, &[STACK, 0x208, 0, 0])), [0x208]);
        let deep = callers(&file, &sample(35, 0x108, 0, &[0x108; 3300]));
        assert_eq!(deep.len(), 1024);
        assert_eq!(callers(&file, &Sample::new(PID, PID, 25, 0x108)), [0_u64; 0]);
    }
}

#[test]
fn an_lsda_that_is_announced_and_omitted_as_by_v8_is_no_damage() {
    let cie = b"\0\0\0\0\x03zLR\0\x01\x78\x10\x02\xff\x1b\x0c\x07\x08\x90\x01";
    let file = join(&[
        DUMP.header(),
        unwinding_info_after(cie, FRAMED_CFI),
        DUMP.load(10, 1, 0x100..0x110, "f"),
    ]);
    assert_eq!(Timeline::default().add_bytes(Format::Jitdump, &file).unwrap(), []);
    assert_eq!(callers(&file, &sample(10, 0x100, STACK, &[HOST])), [HOST]);
}

#[test]
fn code_without_rules_is_left_by_its_frame_pointer_or_not_at_all() {
    let file = join(&[journal::header(), journal_load(10, 0x100, &[])]);
    assert_eq!(callers(&file, &sample(10, 0x100, STACK + 8, &[0x108, 0, HOST])), [HOST]);
    assert_eq!(callers(&file, &sample(10, 0x100, 7, &[HOST; 4])), [0_u64; 0]);
}

#[test]
fn past_the_copy_the_chain_goes_on_while_each_function_keeps_a_frame_pointer() {
    for file in both_formats() {
        let mut sample = sample(35, 0x208, STACK, &[STACK + 16, 0x209]);
        // The code at 0x100 keeps none, so what follows it in the chain is not its caller.
        sample.callers = vec![0x209, 0x20a, 0x20b, 0x108, HOST];
        assert_eq!(callers(&file, &sample), [0x209, 0x20a, 0x20b, 0x108]);
    }
}

#[test]
fn a_signed_return_address_loses_its_signature() {
    let file = join(&[journal::header().set("machine", 183), journal_load(10, 0x100, &[])]);
    let mut sample = sample(10, 0x100, STACK, &[0, HOST | 0x2b << 48]);
    sample.stack.as_mut().unwrap().link_register = HOST;
    assert_eq!(callers(&file, &sample), [HOST]);
}

#[test]
fn on_aarch64_only_the_innermost_frame_can_use_the_link_register() {
    let header = journal::header().set("machine", 183);
    let file = join(&[header, journal_load(10, 0x100, &[(4, SP, 16, None)])]);
    let mut sample = sample(10, 0x100, 0, &[HOST; 4]);
    sample.stack.as_mut().unwrap().link_register = 0x108;
    assert_eq!(callers(&file, &sample), [0x108]);
}

#[test]
fn rules_out_of_order_or_outside_the_code_are_damage() {
    for (rules, message) in [
        (&[(4, SP, 8, None), (2, SP, 8, None)][..], "order of the unwind rules"),
        (&[(16, SP, 8, None)], "offset of a rule"),
        (&[(0, 2, 8, None)], "register of an unwind rule"),
    ] {
        let file = join(&[journal::header(), journal_load(10, 0x100, rules)]);
        let damage = Timeline::default().add_bytes(Format::Journal, &file).unwrap();
        assert!(damage[0].to_string().contains(message), "{damage:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

    #[test]
    fn damaged_unwind_data_never_costs_the_name(at in 16..100_usize, byte: u8, words: Vec<u64>) {
        let mut info = unwinding_info(FRAMED_CFI);
        let at = at.min(info.bytes.len() - 1);
        info.bytes[at] = byte;
        let mut timeline = Timeline::default();
        let file = join(&[DUMP.header(), info, DUMP.load(1, 1, 0x100..0x110, "f")]);
        timeline.add_bytes(Format::Jitdump, &file)?;
        prop_assert_eq!(crate::place(&timeline, 1, 0x108), "f+8");
        prop_assert!(callers(&file, &sample(1, 0x108, STACK, &words)).len() <= words.len());
    }
}
