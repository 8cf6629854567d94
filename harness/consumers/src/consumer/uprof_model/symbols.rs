//! The functions of an ELF or PE file, by their place in it.

use std::fs;
use std::ops::Range;

use object::read::elf::ElfFile64;
use object::read::pe::PeFile64;
use object::{
    Endianness, ExportTarget, NameOrOrdinal, Object, ObjectSection, ObjectSegment, ObjectSymbol,
    SymbolKind,
};
use rangemap::RangeMap;

use crate::sys;

#[derive(Default)]
pub(super) struct Symbols {
    /// The offsets of each loaded segment, as mappings give them, and the address of its start.
    segments: Vec<(Range<u64>, u64)>,
    by_address: RangeMap<u64, Vec<u8>>,
}

impl Symbols {
    /// Empty for what is not a file that can be read, as anonymous memory is not.
    pub(super) fn of_file(path: &[u8]) -> Self {
        // The kernel's names for other memory, such as `//anon` and `[vdso]`, are not paths.
        let file = sys::path_from_bytes(path).filter(|_| !path.starts_with(b"//"));
        let file = file.filter(|path| path.is_absolute() && path.is_file());
        let bytes = file.and_then(|path| fs::read(path).ok());
        bytes
            .and_then(|bytes| Self::of_elf(&bytes).or_else(|| Self::of_pe(&bytes)))
            .unwrap_or_default()
    }

    /// With no PDB there are only the exports. They have no sizes, so each reaches to the next.
    fn of_pe(bytes: &[u8]) -> Option<Self> {
        let file = PeFile64::parse(bytes).ok()?;
        let exports = file.exports().ok()?.map_while(Result::ok).filter_map(|export| {
            match (export.target(), export.name()) {
                (ExportTarget::Address { address }, NameOrOrdinal::Name(name)) => {
                    Some((address, name.to_vec()))
                }
                _ => None,
            }
        });
        let mut exports: Vec<_> = exports.collect();
        exports.sort_unstable();
        let sections = Vec::from_iter(
            file.sections().map(|it| it.address()..it.address().saturating_add(it.size())),
        );
        // A later one takes over the end of those before it.
        let functions = exports.into_iter().filter_map(|(address, name)| {
            Some((address..sections.iter().find(|it| it.contains(&address))?.end, name))
        });
        let segments = vec![(0..u64::MAX, file.relative_address_base())];
        Some(Self { segments, by_address: functions.collect() })
    }

    fn of_elf(bytes: &[u8]) -> Option<Self> {
        let file = ElfFile64::<Endianness>::parse(bytes).ok()?;
        let segments = file.segments().map(|segment| {
            let (offset, size_bytes) = segment.file_range();
            (offset..offset.saturating_add(size_bytes), segment.address())
        });
        let functions = file.dynamic_symbols().chain(file.symbols()).filter_map(|symbol| {
            let addresses = symbol.address()..symbol.address().checked_add(symbol.size())?;
            let is_function = symbol.kind() == SymbolKind::Text && symbol.is_definition();
            (is_function && !addresses.is_empty())
                .then_some((addresses, symbol.name_bytes().ok()?.into()))
        });
        Some(Self { segments: segments.collect(), by_address: functions.collect() })
    }

    pub(super) fn name_at(&self, file_offset: u64) -> Option<&[u8]> {
        let (offsets, start) = self.segments.iter().find(|it| it.0.contains(&file_offset))?;
        self.by_address.get(&start.wrapping_add(file_offset - offsets.start)).map(Vec::as_slice)
    }
}
