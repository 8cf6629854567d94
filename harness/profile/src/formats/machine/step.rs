//! What an instruction does to the flow of control and to the stack.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic, OpKind, Register};

use crate::formats::unwind::InstructionSet;

#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub(crate) size_bytes: usize,
    pub(crate) flow: Flow,
    pub(crate) stack: Stack,
    /// The address and the size of data beside the code that it uses.
    pub(crate) constant: Option<(u64, u8)>,
}

/// Where control goes after an instruction. A target is `None` if it is not in the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Flow {
    Next,
    Nop,
    Call(Option<u64>),
    Branch(u64),
    Jump(Option<u64>),
    Return,
    Trap,
    /// Zeros, as fresh memory has.
    Blank,
    /// No compiler would make it.
    Invalid,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stack {
    Stays,
    Grows,
    Shrinks,
}

/// The bytes that a function with a frame usually starts with.
pub(crate) fn prologues(instruction_set: InstructionSet) -> &'static [&'static [u8]] {
    match instruction_set {
        // push rbp; mov rbp, rsp; perhaps after endbr64
        InstructionSet::X86_64 => {
            &[b"\x55\x48\x89\xe5", b"\x55\x48\x8b\xec", b"\xf3\x0f\x1e\xfa\x55"]
        }
        // stp x29, x30, [sp, #-16]!; perhaps after paciasp
        InstructionSet::AArch64 => &[b"\xfd\x7b\xbf\xa9", b"\x3f\x23\x03\xd5\xfd\x7b"],
    }
}

/// `bytes` is not empty.
pub(crate) fn step(instruction_set: InstructionSet, bytes: &[u8], address: u64) -> Step {
    match (instruction_set, bytes.first_chunk()) {
        (InstructionSet::X86_64, _) => x86_64(bytes, address),
        (InstructionSet::AArch64, Some(word)) => aarch64(u32::from_le_bytes(*word), address),
        (InstructionSet::AArch64, None) => byte(Flow::Invalid),
    }
}

fn byte(flow: Flow) -> Step {
    Step { size_bytes: 1, flow, stack: Stack::Stays, constant: None }
}

fn x86_64(bytes: &[u8], address: u64) -> Step {
    if bytes.starts_with(&[0, 0]) {
        return byte(Flow::Blank);
    }
    let instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
    let target =
        (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch64());
    let flow = match (instruction.mnemonic(), instruction.flow_control()) {
        (Mnemonic::Int3 | Mnemonic::Ud2 | Mnemonic::Hlt, _) => Flow::Trap,
        _ if instruction.is_invalid() || instruction.is_privileged() => return byte(Flow::Invalid),
        (Mnemonic::Nop, _) => Flow::Nop,
        (Mnemonic::Ret, _) => Flow::Return,
        (_, FlowControl::Call | FlowControl::IndirectCall) => Flow::Call(target),
        (_, FlowControl::UnconditionalBranch | FlowControl::IndirectBranch) => Flow::Jump(target),
        (_, FlowControl::ConditionalBranch) => Flow::Branch(instruction.near_branch64()),
        (_, FlowControl::Return | FlowControl::Interrupt | FlowControl::Exception) => {
            return byte(Flow::Invalid);
        }
        _ => Flow::Next,
    };
    let is_negative = instruction.try_immediate(1).is_ok_and(|it| it.cast_signed() < 0);
    let stack =
        match (instruction.mnemonic(), instruction.op0_register() == Register::RSP, is_negative) {
            (Mnemonic::Push | Mnemonic::Enter, ..)
            | (Mnemonic::Sub, true, false)
            | (Mnemonic::Add, true, true) => Stack::Grows,
            (Mnemonic::Pop | Mnemonic::Leave, ..)
            | (Mnemonic::Add | Mnemonic::Sub | Mnemonic::Mov, true, _) => Stack::Shrinks,
            _ => Stack::Stays,
        };
    let size_bytes = u8::try_from(instruction.memory_size().size()).ok().filter(|&it| it > 0);
    let constant = instruction
        .is_ip_rel_memory_operand()
        .then(|| instruction.ip_rel_memory_address())
        .zip(size_bytes);
    Step { size_bytes: instruction.len(), flow, stack, constant }
}

fn aarch64(word: u32, address: u64) -> Step {
    let is = |mask: u32, value: u32| word & mask == value;
    // A signed count of words, in `bits` bits from `shift` on.
    let target = |shift: u32, bits: u32| {
        address.wrapping_add_signed(
            4 * i64::from((word << (32 - shift - bits)).cast_signed() >> (32 - bits)),
        )
    };
    let flow = match word {
        0 => Flow::Blank,
        0xd503_201f => Flow::Nop,
        _ if is(0xfc00_0000, 0x9400_0000) => Flow::Call(Some(target(0, 26))),
        _ if is(0xfc00_0000, 0x1400_0000) => Flow::Jump(Some(target(0, 26))),
        // b.cond, cbz and cbnz; tbz and tbnz
        _ if is(0xff00_0000, 0x5400_0000) || is(0x7e00_0000, 0x3400_0000) => {
            Flow::Branch(target(5, 19))
        }
        _ if is(0x7e00_0000, 0x3600_0000) => Flow::Branch(target(5, 14)),
        // br, blr and ret, with or without a signature
        _ if is(0xfeff_0000, 0xd61f_0000) => Flow::Jump(None),
        _ if is(0xfeff_0000, 0xd63f_0000) => Flow::Call(None),
        _ if is(0xffff_0000, 0xd65f_0000) => Flow::Return,
        // brk and udf
        _ if is(0xffe0_001f, 0xd420_0000) || is(0xffff_0000, 0) => Flow::Trap,
        _ => Flow::Next,
    };
    // sub sp, sp and stp before sp; add sp, sp and ldp after sp
    let stack = match word {
        _ if is(0xff80_03ff, 0xd100_03ff) || is(0xffc0_03e0, 0xa980_03e0) => Stack::Grows,
        _ if is(0xff80_03ff, 0x9100_03ff) || is(0xffc0_03e0, 0xa8c0_03e0) => Stack::Shrinks,
        _ => Stack::Stays,
    };
    // ldr of a literal, into a general register of either width or a `d`
    let constant = match word >> 24 {
        0x18 => Some((target(5, 19), 4)),
        0x58 | 0x5c => Some((target(5, 19), 8)),
        _ => None,
    };
    Step { size_bytes: 4, flow, stack, constant }
}
