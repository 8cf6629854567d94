//! One instruction, in terms that let two versions of some code be compared.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use iced_x86::Decoder;

use super::disassemble::{Target, disassemble};
use super::step::{Flow, step};
use crate::formats::unwind::InstructionSet;

/// A decoded instruction.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    /// Where it is.
    pub address: u64,
    /// Its encoding. That of one which cannot be decoded is one byte.
    pub bytes: &'a [u8],
    /// Where control goes next.
    pub flow: Flow,
    instruction_set: InstructionSet,
}

impl<'a> Instruction<'a> {
    /// The first in `bytes`, unless they are empty.
    pub fn decode(instruction_set: InstructionSet, bytes: &'a [u8], address: u64) -> Option<Self> {
        bytes.first()?;
        let step = step(instruction_set, bytes, address);
        Some(Self { address, bytes: &bytes[..step.size_bytes], flow: step.flow, instruction_set })
    }

    /// All in `bytes`, one after the other.
    pub fn each(
        instruction_set: InstructionSet,
        bytes: &'a [u8],
        address: u64,
    ) -> impl Iterator<Item = Self> {
        let at = move |next: u64| {
            Self::decode(instruction_set, &bytes[next.wrapping_sub(address) as usize..], next)
        };
        std::iter::successors(at(address), move |it| at(it.end()))
    }

    /// The address after it.
    pub fn end(&self) -> u64 {
        self.address.wrapping_add(self.bytes.len() as u64)
    }

    /// It is equal for instructions that differ only in constants, displacements and targets.
    pub fn form(&self) -> u64 {
        match (self.instruction_set, self.bytes.first_chunk()) {
            (InstructionSet::AArch64, Some(word)) => aarch64_form(u32::from_le_bytes(*word)).into(),
            _ => {
                let (it, mut hasher) =
                    (Decoder::new(64, self.bytes, 0).decode(), DefaultHasher::new());
                let registers = [it.op0_register(), it.op1_register(), it.op2_register()];
                (it.code(), it.len(), registers, it.memory_base(), it.memory_index())
                    .hash(&mut hasher);
                hasher.finish()
            }
        }
    }

    /// As an assembler takes it.
    pub fn text(&self) -> String {
        let pieces = [(self.address, self.bytes.into())];
        let first = disassemble(self.instruction_set, &pieces, &BTreeSet::new()).remove(0);
        match first.target {
            Some(Target::Call(to) | Target::Jump(to)) => format!("{} {to:#x}", first.text),
            _ => first.text,
        }
    }
}

fn aarch64_form(word: u32) -> u32 {
    // For each class: the bits that tell it, their value, and its constant.
    const CLASSES: [(u32, u32, u32); 9] = [
        (0x7c00_0000, 0x1400_0000, 0x03ff_ffff), // b, bl
        (0xff00_0000, 0x5400_0000, 0x00ff_ffe0), // b.cond
        (0x7e00_0000, 0x3400_0000, 0x00ff_ffe0), // cbz, cbnz
        (0x7e00_0000, 0x3600_0000, 0x0007_ffe0), // tbz, tbnz
        (0x1f00_0000, 0x1000_0000, 0x60ff_ffe0), // adr, adrp
        (0x1f80_0000, 0x1280_0000, 0x001f_ffe0), // movz, movk, movn
        (0x1f80_0000, 0x1100_0000, 0x003f_fc00), // add, sub
        (0x3b00_0000, 0x1800_0000, 0x00ff_ffe0), // ldr of a literal
        (0x3b00_0000, 0x3900_0000, 0x003f_fc00), // ldr, str
    ];
    word & !CLASSES.iter().find(|(mask, value, _)| word & mask == *value).map_or(0, |it| it.2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use InstructionSet::{AArch64, X86_64};

    #[test]
    fn a_form_leaves_out_constants_and_keeps_operations_and_registers() {
        let form = |set, bytes: &[u8]| Instruction::decode(set, bytes, 0).unwrap().form();
        // add rax, 1; add rax, 2; add rcx, 1; sub rax, 1
        let x86 =
            [b"\x48\x83\xc0\x01", b"\x48\x83\xc0\x02", b"\x48\x83\xc1\x01", b"\x48\x83\xe8\x01"];
        let arm = [0x9100_0400_u32, 0x9100_0800, 0x9100_0421, 0xd100_0400].map(u32::to_le_bytes);
        for forms in [x86.map(|it| form(X86_64, it)), arm.map(|it| form(AArch64, &it))] {
            assert_eq!(forms.map(|it| it == forms[0]), [true, true, false, false]);
        }
    }
}
