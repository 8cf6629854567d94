//! The functions of an ELF object in memory.

use std::collections::BTreeMap;

use gimli::{DwarfSections, EndianSlice, NativeEndian};
use object::elf::R_X86_64_PC64;
use object::read::elf::ElfFile64;
use object::{
    CompressionFormat, Object as _, ObjectKind, ObjectSection, ObjectSymbol, RelocationFlags,
    RelocationKind, RelocationTarget, SectionIndex, SectionKind, SymbolKind,
};

use super::debug_info::DebugInfo;
use super::eh_frame::Rows;
use crate::agent::Agent;
use crate::code::{Code, CodeId, CodeRange};
use crate::error::Error;
use crate::machine::Machine;
use crate::memory::ensure_free;

/// Where a linker has put one section of an object, for [`Agent::load_elf`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct ElfSection<'a> {
    index: usize,
    address: u64,
    bytes: Option<&'a [u8]>,
}

impl<'a> ElfSection<'a> {
    /// The section with this index in the object's table runs at `address`.
    pub const fn new(index: usize, address: u64) -> Self {
        Self { index, address, bytes: None }
    }

    /// Its bytes after linking. Without them, profilers show the object's, in which calls to other
    /// sections have no targets yet.
    pub const fn bytes(self, bytes: &'a [u8]) -> Self {
        Self { bytes: Some(bytes), ..self }
    }
}

impl Agent {
    /// Announces each function symbol of an ELF object, with its lines, inlined calls and unwind
    /// rules, in one batch. Returns their ids, for [`free_all`](Self::free_all).
    ///
    /// A section runs where `sections` says, or else at the address in its header. So the object
    /// that LLVM makes for debuggers needs no `sections`. One at the address 0 is passed over.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidCode`] if the object is malformed, is for another processor, or has
    /// functions but none with an address. Also those of [`load`](Self::load), after which the
    /// functions before that one have been freed again.
    pub fn load_elf(
        &self,
        object: &[u8],
        sections: &[ElfSection<'_>],
    ) -> Result<Vec<CodeId>, Error> {
        if !self.is_enabled() {
            return Ok(Vec::new());
        }
        ensure_free(object.len().saturating_add(sections.len()).saturating_mul(64))?;
        let object = Object::parse(object, sections)?;
        let functions = object.functions()?;
        let dwarf = DwarfSections::load(|id| object.linked(id.name()).map(|(_, bytes)| bytes))?;
        let dwarf = dwarf.borrow(|bytes| EndianSlice::new(bytes, NativeEndian));
        let debug_info = DebugInfo::read(&dwarf)
            .map_err(|cause| Error::invalid_input("the object's DWARF", cause))?;
        let (address, eh_frame) = object.linked(".eh_frame")?;
        let rows = Rows::read(address, &eh_frame, |_| true)?;

        let mut ids = Vec::with_capacity(functions.len());
        let loaded = self.batch(|batch| {
            functions.iter().try_for_each(|(&start, &(name, range))| {
                let (linked, ranges) = (start..start + range.bytes.len() as u64, [range]);
                let (file, lines, inlines) = debug_info.tables(&linked);
                let rules = rows.rules([linked].into_iter()).unwrap_or_default();
                let code = Code::new(name, &ranges).source_file(file).lines(&lines);
                batch.load(&code.inlines(&inlines).unwind(&rules)).map(|id| ids.push(id))
            })
        });
        loaded.inspect_err(|_| _ = self.free_all(&ids)).map(|()| ids)
    }

    /// Frees all of this code in one batch.
    ///
    /// # Errors
    ///
    /// The first error of [`free`](Self::free). The other ids are freed all the same.
    pub fn free_all(&self, ids: &[CodeId]) -> Result<(), Error> {
        self.batch(|batch| ids.iter().map(|&id| batch.free(id)).fold(Ok(()), Result::and))
    }
}

/// Each name and range, by its address in the object's tables.
type Functions<'a> = BTreeMap<u64, (&'a [u8], CodeRange<'a>)>;

struct Object<'a> {
    file: ElfFile64<'a, object::NativeEndian>,
    placed: BTreeMap<usize, ElfSection<'a>>,
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::invalid_input("the ELF object", cause)
}

