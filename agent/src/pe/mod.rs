//! An x64 DLL that is a copy of a code cache, with symbols and unwind data. It has no imports, entry
//! point or relocations, so it loads at its base or not at all.
//!
//! ```text
//! | a page of headers | the cache, as .text sections | .xdata | .pdata | .edata |
//! ```

mod symbols;
#[cfg(test)]
mod tests;
mod unwind;
mod words;

use std::cmp::Reverse;
use std::io;
use std::ops::Range;

use object::pe;
use object::write::pe::{NtHeaders, Writer};
use rangemap::RangeSet;
pub(crate) use symbols::MAX_EXPORTS;
pub(crate) use unwind::inexpressible;

use crate::piece::Piece;

/// Also the size of the headers, which lie just below the cache.
const PAGE_BYTES: usize = 4096;
const MAX_TABLES_BYTES: usize = 1 << 29;

const FILE_ALIGNMENT: u32 = 512;
/// A section can end in zeros that the file does not hold. Fewer are not worth a section.
const MIN_HOLE_BYTES: usize = 64 << 10;
/// The headers' page has room for 92 sections.
const MAX_HOLES: usize = 64;

pub(crate) struct Dll {
    pub(crate) file: Vec<u8>,
    /// The parts of the cache that are not all zeros, each with where it is in the file.
    stored: Vec<(Range<usize>, usize)>,
    pub(crate) symbol_count: usize,
}

