//! Finds the frame of x86-64 code that has no rules, by reading on to where it returns.

use iced_x86::{Decoder, FlowControl, Mnemonic, Register};

use crate::formats::unwind::{Base, Frame};

/// So much code is read.
pub(crate) const EPILOGUE_BYTES: usize = 96;

/// `code` starts with the next instruction to run. `None` if it does not tell, or uses the frame pointer.
pub(crate) fn frame_by_epilogue(code: &[u8], mut is_past_call: bool) -> Option<Frame> {
    // From the stack pointer as it is at the start.
    let (mut top, mut saved_frame_pointer, mut has_pushed_frame_pointer) = (0_i64, None, false);
    let frame = |cfa_offset: i64, saved: Option<i64>| {
        let saved_frame_pointer = saved.map(|slot| slot - cfa_offset);
        let frame = Frame {
            cfa_base: Base::StackPointer,
            cfa_offset,
            saved_frame_pointer,
            return_address: Some(-8),
        };
        (cfa_offset >= 8).then_some(frame)
    };
    for instruction in Decoder::new(64, code, 0) {
        let operands = (instruction.op0_register().full_register(), instruction.op1_register());
        let immediate = || Some(instruction.try_immediate(1).ok()?.cast_signed());
        match (instruction.mnemonic(), operands) {
            (Mnemonic::Ret, _) => return frame(top + 8, saved_frame_pointer),
            // The call may never return, and then this is padding or the next function.
            (Mnemonic::Nop | Mnemonic::Endbr64, _)
            | (Mnemonic::Mov | Mnemonic::Push, (Register::RBP, _))
                if is_past_call =>
            {
                return None;
            }
            // A prologue, which has just pushed the frame pointer.
            (Mnemonic::Mov, (Register::RBP, Register::RSP)) => {
                return frame(top + 16, (!has_pushed_frame_pointer).then_some(top));
            }
            (Mnemonic::Add, (Register::RSP, _)) => top += immediate()?,
            (Mnemonic::Sub, (Register::RSP, _)) => top -= immediate()?,
            (Mnemonic::Push, (register, _)) => {
                has_pushed_frame_pointer |= register == Register::RBP;
                top -= 8;
            }
            (Mnemonic::Pop, (register, _)) if register != Register::RSP => {
                if register == Register::RBP && !has_pushed_frame_pointer {
                    saved_frame_pointer = Some(top);
                }
                top += 8;
            }
            (Mnemonic::Call, _) => is_past_call = true,
            (_, (Register::RSP | Register::RBP, _)) => return None,
            _ if instruction.is_stack_instruction() => return None,
            _ if matches!(
                instruction.flow_control(),
                FlowControl::Next | FlowControl::ConditionalBranch
            ) => {}
            _ => return None,
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offsets(code: &[u8]) -> Option<(i64, Option<i64>)> {
        frame_by_epilogue(code, false).map(|frame| (frame.cfa_offset, frame.saved_frame_pointer))
    }

    #[test]
    fn each_instruction_of_a_frameless_trampoline_has_its_frame() {
        // sub rsp, 8; call rcx; add rsp, 8; ret
        let code = b"\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3";
        assert_eq!(
            [0, 4, 6, 10].map(|at| offsets(&code[at..])),
            [8, 16, 16, 8].map(|it| Some((it, None)))
        );
    }

    #[test]
    fn a_prologue_and_an_epilogue_say_where_the_frame_pointer_is() {
        // push rbp; mov rbp, rsp; again: dec rdi; jne again; pop rbp; ret
        let code = b"\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
        let (whole, none) = (Some((16, Some(-16))), Some((8, None)));
        assert_eq!([0, 1, 4, 10].map(|at| offsets(&code[at..])), [none, whole, whole, none]);
    }

    #[test]
    fn what_follows_a_call_that_never_returns_says_nothing() {
        for next in [&b"\x55\x48\x89\xe5\x5d\xc3"[..], b"\x90\x90\xc3"] {
            assert!(frame_by_epilogue(next, true).is_none());
            assert_eq!(offsets(&[b"\xff\xd7", next].concat()), None);
        }
    }

    #[test]
    fn nothing_is_said_past_a_jump_a_trap_or_another_use_of_the_stack() {
        for code in [
            &b"\xeb\x00\xc3"[..],
            b"\xcc\xc3",
            b"\xc9\xc3",
            b"\x48\x89\xec\x5d\xc3",
            b"\x48\x01\xc4\xc3",
            b"\x90",
        ] {
            assert_eq!(offsets(code), None, "{code:x?}");
        }
    }
}
