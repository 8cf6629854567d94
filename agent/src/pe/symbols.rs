//! Names, twice: as exports, which dbghelp reads when there is no PDB, and as COFF symbols, which
//! binutils and GDB read.

use object::pe;

use super::words::u32s;
use crate::formats::text;
use crate::piece::Piece;

/// Ordinals have 16 bits.
pub(crate) const MAX_EXPORTS: usize = 0xffff;

pub(super) struct Symbol {
    pub(super) rva: u32,
    /// Ended by a NUL.
    name: Vec<u8>,
}

/// In the order of their addresses, as the pieces are. Neither table has sizes, so a tombstone
/// follows each piece that no other does, up to `end`.
pub(super) fn of(pieces: &[Piece<'_>], base: u64, end: u64) -> Vec<Symbol> {
    let symbol = |address: u64, name| Symbol { rva: (address - base) as u32, name };
    let next_starts = pieces.iter().skip(1).map(|it| it.address).chain([end]);
    let mut symbols = Vec::new();
    for (piece, next_start) in pieces.iter().zip(next_starts) {
        symbols.push(symbol(
            piece.address,
            text::c_name(piece.code.name).unwrap_or_default().into_bytes_with_nul(),
        ));
        if piece.addresses().end < next_start {
            symbols.push(symbol(piece.addresses().end, text::TOMBSTONE.to_bytes_with_nul().into()));
        }
    }
    symbols
}

/// The section `.edata`, which will be at `rva`.
pub(super) fn exports(symbols: &[Symbol], rva: u32, module_name: &str) -> Vec<u8> {
    const DIRECTORY_BYTES: u32 = 40;
    let mut exports: Vec<_> =
        symbols.iter().take(MAX_EXPORTS).map(|it| (it.rva, &*it.name)).collect();
    if symbols.len() > MAX_EXPORTS {
        // Or the last name would cover all the code above it.
        exports[MAX_EXPORTS - 1].1 = b"[not exported]\0";
    }
    // The loader searches the names by halves.
    exports.sort_by_key(|&(_, name)| name);

    let count = exports.len() as u32;
    let addresses = rva + DIRECTORY_BYTES;
    let (names, ordinals, strings) =
        (addresses + 4 * count, addresses + 8 * count, addresses + 10 * count);
    let mut out = Vec::new();
    u32s(&mut out, [0, 0, 0, strings, 1, count, count, addresses, names, ordinals]);
    exports.iter().for_each(|&(address, _)| u32s(&mut out, [address]));
    let mut text = [module_name.as_bytes(), b"\0"].concat();
    for (_, name) in &exports {
        u32s(&mut out, [strings.wrapping_add(text.len() as u32)]);
        text.extend_from_slice(name);
    }
    out.extend((0..count as u16).flat_map(u16::to_le_bytes));
    out.extend(text);
    out
}

/// The symbol table and its strings. The code's sections come first, and start at `section_rvas`.
pub(super) fn coff(symbols: &[Symbol], section_rvas: &[u32]) -> Vec<u8> {
    const FUNCTION: u16 = 0x20;
    let (mut out, mut text) = (Vec::new(), Vec::new());
    for Symbol { rva, name } in symbols {
        let section_number = section_rvas.partition_point(|start| start <= rva);
        // The strings' offsets count their length field.
        u32s(&mut out, [0, (text.len() + 4) as u32, rva - section_rvas[section_number - 1]]);
        out.extend([section_number as u16, FUNCTION].map(u16::to_le_bytes).as_flattened());
        out.extend([pe::IMAGE_SYM_CLASS_EXTERNAL.0, 0]);
        text.extend_from_slice(name);
    }
    u32s(&mut out, [(text.len() + 4) as u32]);
    out.extend(text);
    out
}
