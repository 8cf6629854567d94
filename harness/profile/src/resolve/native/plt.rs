//! Names the stubs through which an ELF file calls its libraries.

use std::ops::Range;

use foldhash::HashMap;
use object::{Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget};

use super::binary::{Parsed, instruction_set};
use crate::formats::unwind::InstructionSet;

/// Their addresses, and `NAME@plt`. `name_at` names the file's own functions.
pub(super) fn stubs(
    file: &Parsed<'_>,
    name_at: impl Fn(u64) -> Option<Vec<u8>>,
) -> Vec<(Range<u64>, Vec<u8>)> {
    let Some(instruction_set) = instruction_set(file) else { return Vec::new() };
    let mut stubs_by_slot = HashMap::default();
    for section in
        [".plt", ".plt.sec", ".plt.got", ".iplt"].iter().filter_map(|it| file.section_by_name(it))
    {
        let (Ok(code), address) = (section.data(), section.address()) else { continue };
        let found = match instruction_set {
            InstructionSet::X86_64 => x86_64_stubs(code, address),
            InstructionSet::AArch64 => aarch64_stubs(code, address),
        };
        let ends =
            found.iter().skip(1).map(|it| it.0).chain([address.wrapping_add(code.len() as u64)]);
        stubs_by_slot
            .extend(found.iter().zip(ends).map(|(&(start, slot), end)| (slot, start..end)));
    }
    let relocations = (!stubs_by_slot.is_empty()).then(|| file.dynamic_relocations()).flatten();
    let named = relocations.into_iter().flatten().filter_map(|(slot, relocation)| {
        let addresses = stubs_by_slot.remove(&slot)?;
        let name = match relocation.target() {
            RelocationTarget::Symbol(index) => file
                .dynamic_symbol_table()?
                .symbol_by_index(index)
                .ok()?
                .name_bytes()
                .ok()?
                .to_vec(),
            // A function that is chosen at load time, such as glibc's `strlen`.
            _ => name_at(relocation.addend().cast_unsigned())?,
        };
        Some((addresses, [&name[..], b"@plt"].concat()))
    });
    named.collect()
}

/// Where each starts, and the slot that it jumps through: `jmp [rip + N]`, after any `endbr64` or `bnd`.
fn x86_64_stubs(code: &[u8], address: u64) -> Vec<(u64, u64)> {
    let stub_at = |offset: usize| {
        let start = &code[offset..];
        let jump = start.strip_prefix(b"\xf3\x0f\x1e\xfa").unwrap_or(start);
        let (distance, rest) = jump
            .strip_prefix(b"\xf2")
            .unwrap_or(jump)
            .strip_prefix(b"\xff\x25")?
            .split_first_chunk()?;
        let next = address.wrapping_add((code.len() - rest.len()) as u64);
        Some((
            address.wrapping_add(offset as u64),
            next.wrapping_add_signed(i32::from_le_bytes(*distance).into()),
        ))
    };
    (0..code.len()).step_by(8).filter_map(stub_at).collect()
}

/// Likewise: `adrp x16, PAGE; ldr x17, [x16, N]`.
fn aarch64_stubs(code: &[u8], address: u64) -> Vec<(u64, u64)> {
    let stub_at = |(index, pair): (usize, &[[u8; 4]])| {
        let (start, [adrp, ldr]) =
            (address.wrapping_add(4 * index as u64), [pair[0], pair[1]].map(u32::from_le_bytes));
        let pages = ((adrp >> 5 << 2 | adrp >> 29 & 3) << 11).cast_signed() >> 11;
        let slot = (start & !0xfff)
            .wrapping_add_signed((i64::from(pages) << 12) + 8 * i64::from(ldr >> 10 & 0xfff));
        (adrp & 0x9f00_001f == 0x9000_0010 && ldr & 0xffc0_03ff == 0xf940_0211)
            .then_some((start, slot))
    };
    code.as_chunks().0.windows(2).enumerate().filter_map(stub_at).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_aarch64_stub_is_known_by_its_slot() {
        // adrp x16, 0x20000; ldr x17, [x16, #8]; add x16, x16, #8; br x17
        let code = [0x9000_0110_u32, 0xf940_0611, 0x9100_2210, 0xd61f_0220].map(u32::to_le_bytes);
        assert_eq!(super::aarch64_stubs(code.as_flattened(), 0x600), [(0x600, 0x20008)]);
    }
}
