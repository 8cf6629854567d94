//! What Cranelift does not say about its own x86-64 code.

use cranelift_codegen::RegClass;
use cranelift_codegen::isa::unwind::UnwindInst;

use super::emitter::CALLED;
use super::windows::{Prologues, RBP, Step};
use crate::arch::architecture::{CRANELIFT_CHANGED as CHANGED, CraneliftFrame};
use crate::code::{FrameRule, FrameShape, MachineCode};

/// `push rbp; mov rbp, rsp`
const PROLOGUE: [u8; 4] = [0x55, 0x48, 0x89, 0xe5];
/// `pop rbp; ret`
const EPILOGUE: [u8; 2] = [0x5d, 0xc3];
/// `mov rsp, rbp`
const RESET_STACK: [u8; 3] = [0x48, 0x89, 0xec];
const NOP: [u8; 3] = [0x0f, 0x1f, 0x00];

/// Windows grows a stack one page at a time, and needs to know where registers are saved.
pub(super) const WINDOWS_FLAGS: &[(&str, &str)] =
    &[("enable_probestack", "true"), ("probestack_strategy", "inline"), ("unwind_info", "true")];

pub(super) fn frame_rules(bytes: &[u8], epilogue_ends: &[u32]) -> Vec<FrameRule> {
    assert!(bytes.starts_with(&PROLOGUE), "{CHANGED}");
    let pushed = FrameShape::Frameless { size_bytes: 16 };
    let mut rules = vec![(0, CALLED), (1, pushed), (4, FrameShape::Linked)];
    for &end in epilogue_ends {
        assert!(bytes[..end as usize].ends_with(&EPILOGUE), "{CHANGED}");
        rules.extend([(end - 1, CALLED), (end, FrameShape::Linked)]);
    }
    let inside = rules.into_iter().filter(|&(offset, _)| (offset as usize) < bytes.len());
    inside.map(|(offset, frame)| FrameRule { offset, frame }).collect()
}

/// Cranelift's own unwind info for Windows is wrong during a stack probe and in the epilogue, where
/// no exception arises but samples do.
pub(super) fn adapt_to_windows(code: &mut MachineCode, frame: &CraneliftFrame<'_>) {
    let mut prologue = Prologues::default();
    prologue.add(1, Step::Push(RBP));
    for (offset, instruction) in frame.unwind {
        match *instruction {
            UnwindInst::PushFrameRegs { .. } => {}
            // Anchored at once, the frame is found whatever the probes do to the stack pointer.
            UnwindInst::DefineNewFrame { offset_downward_to_clobbers: base_bytes, .. } => {
                if base_bytes > 0 {
                    prologue.add(PROLOGUE.len() as u32, Step::Allocate(base_bytes));
                }
                prologue.add(PROLOGUE.len() as u32, Step::Anchor { base_bytes });
            }
            // No value is ever in a vector register, so `xmm6` and up need no saving.
            UnwindInst::SaveReg { clobber_offset, reg } if reg.class() == RegClass::Int => {
                let step = Step::Save { register: reg.hw_enc(), offset_bytes: clobber_offset };
                prologue.add(*offset, step);
            }
            _ => panic!("{CHANGED}"),
        }
    }
    code.function_entries = prologue.entries(code.parts());
    for &end in frame.epilogue_ends.iter().filter(|_| frame.size_bytes > 0) {
        close_up_epilogue(&mut code.bytes[..end as usize - EPILOGUE.len()], frame.size_bytes);
    }
}

/// Turns `add rsp, N; mov rsp, rbp` into `nop; add rsp, N`. The `mov` does nothing, but hides the
/// epilogue from the unwinder, which would read saved registers from below the stack pointer.
fn close_up_epilogue(bytes: &mut [u8], frame_bytes: u32) {
    let add = match i8::try_from(frame_bytes) {
        Ok(small) => vec![0x48, 0x83, 0xc4, small as u8],
        Err(_) => [[0x48, 0x81, 0xc4].as_slice(), &frame_bytes.to_le_bytes()].concat(),
    };
    let (old, new) = ([&add, &RESET_STACK[..]].concat(), [&NOP[..], &add].concat());
    assert!(bytes.ends_with(&old), "{CHANGED}");
    let start = bytes.len() - old.len();
    bytes[start..].copy_from_slice(&new);
}

pub(super) fn witness_write_bytes(bytes: &[u8]) -> u32 {
    // `mov r15, REGISTER`
    assert!(
        matches!(bytes, [0x49 | 0x4d, 0x89, operands, ..] if operands & 0xc7 == 0xc7),
        "{CHANGED}"
    );
    3
}
