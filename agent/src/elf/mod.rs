//! ELF files that describe pieces of code: symbols, lines, inlining and unwind data.
//!
//! ```text
//! | front: headers, and whatever is mapped | the code, if any | back: the other sections |
//! ```

mod dwarf;

use std::io;

use object::write::elf::{
    Encoder, FileHeader, FileHeaderLayout, ProgramHeader, SectionHeader, Sym,
};
use object::{NativeEndian, elf};

use crate::formats::cursor::Cursor;
use crate::formats::eh_frame::{self, Pointers, Table};
use crate::formats::text;
use crate::machine::Machine;
use crate::piece::Piece;

/// Room for the file's header and its program headers, at the start of the front.
pub(crate) const HEADERS_BYTES: usize = 64 + 4 * 56;

pub(crate) struct Elf {
    encoder: Encoder<NativeEndian>,
    /// The address that the file calls 0.
    base: u64,
    back_offset: u64,
    back: Vec<u8>,
    /// Without the null section.
    sections: Vec<SectionHeader>,
    /// Of sections and of symbols.
    names: Vec<u8>,
}

impl Elf {
    pub(crate) fn new(base: u64, back_offset: u64) -> Self {
        let encoder = Encoder::new(NativeEndian::default(), true, machine());
        Self { encoder, base, back_offset, back: Vec::new(), sections: Vec::new(), names: vec![0] }
    }

    /// Lists a section, and returns its index.
    pub(crate) fn section(&mut self, name: &str, header: SectionHeader) -> u32 {
        let sh_name = self.name(name.as_bytes());
        self.sections.push(SectionHeader { sh_name, ..header });
        self.sections.len() as u32
    }

    /// Adds the symbols and DWARF of `pieces`, whose code is in the sections that `text` gives.
    pub(crate) fn describe(
        &mut self,
        pieces: &[Piece<'_>],
        text: impl Iterator<Item = u32>,
    ) -> io::Result<()> {
        let mut dwarf = dwarf::Dwarf::default();
        pieces.iter().try_for_each(|it| dwarf.add(it, it.address.wrapping_sub(self.base)))?;
        dwarf.sections().for_each(|(name, data)| self.unmapped(name, data, plain_data()));

        let mut symbols = Vec::new();
        self.encoder.null_symbol(&mut symbols);
        for (piece, section) in pieces.iter().zip(text) {
            let symbol = Sym {
                section: Some(section),
                st_name: self.name(piece.code.name),
                st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, elf::STT_FUNC),
                st_other: elf::SymbolOther::default(),
                st_shndx: elf::SHN_UNDEF,
                st_value: piece.address.wrapping_sub(self.base),
                st_size: piece.size_bytes().into(),
            };
            self.encoder.symbol(&mut symbols, &symbol);
        }
        // `finish` puts the names next.
        let names = self.sections.len() as u32 + 2;
        self.unmapped(".symtab", &symbols, self.encoder.symtab_section_header(names, 1));
        Ok(())
    }

    /// Adds unwind data for readers that take it from the file. Call it before `describe`.
    #[cfg(feature = "gdb")]
    pub(crate) fn unmapped_unwind(&mut self, pieces: &[Piece<'_>]) {
        let mut data = Vec::new();
        if !unwind_table(&mut data, Pointers::Absolute, pieces, self.base).1.is_empty() {
            self.unmapped(".eh_frame", &data, SectionHeader { sh_addralign: 8, ..plain_data() });
        }
    }

    /// Fills in the first [`HEADERS_BYTES`] of `front`, and returns the back.
    pub(crate) fn finish(
        mut self,
        front: &mut [u8],
        e_type: elf::FileType,
        segments: &[ProgramHeader],
    ) -> io::Result<Vec<u8>> {
        let sh_name = self.name(b".strtab");
        if u32::try_from(self.names.len()).is_err() {
            return Err(io::Error::other("its names come to more than 4 GiB"));
        }
        let names = std::mem::take(&mut self.names);
        let header = self.append(&names, self.encoder.strtab_section_header());
        self.sections.push(SectionHeader { sh_name, ..header });

        let layout = FileHeaderLayout {
            e_phoff: if segments.is_empty() { 0 } else { self.encoder.file_header_size() },
            segment_num: segments.len() as u32,
            e_shoff: self.aligned_offset(),
            section_num: self.sections.len() as u32 + 1,
            shstrtab_index: self.sections.len() as u32,
        };
        self.encoder.null_section_header(&mut self.back, &layout);
        self.sections.iter().for_each(|it| self.encoder.section_header(&mut self.back, it));

        let mut headers = Vec::new();
        let header = FileHeader { e_type, e_machine: machine(), ..FileHeader::default() };
        let written = self.encoder.file_header(&mut headers, &header, &layout);
        written.map_err(|error| io::Error::other(error.to_string()))?;
        segments.iter().for_each(|segment| self.encoder.program_header(&mut headers, segment));
        front[..headers.len()].copy_from_slice(&headers);
        Ok(self.back)
    }

    fn unmapped(&mut self, name: &str, data: &[u8], header: SectionHeader) {
        let header = self.append(data, header);
        self.section(name, header);
    }

    fn append(&mut self, data: &[u8], header: SectionHeader) -> SectionHeader {
        let sh_offset = self.aligned_offset();
        self.back.extend_from_slice(data);
        SectionHeader { sh_offset, sh_size: data.len() as u64, ..header }
    }

    fn aligned_offset(&mut self) -> u64 {
        self.back.resize(self.back.len().next_multiple_of(8), 0);
        self.back_offset + self.back.len() as u64
    }

    fn name(&mut self, name: &[u8]) -> u32 {
        let offset = self.names.len() as u32;
        Cursor::append(&mut self.names, |out| text::write_name(out, name));
        self.names.push(0);
        offset
    }
}

/// Appends an `.eh_frame` for the pieces that have rules. Returns it, and the rows for its header.
pub(crate) fn unwind_table(
    out: &mut Vec<u8>,
    pointers: Pointers,
    pieces: &[Piece<'_>],
    base: u64,
) -> (Table, Vec<(i64, i64)>) {
    let unknown = eh_frame::callee_saved(Machine::HOST, cfg!(windows));
    let table = Table::begin(out, Machine::HOST, pointers, unknown);
    let with_rules = pieces.iter().filter(|piece| !piece.code.unwind.is_empty());
    let rows = with_rules.map(|piece| {
        table.add(out, piece.address.wrapping_sub(base) as i64, piece.size_bytes(), piece.rules())
    });
    let rows = rows.collect();
    table.end(out);
    (table, rows)
}

pub(crate) fn plain_data() -> SectionHeader {
    SectionHeader { sh_type: elf::SHT_PROGBITS, sh_addralign: 1, ..SectionHeader::default() }
}

pub(crate) fn code(sh_addr: u64, sh_size: u64) -> SectionHeader {
    let sh_flags = elf::SHF_ALLOC | elf::SHF_EXECINSTR;
    SectionHeader { sh_flags, sh_addr, sh_size, ..plain_data() }
}

fn machine() -> elf::Machine {
    elf::Machine(Machine::HOST.elf_number as u16)
}
