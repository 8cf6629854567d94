//! The functions of an ELF file, by their place in it.

use std::fs;
use std::ops::Range;

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSegment, ObjectSymbol, SymbolKind};
use rangemap::RangeMap;

use crate::sys;

#[derive(Default)]
pub(super) struct Symbols {
    /// The file offsets of each loaded segment, and the address of its start.
    segments: Vec<(Range<u64>, u64)>,
    by_address: RangeMap<u64, Vec<u8>>,
}

impl Symbols {
    /// Empty for what is not an ELF file that can be read, as anonymous memory is not.
    pub(super) fn of_file(path: &[u8]) -> Self {
        // The kernel's names for other memory, such as `//anon` and `[vdso]`, are not paths.
        let is_path = path.starts_with(b"/") && !path.starts_with(b"//");
        let file = sys::path_from_bytes(path).filter(|path| is_path && path.is_file());
        let bytes = file.and_then(|path| fs::read(path).ok());
        bytes.and_then(|bytes| Self::parse(&bytes)).unwrap_or_default()
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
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
