//! The unwind info for Windows, against bytes worked out from the format's rules.

use super::X86_64;
use super::windows::{Prologues, RBP, Step};
use crate::arch::samples::{each_setting, generate};
use crate::arch::{Architecture, CraneliftFrame};
use crate::code::{MachineCode, Target};
use crate::sys::Abi;

const WINDOWS: X86_64 = X86_64(Abi::Windows);

#[test]
fn steps_are_listed_latest_first_and_padded() {
    let mut prologue = Prologues::default();
    prologue.add(1, Step::Push(RBP));
    prologue.add(4, Step::Anchor { base_bytes: 0 });
    let info =
        |prologue: &Prologues| prologue.entries(std::iter::once(0..40)).remove(0).unwind_info;
    assert_eq!(info(&prologue), [1, 4, 2, 0x05, 4, 0x03, 1, 0x50]);
    prologue.add(8, Step::Allocate(128));
    prologue.add(13, Step::Save { register: 14, offset_bytes: 24 });
    assert_eq!(info(&prologue), [1, 13, 5, 0x05, 13, 0xe4, 3, 0, 8, 0xf2, 4, 0x03, 1, 0x50, 0, 0]);
}

#[test]
fn a_baseline_function_has_entries_for_its_body_its_slow_paths_and_its_loop_entry() {
    let mut main = MachineCode::default();
    each_setting(|settings| {
        if settings.frame_pointers && !settings.witness {
            main = generate(&WINDOWS, settings).remove(0);
        }
    });
    // push rbp; mov rbp, rsp; push rbx; push r14; sub rsp, 32
    let prologue = [0x55, 0x48, 0x89, 0xe5, 0x53, 0x41, 0x56, 0x48, 0x81, 0xec, 32, 0, 0, 0];
    // add rsp, 32; pop r14; pop rbx; pop rbp; ret
    let epilogue = [0x48, 0x81, 0xc4, 32, 0, 0, 0, 0x41, 0x5e, 0x5b, 0x5d, 0xc3];
    let building = [1, 14, 4, 0, 14, 0x32, 7, 0xe0, 5, 0x30, 1, 0x50];
    let built = [1, 0, 4, 0, 0, 0x32, 0, 0xe0, 0, 0x30, 0, 0x50];

    let (end, loop_entry) = (main.bytes.len() as u32, main.loop_entry.unwrap().offset);
    let cold = end - main.cold_bytes;
    let entries = main.function_entries.iter().map(|e| (e.offsets.clone(), &e.unwind_info[..]));
    let expected =
        [(0..cold, &building[..]), (cold..loop_entry, &built), (loop_entry..end, &building)];
    assert_eq!(Vec::from_iter(entries), expected);
    assert!(main.bytes[..cold as usize].ends_with(&epilogue));
    assert!([0, loop_entry].iter().all(|&at| main.bytes[at as usize..].starts_with(&prologue)));
}

#[test]
fn entries_cover_all_code_for_windows_and_none_for_system_v() {
    each_setting(|settings| {
        for code in generate(&WINDOWS, settings) {
            for part in code.parts() {
                let covered = code.entries_of(part.clone()).flat_map(|(e, _)| e.offsets.clone());
                assert!(covered.eq(part.clone()));
                assert!(code.entries_of(part).all(|(_, distance)| distance % 4 == 0));
            }
        }
        let system_v = generate(&X86_64(Abi::Unix), settings);
        assert!(system_v.iter().all(|code| code.function_entries.is_empty()));
    });
}

/// Windows would take it for a tail call. Wine does not, so no run there can show this.
#[test]
fn no_plain_jump_crosses_between_the_parts_on_windows() {
    let plain_jumps = |code: &MachineCode| {
        let crossing = code.relocations.iter().filter(|r| matches!(r.target, Target::Own { .. }));
        crossing.filter(|relocation| code.bytes[relocation.offset as usize - 1] == 0xe9).count()
    };
    each_setting(|settings| {
        let total = |abi| generate(&X86_64(abi), settings).iter().map(plain_jumps).sum::<usize>();
        assert!(total(Abi::Windows) == 0 && total(Abi::Unix) > 0);
    });
}

#[test]
fn an_epilogue_from_cranelift_is_made_one_that_windows_knows() {
    let prologue = [0x55, 0x48, 0x89, 0xe5].as_slice();
    for (size_bytes, add) in
        [(48, [0x48, 0x83, 0xc4, 48].as_slice()), (4112, &[0x48, 0x81, 0xc4, 0x10, 0x10, 0, 0])]
    {
        let bytes = [prologue, add, &[0x48, 0x89, 0xec, 0x5d, 0xc3]].concat();
        let frame =
            CraneliftFrame { size_bytes, epilogue_ends: &[bytes.len() as u32], unwind: &[] };
        let mut code = MachineCode { bytes, ..MachineCode::default() };
        WINDOWS.describe_cranelift_frame(&mut code, &frame);
        assert_eq!(code.bytes, [prologue, &[0x0f, 0x1f, 0x00], add, &[0x5d, 0xc3]].concat());
    }
}
