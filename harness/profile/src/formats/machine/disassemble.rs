//! Machine code as instructions.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use iced_x86::{Decoder, DecoderOptions, FlowControl, Formatter, IntelFormatter, OpKind};
use yaxpeax_arch::{Decoder as _, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

use crate::formats::unwind::InstructionSet;

pub(crate) struct Instruction<'a> {
    /// Counted through the code's pieces in their order.
    pub(crate) offset: u64,
    pub(crate) address: u64,
    pub(crate) bytes: &'a [u8],
    /// Without the operand that `target` is, if that is a branch's.
    pub(crate) text: String,
    pub(crate) target: Option<Target>,
}

/// An address that an instruction has in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Target {
    Jump(u64),
    Call(u64),
    /// Relative to the instruction, so its bytes change when it moves.
    Relative(u64),
    /// A constant that is wide enough to be an address.
    Constant(u64),
}

/// Code can have data in it, which would put all that follows out of step. So an instruction starts
/// at each of `known_starts`, which are offsets.
pub(crate) fn disassemble<'a>(
    instruction_set: InstructionSet,
    pieces: &'a [(u64, Box<[u8]>)],
    known_starts: &BTreeSet<u64>,
) -> Vec<Instruction<'a>> {
    let (mut instructions, mut offset, mut formatter) = (Vec::new(), 0, intel_formatter());
    for (start, bytes) in pieces {
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let address = start.wrapping_add((bytes.len() - rest.len()) as u64);
            let next_start = known_starts.range((Excluded(offset), Unbounded)).next();
            let room = &rest
                [..next_start.map_or(rest.len(), |next| rest.len().min((next - offset) as usize))];
            let (size_bytes, text, target) = match instruction_set {
                InstructionSet::X86_64 => x86_64(room, address, &mut formatter),
                InstructionSet::AArch64 => aarch64(room, address),
            };
            instructions.push(Instruction {
                offset,
                address,
                bytes: &rest[..size_bytes],
                text,
                target,
            });
            (rest, offset) = (&rest[size_bytes..], offset + size_bytes as u64);
        }
    }
    instructions
}

fn intel_formatter() -> IntelFormatter {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_space_after_operand_separator(true);
    options.set_rip_relative_addresses(true);
    formatter
}

fn x86_64(
    bytes: &[u8],
    address: u64,
    formatter: &mut IntelFormatter,
) -> (usize, String, Option<Target>) {
    let instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
    if instruction.is_invalid() {
        return (1, format!(".byte {:#04x}", bytes[0]), None);
    }
    let mut text = String::new();
    let target = if instruction.op0_kind() == OpKind::NearBranch64 {
        formatter.format_mnemonic(&instruction, &mut text);
        let is_call = instruction.flow_control() == FlowControl::Call;
        Some(if is_call { Target::Call } else { Target::Jump }(instruction.near_branch64()))
    } else {
        formatter.format(&instruction, &mut text);
        let relative =
            instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address());
        let constant =
            (instruction.op1_kind() == OpKind::Immediate64).then(|| instruction.immediate64());
        relative.map(Target::Relative).or(constant.map(Target::Constant))
    };
    (instruction.len(), text, target)
}

fn aarch64(bytes: &[u8], address: u64) -> (usize, String, Option<Target>) {
    const PAGE_BYTES: u64 = 4096;
    let Some(word) = bytes.first_chunk::<4>() else {
        return (1, format!(".byte {:#04x}", bytes[0]), None);
    };
    let Ok(instruction) = InstDecoder::default().decode(&mut U8Reader::new(word)) else {
        return (4, format!(".word {:#010x}", u32::from_le_bytes(*word)), None);
    };
    let mut text = instruction.to_string();
    let distance = instruction.operands.iter().find_map(|operand| match operand {
        Operand::PCOffset(distance) => Some(*distance),
        _ => None,
    });
    let target = distance.map(|distance| {
        let to = address.wrapping_add_signed(distance);
        match instruction.opcode {
            Opcode::BL => Target::Call(to),
            Opcode::B
            | Opcode::Bcc(_)
            | Opcode::CBZ
            | Opcode::CBNZ
            | Opcode::TBZ
            | Opcode::TBNZ => Target::Jump(to),
            Opcode::ADRP => Target::Relative(to & !(PAGE_BYTES - 1)),
            _ => Target::Relative(to),
        }
    });
    if let (Some(Target::Call(_) | Target::Jump(_)), Some((before, _))) =
        (target, text.split_once(" $"))
    {
        text.truncate(before.len());
    }
    (4, text, target)
}
