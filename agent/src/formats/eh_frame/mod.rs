//! Unwind rules as `.eh_frame` and `.eh_frame_hdr`. gimli can write the first, but it allocates.
//!
//! A *position* is an index into the output. Code is not really there, so its position is wherever
//! it lies in memory, seen from the output's start, and can be negative.

#[cfg(test)]
mod tests;

use crate::code::{Cfa, UnwindRule};
use crate::machine::Machine;

const DW_CFA_NOP: u8 = 0x00;
const DW_CFA_ADVANCE_LOC4: u8 = 0x04;
const DW_CFA_UNDEFINED: u8 = 0x07;
const DW_CFA_SAME_VALUE: u8 = 0x08;
const DW_CFA_DEF_CFA: u8 = 0x0c;
const DW_CFA_OFFSET_EXTENDED_SF: u8 = 0x11;
const DW_CFA_ADVANCE_LOC: u8 = 0x40;

const DW_EH_PE_ABSPTR: u8 = 0x00;
const DW_EH_PE_UDATA4: u8 = 0x03;
const DW_EH_PE_PCREL_SDATA4: u8 = 0x1b;
const DW_EH_PE_DATAREL_SDATA4: u8 = 0x3b;

pub(crate) const HEADER_BYTES: u64 = 20;
/// Padding after the code, the CIE, an empty FDE with its padding, the terminator and the header.
const MAX_FIXED_BYTES: u32 = 7 + 32 + 24 + 4 + HEADER_BYTES as u32;
/// An advance, then three instructions of an opcode, a register and a 32-bit LEB128.
const MAX_RULE_BYTES: u32 = 5 + 3 * 7;

/// The most that [`write()`] can occupy behind the code.
pub(crate) fn gap_bytes(rule_count: usize) -> u32 {
    if rule_count == 0 {
        return 0;
    }
    let rule_count = u32::try_from(rule_count).unwrap_or(u32::MAX);
    rule_count.saturating_mul(MAX_RULE_BYTES).saturating_add(MAX_FIXED_BYTES)
}

/// The registers that a callee must keep and that no rule describes, by their DWARF numbers. A
/// debugger that is told nothing of one shows the callee's value as the caller's.
#[cfg(any(test, feature = "gdb", feature = "image"))]
pub(crate) fn callee_saved(machine: Machine, is_windows: bool) -> &'static [u8] {
    match (machine == Machine::X86_64, is_windows) {
        // rbx, and r12 to r15.
        (true, false) => &[3, 12, 13, 14, 15],
        // Also rsi, rdi, and xmm6 to xmm15.
        (true, true) => &[3, 4, 5, 12, 13, 14, 15, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32],
        // x19 to x28, and v8 to v15.
        (false, _) => &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 72, 73, 74, 75, 76, 77, 78, 79],
    }
}

/// How a table points at code.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pointers {
    /// By distance, within 2 GiB, for a table that is mapped.
    Relative,
    /// By address, for one that is not. Take an address for the code's position.
    #[cfg_attr(not(feature = "gdb"), expect(dead_code))]
    Absolute,
}

/// An `.eh_frame` that is being appended to the output.
pub(crate) struct Table {
    machine: Machine,
    pointers: Pointers,
    cie: i64,
}

impl Table {
    /// The caller's values of the `unknown` registers are marked as lost.
    pub(crate) fn begin(
        out: &mut Vec<u8>,
        machine: Machine,
        pointers: Pointers,
        unknown: &[u8],
    ) -> Self {
        let cie = here(out);
        let encoding = match pointers {
            Pointers::Relative => DW_EH_PE_PCREL_SDATA4,
            Pointers::Absolute => DW_EH_PE_ABSPTR,
        };
        entry(out, |out| {
            u32s(out, [0]); // a CIE
            out.extend_from_slice(b"\x01zR\0"); // version 1, with a pointer encoding
            out.extend_from_slice(&[1, 1]); // offsets into code and into the stack are not scaled
            out.extend_from_slice(&[machine.return_address, 1, encoding]);
            rule(out, machine, &UnwindRule::new(0, Cfa::Sp(machine.call_pushes_bytes.into())));
            out.extend(unknown.iter().flat_map(|&register| [DW_CFA_UNDEFINED, register]));
        });
        Self { machine, pointers, cie }
    }

