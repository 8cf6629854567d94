//! Holds the encoder against gimli's reader, on both machines.

use std::collections::BTreeMap;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, Pointer, Register, RegisterRule,
    UnwindContext, UnwindSection,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const CODE_ADDRESS: u64 = 0x7f00_0000_1003;

/// The CFA, the frame pointer and the return address.
type Row = (CfaRule<usize>, RegisterRule<usize>, RegisterRule<usize>);

/// The ABI's numbers for the stack pointer, frame pointer and return address.
fn registers(machine: Machine) -> [Register; 3] {
    use gimli::{AArch64, X86_64};
    if machine == Machine::X86_64 {
        [X86_64::RSP, X86_64::RBP, X86_64::RA]
    } else {
        [AArch64::SP, AArch64::X29, AArch64::X30]
    }
}

/// Lays the data out as perf does, and looks an offset up through the header's search table.
fn row_at(data: &[u8], machine: Machine, code_bytes: u32, offset: u32) -> gimli::Result<Row> {
    let (frame, header) = data.split_at(data.len() - HEADER_BYTES as usize);
    let frame_address = CODE_ADDRESS + u64::from(code_bytes.next_multiple_of(8));
    let bases = BaseAddresses::default()
        .set_eh_frame(frame_address)
        .set_eh_frame_hdr(frame_address + frame.len() as u64);
    let header = EhFrameHdr::new(header, NativeEndian).parse(&bases, 8)?;
    assert_eq!(header.eh_frame_ptr(), Pointer::Direct(frame_address));
    let mut context = UnwindContext::new();
    let row = header.table().expect("a search table").unwind_info_for_address(
        &EhFrame::new(frame, NativeEndian),
        &bases,
        &mut context,
        CODE_ADDRESS + u64::from(offset),
        EhFrame::cie_from_offset,
    )?;
    let [_, fp, ra] = registers(machine);
    Ok((row.cfa().clone(), row.register(fp), row.register(ra)))
}

fn expected_row(machine: Machine, rule: Option<&UnwindRule>) -> Row {
    let on_x86 = machine == Machine::X86_64;
    let at_entry = UnwindRule::new(0, Cfa::Sp(if on_x86 { 8 } else { 0 }));
    let rule = rule.unwrap_or(&at_entry);
    let [sp, fp, _] = registers(machine);
    let (register, offset) = match rule.cfa {
        Cfa::Sp(offset) => (sp, offset.into()),
        Cfa::Fp(offset) => (fp, offset.into()),
    };
    let saved = |slot: Option<i32>| {
        slot.map_or(RegisterRule::SameValue, |it| RegisterRule::Offset(it.into()))
    };
    (
        CfaRule::RegisterAndOffset { register, offset },
        saved(rule.saved_fp),
        saved(rule.return_address.or(on_x86.then_some(-8))),
    )
}

fn any_rule() -> impl Strategy<Value = UnwindRule> {
    let distance = || prop_oneof![0..300u32, any::<u32>()];
    let slot = || proptest::option::of(prop_oneof![-300..300, any::<i32>()]);
    let cfa = prop_oneof![distance().prop_map(Cfa::Sp), distance().prop_map(Cfa::Fp)];
    (cfa, slot(), slot()).prop_map(|(cfa, saved_fp, return_address)| UnwindRule {
        offset: 0,
        cfa,
        saved_fp,
        return_address,
    })
}

fn encode(machine: Machine, code_bytes: u32, rules: &BTreeMap<u32, UnwindRule>) -> Vec<u8> {
    // Earlier records in the buffer must make no difference.
    let mut out = vec![0xff; 3];
    write(&mut out, machine, code_bytes, rules.iter().map(|(&offset, rule)| (offset, rule)));
    out.split_off(3)
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn gimli_finds_each_rule_where_it_holds(
        machine in prop_oneof![Just(Machine::X86_64), Just(Machine::AARCH64)],
        rules in proptest::collection::btree_map(prop_oneof![0..200u32, 0..100_000u32], any_rule(), 1..10),
        tail_bytes in 1..20u32,
    ) {
        let code_bytes = rules.keys().max().unwrap() + tail_bytes;
        let data = encode(machine, code_bytes, &rules);
        let edges = rules.keys().flat_map(|&offset| [offset.saturating_sub(1), offset]);
        for offset in edges.chain([0, code_bytes - 1]) {
            let rule = rules.range(..=offset).next_back().map(|(_, rule)| rule);
            prop_assert_eq!(row_at(&data, machine, code_bytes, offset), Ok(expected_row(machine, rule)));
        }
        prop_assert!(row_at(&data, machine, code_bytes, code_bytes).is_err());
    }
}

#[test]
fn the_gap_holds_the_longest_encoding_with_little_to_spare() {
    let longest = UnwindRule::new(0, Cfa::Sp(u32::MAX)).saved_fp(i32::MIN).return_address(i32::MIN);
    for machine in [Machine::X86_64, Machine::AARCH64] {
        for count in 1..20 {
            let rules = (1..=count).map(|index| (index * 100, longest)).collect();
            let used_bytes = 7 + encode(machine, 4001, &rules).len() as u32;
            let gap_bytes = gap_bytes(count as usize);
            assert!((used_bytes..used_bytes + 16).contains(&gap_bytes), "{count} rules");
        }
    }
    assert_eq!((gap_bytes(0), gap_bytes(usize::MAX)), (0, u32::MAX));
}

#[test]
fn each_abis_callee_saved_registers_are_marked_as_lost() {
    let windows =
        "rbx rsi rdi r12 r13 r14 r15 xmm6 xmm7 xmm8 xmm9 xmm10 xmm11 xmm12 xmm13 xmm14 xmm15";
    let arm = "X19 X20 X21 X22 X23 X24 X25 X26 X27 X28 V8 V9 V10 V11 V12 V13 V14 V15";
    for (machine, is_windows, expected) in [
        (Machine::X86_64, false, "rbx r12 r13 r14 r15"),
        (Machine::X86_64, true, windows),
        (Machine::AARCH64, false, arm),
    ] {
        let mut data = Vec::new();
        Table::begin(&mut data, machine, Pointers::Relative, callee_saved(machine, is_windows));
        let (frame, bases) = (EhFrame::new(&data, NativeEndian), BaseAddresses::default());
        let cie = frame.cie_from_offset(&bases, 0.into()).unwrap();
        let (mut instructions, mut lost) = (cie.instructions(&frame, &bases), Vec::new());
        while let Some(instruction) = instructions.next().unwrap() {
            if let gimli::CallFrameInstruction::Undefined { register } = instruction {
                let on_x86 = machine == Machine::X86_64;
                let name = if on_x86 {
                    gimli::X86_64::register_name
                } else {
                    gimli::AArch64::register_name
                };
                lost.push(name(register).unwrap());
            }
        }
        assert_eq!(lost.join(" "), expected);
    }
}