impl Dll {
    /// `cache` is whole pages at `address`, and has the `pieces`, in the order of their addresses.
    /// Profilers cache symbols by a file's name, size and `stamp`.
    pub(crate) fn new(
        address: u64,
        cache: &[u8],
        pieces: &[Piece<'_>],
        stamp: u32,
    ) -> io::Result<Self> {
        let base = address - PAGE_BYTES as u64;
        let sections = sections(address, cache, pieces);
        let symbols = symbols::of(pieces, base, address + cache.len() as u64);
        let section_rvas: Vec<_> =
            sections.iter().map(|it| (PAGE_BYTES + it.0.start) as u32).collect();
        let coff = symbols::coff(&symbols, &section_rvas);

        let mut file = Vec::new();
        let (xdata, pdata) = unwind::tables(pieces, base, (PAGE_BYTES + cache.len()) as u32);
        // The exports take less room than the COFF symbols.
        let tables_bytes = xdata.len() + pdata.len() + 2 * coff.len();
        if tables_bytes > MAX_TABLES_BYTES {
            return Err(io::Error::other("its names and unwind data come to more than 512 MiB"));
        }
        let stored_bytes: usize = sections.iter().map(|it| it.1).sum();
        file.try_reserve(stored_bytes + tables_bytes + 2 * PAGE_BYTES)?;

        let mut writer = Writer::new(true, PAGE_BYTES as u32, FILE_ALIGNMENT, &mut file);
        writer.reserve_dos_header_and_stub();
        writer.reserve_nt_headers(16);
        writer.reserve_section_headers(sections.len() as u16 + 2 + u16::from(!pdata.is_empty()));
        let (mut contents, mut stored) = (Vec::new(), Vec::new());
        for (index, (offsets, stored_bytes)) in sections.into_iter().enumerate() {
            let flags = pe::IMAGE_SCN_CNT_CODE | pe::IMAGE_SCN_MEM_EXECUTE | pe::IMAGE_SCN_MEM_READ;
            let place = writer.reserve_section(
                text_name(index),
                flags,
                offsets.len() as u32,
                stored_bytes as u32,
            );
            let offsets = offsets.start..offsets.start + stored_bytes;
            contents.push((place.file_offset, &cache[offsets.clone()]));
            stored.push((offsets, place.file_offset as usize));
        }
        contents.push((writer.reserve_xdata_section(xdata.len() as u32).file_offset, &xdata));
        if !pdata.is_empty() {
            contents.push((writer.reserve_pdata_section(pdata.len() as u32).file_offset, &pdata));
        }
        let edata = symbols::exports(&symbols, writer.virtual_len(), "jitproof.dll");
        contents.push((writer.reserve_edata_section(edata.len() as u32).file_offset, &edata));

        writer.write_dos_header_and_stub().map_err(|error| io::Error::other(error.to_string()))?;
        writer.write_nt_headers(headers(base, stamp));
        writer.write_section_headers();
        contents.into_iter().for_each(|(offset, bytes)| writer.write_section(offset, bytes));

        // The writer knows no symbols. These are `PointerToSymbolTable` and `NumberOfSymbols`.
        let fields = writer.nt_headers_offset() as usize + 12;
        let values = [file.len() as u32, symbols.len() as u32].map(u32::to_le_bytes);
        file[fields..fields + 8].copy_from_slice(values.as_flattened());
        file.extend(coff);
        Ok(Self { file, stored, symbol_count: symbols.len() })
    }

    /// Makes `zeros` what the cache was.
    pub(crate) fn restore(&self, zeros: &mut [u8]) {
        for (offsets, file_offset) in &self.stored {
            zeros[offsets.clone()].copy_from_slice(&self.file[*file_offset..][..offsets.len()]);
        }
    }
}

/// The offsets of each section in the cache, and how many of its bytes the file must hold.
fn sections(address: u64, cache: &[u8], pieces: &[Piece<'_>]) -> Vec<(Range<usize>, usize)> {
    // A VM keeps more in its cache than it announces.
    let pages = (0..).step_by(PAGE_BYTES).zip(cache.chunks(PAGE_BYTES));
    let written = pages
        .filter(|(_, page)| *page != [0; PAGE_BYTES])
        .map(|(start, _)| start..start + PAGE_BYTES);
    let announced = pieces.iter().map(|piece| {
        let start = (piece.address - address) as usize;
        start - start % PAGE_BYTES
            ..(start + piece.size_bytes() as usize).next_multiple_of(PAGE_BYTES)
    });
    let used: RangeSet<usize> = written.chain(announced).chain(Some(0..PAGE_BYTES)).collect();

    let mut holes: Vec<_> =
        used.gaps(&(0..cache.len())).filter(|it| it.len() >= MIN_HOLE_BYTES).collect();
    holes.sort_by_key(|hole| Reverse(hole.len()));
    holes.truncate(MAX_HOLES);
    holes.sort_by_key(|hole| hole.start);
    if holes.last().is_none_or(|last| last.end < cache.len()) {
        holes.push(cache.len()..cache.len());
    }
    let starts = [0].into_iter().chain(holes.iter().map(|hole| hole.end));
    starts.zip(&holes).map(|(start, hole)| (start..hole.end, hole.start - start)).collect()
}

fn text_name(index: usize) -> [u8; 8] {
    let text = if index == 0 { ".text".into() } else { format!(".text{index}") };
    let mut name = [0; 8];
    name[..text.len()].copy_from_slice(text.as_bytes());
    name
}

fn headers(image_base: u64, time_date_stamp: u32) -> NtHeaders {
    NtHeaders {
        machine: pe::IMAGE_FILE_MACHINE_AMD64,
        time_date_stamp,
        characteristics: pe::IMAGE_FILE_DLL
            | pe::IMAGE_FILE_EXECUTABLE_IMAGE
            | pe::IMAGE_FILE_LARGE_ADDRESS_AWARE
            | pe::IMAGE_FILE_RELOCS_STRIPPED,
        major_linker_version: 14,
        minor_linker_version: 0,
        address_of_entry_point: 0,
        image_base,
        major_operating_system_version: 6,
        minor_operating_system_version: 0,
        major_image_version: 0,
        minor_image_version: 0,
        major_subsystem_version: 6,
        minor_subsystem_version: 0,
        subsystem: pe::IMAGE_SUBSYSTEM_WINDOWS_CUI,
        dll_characteristics: pe::IMAGE_DLLCHARACTERISTICS_NX_COMPAT,
        size_of_stack_reserve: 1 << 20,
        size_of_stack_commit: PAGE_BYTES as u64,
        size_of_heap_reserve: 1 << 20,
        size_of_heap_commit: PAGE_BYTES as u64,
    }
}