    /// Adds the code at position `code`, whose `rules` come with rising offsets into it. Returns
    /// its row for the header.
    pub(crate) fn add<'a>(
        &self,
        out: &mut Vec<u8>,
        code: i64,
        code_bytes: u32,
        rules: impl Iterator<Item = (u32, &'a UnwindRule)>,
    ) -> (i64, i64) {
        let fde = here(out);
        entry(out, |out| {
            distance(out, self.cie, fde + 4);
            if self.pointers == Pointers::Relative {
                distance(out, fde + 8, code);
                u32s(out, [code_bytes]);
            } else {
                out.extend([code, code_bytes.into()].map(i64::to_ne_bytes).as_flattened());
            }
            out.push(0); // no augmentation data
            let mut location = 0;
            for (offset, next) in rules {
                advance(out, offset - location);
                location = offset;
                rule(out, self.machine, next);
            }
        });
        (code, fde)
    }

    pub(crate) fn end(&self, out: &mut Vec<u8>) {
        u32s(out, [0]);
    }

    /// Appends the `.eh_frame_hdr`, whose `rows` must be in the order of their code. Readers
    /// will take it to be at the position `header`.
    pub(crate) fn header(&self, out: &mut Vec<u8>, header: i64, rows: &[(i64, i64)]) {
        out.extend([1, DW_EH_PE_PCREL_SDATA4, DW_EH_PE_UDATA4, DW_EH_PE_DATAREL_SDATA4]);
        distance(out, header + 4, self.cie);
        u32s(out, [rows.len() as u32]);
        for &(code, fde) in rows {
            distance(out, header, code);
            distance(out, header, fde);
        }
    }
}

/// Appends the data for one range of a jitdump, for the layout that perf gives it:
///
/// ```text
/// | code | padding to 8 bytes | CIE | FDE | terminator | header |
/// ```
///
/// The jitdump specification puts the header first, but perf does not. No debugger reads this, and
/// every byte costs the VM room, so no register is marked as lost.
pub(crate) fn write<'a>(
    out: &mut Vec<u8>,
    machine: Machine,
    code_bytes: u32,
    rules: impl Iterator<Item = (u32, &'a UnwindRule)>,
) {
    let code = here(out) - i64::from(code_bytes.next_multiple_of(8));
    let table = Table::begin(out, machine, Pointers::Relative, &[]);
    let row = table.add(out, code, code_bytes, rules);
    table.end(out);
    table.header(out, here(out), &[row]);
}

fn u32s<const N: usize>(out: &mut Vec<u8>, values: [u32; N]) {
    out.extend(values.map(u32::to_ne_bytes).as_flattened());
}

fn here(out: &[u8]) -> i64 {
    out.len() as i64
}

/// A CIE or FDE: its length, its body, and padding.
fn entry(out: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    u32s(out, [0]);
    body(out);
    let size_bytes = (out.len() - start).next_multiple_of(8);
    out.resize(start + size_bytes, DW_CFA_NOP);
    out[start..start + 4].copy_from_slice(&(size_bytes as u32 - 4).to_ne_bytes());
}

fn distance(out: &mut Vec<u8>, from: i64, to: i64) {
    out.extend_from_slice(&((to - from) as i32).to_ne_bytes());
}

fn advance(out: &mut Vec<u8>, bytes: u32) {
    match bytes {
        0 => {}
        1..64 => out.push(DW_CFA_ADVANCE_LOC | bytes as u8),
        _ => {
            out.push(DW_CFA_ADVANCE_LOC4);
            u32s(out, [bytes]);
        }
    }
}

fn rule(out: &mut Vec<u8>, machine: Machine, rule: &UnwindRule) {
    let (register, offset) = match rule.cfa {
        Cfa::Sp(offset) => (machine.stack_pointer, offset),
        Cfa::Fp(offset) => (machine.frame_pointer, offset),
    };
    out.extend_from_slice(&[DW_CFA_DEF_CFA, register]);
    // The signed encoding of a positive number is a valid unsigned one.
    leb128(out, offset.into());
    saved_register(out, machine.frame_pointer, rule.saved_fp);
    let pushed = (machine.call_pushes_bytes > 0).then(|| -i32::from(machine.call_pushes_bytes));
    saved_register(out, machine.return_address, rule.return_address.or(pushed));
}

fn saved_register(out: &mut Vec<u8>, register: u8, cfa_offset: Option<i32>) {
    match cfa_offset {
        Some(offset) => {
            out.extend_from_slice(&[DW_CFA_OFFSET_EXTENDED_SF, register]);
            leb128(out, offset.into());
        }
        None => out.extend_from_slice(&[DW_CFA_SAME_VALUE, register]),
    }
}

pub(crate) fn leb128(out: &mut Vec<u8>, mut value: i64) {
    while !(-64..64).contains(&value) {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8 & 0x7f);
}