impl<'a> Object<'a> {
    fn parse(bytes: &'a [u8], sections: &[ElfSection<'a>]) -> Result<Self, Error> {
        let file = ElfFile64::<object::NativeEndian>::parse(bytes).map_err(malformed)?;
        if u32::from(file.elf_header().e_machine.get(file.endian()).0) != Machine::HOST.elf_number {
            return Err(malformed("it is for another processor"));
        }
        let own = file.sections().map(|it| ElfSection::new(it.index().0, it.address()));
        let mut placed: BTreeMap<_, _> = own.map(|it| (it.index, it)).collect();
        for &section in sections {
            let missing = || malformed(format_args!("it has no section {}", section.index));
            *placed.get_mut(&section.index).ok_or_else(missing)? = section;
        }
        Ok(Self { file, placed })
    }

    /// What to add to the value of a symbol in this section. A linked object's tables keep the
    /// addresses that it was linked for.
    fn base(&self, section: Option<SectionIndex>) -> u64 {
        let is_relocatable = self.file.kind() == ObjectKind::Relocatable;
        let placed = section.and_then(|index| self.placed.get(&index.0));
        placed.filter(|_| is_relocatable).map_or(0, |it| it.address)
    }

    fn functions(&self) -> Result<Functions<'a>, Error> {
        let (mut functions, mut is_any_unplaced) = (Functions::new(), false);
        for symbol in
            self.file.symbols().filter(|it| it.kind() == SymbolKind::Text && it.size() > 0)
        {
            let Some(index) = symbol.section_index() else { continue };
            let section = self.file.section_by_index(index).map_err(malformed)?;
            let Some(placed) = self.placed.get(&index.0).filter(|it| it.address != 0) else {
                is_any_unplaced = true;
                continue;
            };
            let is_relocatable = self.file.kind() == ObjectKind::Relocatable;
            let offset =
                symbol.address().wrapping_sub(if is_relocatable { 0 } else { section.address() });
            let linked = self.base(Some(index)).wrapping_add(symbol.address());
            let name = symbol.name_bytes().map_err(malformed)?;
            let bytes = placed.bytes.map_or_else(|| section.data().map_err(malformed), Ok)?;
            let bytes =
                bytes.get(offset as usize..).and_then(|it| it.get(..symbol.size() as usize));
            let Some(bytes) = bytes.filter(|_| linked.checked_add(symbol.size()).is_some()) else {
                let name = name.escape_ascii();
                return Err(malformed(format_args!(
                    "section {} lacks the bytes of {name}",
                    index.0
                )));
            };
            // Of several names for one function, the last holds. Global symbols come last.
            functions
                .insert(linked, (name, CodeRange::new(placed.address.wrapping_add(offset), bytes)));
        }
        if functions.is_empty() && is_any_unplaced {
            return Err(malformed("no section with functions has an address"));
        }
        // A load inside another function would free that one.
        let mut end = 0;
        functions.retain(|&start, (_, range)| {
            let is_apart = start >= end;
            end = if is_apart { start + range.bytes.len() as u64 } else { end };
            is_apart
        });
        Ok(functions)
    }

    /// A section with its relocations applied, and the address for which they were.
    fn linked(&self, name: &str) -> Result<(u64, Vec<u8>), Error> {
        let Some(section) = self.file.section_by_name(name) else { return Ok((0, Vec::new())) };
        let data = section.compressed_data().map_err(malformed)?;
        if data.format != CompressionFormat::None {
            return Err(malformed(format_args!("{name} is compressed")));
        }
        let (mut address, mut bytes) = (section.address(), data.data.to_vec());
        // It need not have been loaded. From this far below the code, 32 bits reach the code, and
        // a pointer that is left at 0 does not.
        let code = self.file.sections().filter(|it| it.kind() == SectionKind::Text);
        let lowest = code.map(|it| self.base(Some(it.index()))).filter(|&it| it != 0).min();
        let below_code = lowest.unwrap_or(0).wrapping_sub(1 << 30);
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            let symbol = self.file.symbol_by_index(index).map_err(malformed)?;
            let base = self.base(symbol.section_index());
            let mut value =
                base.wrapping_add(symbol.address()).wrapping_add_signed(relocation.addend());
            let (kind, bits) = match relocation.flags() {
                // LLVM's large code model has these, for which `object` knows no kind.
                RelocationFlags::Elf { r_type: R_X86_64_PC64 } => (RelocationKind::Relative, 64),
                _ => (relocation.kind(), relocation.size()),
            };
            match kind {
                RelocationKind::Absolute => {}
                RelocationKind::Relative if lowest.is_some() => {
                    address = below_code;
                    value = if base == 0 {
                        0
                    } else {
                        value.wrapping_sub(address).wrapping_sub(offset)
                    };
                }
                // No other kind leads to code.
                _ => continue,
            }
            let size_bytes = usize::from(bits / 8).min(8);
            let field = bytes.get_mut(offset as usize..).and_then(|it| it.get_mut(..size_bytes));
            let field =
                field.ok_or_else(|| malformed(format_args!("a relocation is outside {name}")))?;
            field.copy_from_slice(&value.to_le_bytes()[..size_bytes]);
        }
        Ok((address, bytes))
    }
}
