//! The functions of a file, by their offsets.

use std::ops::Range;

use object::read::elf::{ElfFile, FileHeader, SectionHeader, Sym};
use object::{
    BinaryFormat, ExportTarget, NameOrOrdinal, Object, ObjectSection, ObjectSymbol, SectionKind,
    SymbolKind,
};

use super::binary::{Cache, Parsed, Segments, section};
use super::plt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Symbol<'a> {
    pub(crate) start: u64,
    pub(crate) end: u64,
    /// Still mangled.
    pub(crate) name: &'a [u8],
}

#[derive(Default)]
pub(super) struct Symbols {
    /// Sorted, each with where its name starts.
    entries: Vec<(Range<u64>, usize)>,
    /// Each ends with a NUL. An ELF file's are taken as they are, as reading each would be slow.
    names: Vec<u8>,
}

impl Symbols {
    pub(super) fn of_kept(kept: &[(Range<u64>, Vec<u8>)]) -> Self {
        let mut symbols = Self::default();
        kept.iter().for_each(|(offsets, name)| symbols.add(offsets.clone(), name));
        symbols.entries.sort_by_key(|(offsets, _)| offsets.start);
        symbols
    }

    /// `debug_file` has what was stripped from `file`.
    pub(super) fn of(file: &Parsed<'_>, debug_file: Option<&Parsed<'_>>) -> Self {
        // Until the end, these are addresses, and an empty range has no known size.
        let mut found = Self::default();
        let mut files = [Some(file), debug_file].into_iter().flatten();
        files.clone().for_each(|file| found.add_functions(file));
        let is_complete = files.any(|file| file.symbol_table().is_some());
        found.sort_and_drop_aliases();
        let stubs = plt::stubs(file, |address| Some(found.at(address)?.name.to_vec()));
        stubs.iter().for_each(|(addresses, name)| found.add(addresses.clone(), name));
        found.entries.sort_by_key(|(addresses, _)| addresses.start);

        let code = file.sections().filter(|section| section.kind() == SectionKind::Text);
        let code: Vec<_> =
            code.map(|it| it.address()..it.address().saturating_add(it.size())).collect();
        let (segments, unnamed_starts) =
            (Segments::of(file), if is_complete { Vec::new() } else { pe_function_starts(file) });
        let nexts = found.entries.iter().skip(1).map(|(it, _)| it.start).chain([u64::MAX]);
        let entries = found.entries.iter().zip(nexts).filter_map(
            |(&(Range { start, mut end }, name), next)| {
                let section_end = code.iter().find(|section| section.contains(&start))?.end;
                // PE, Mach-O and hand-written assembly give no sizes. In a stripped file, what follows
                // may be any function.
                if start == end && (is_complete || file.format() != BinaryFormat::Elf) {
                    let unnamed =
                        unnamed_starts.get(unnamed_starts.partition_point(|&it| it <= start));
                    end = next.min(section_end).min(*unnamed.unwrap_or(&u64::MAX));
                }
                let offset = segments.offset_of(start).filter(|_| start < end)?;
                Some((offset..offset.saturating_add(end - start), name))
            },
        );
        found.entries = entries.collect();
        found.entries.sort_by_key(|(offsets, _)| offsets.start);
        found
    }

    pub(super) fn at(&self, offset: u64) -> Option<Symbol<'_>> {
        let begun = self.entries.partition_point(|(offsets, _)| offsets.start <= offset);
        let &(Range { start, end }, name) =
            self.entries[..begun].last().filter(|it| offset < it.0.end)?;
        Some(Symbol { start, end, name: name_at(&self.names, name) })
    }

    fn add(&mut self, range: Range<u64>, name: &[u8]) {
        self.entries.push((range, self.names.len()));
        self.names.extend(name.iter().chain(&[0]));
    }

    fn add_functions(&mut self, file: &Parsed<'_>) {
        match file {
            Parsed::Elf32(elf) => return self.add_elf_functions(elf),
            Parsed::Elf64(elf) => return self.add_elf_functions(elf),
            _ => {}
        }
        for symbol in
            file.symbols().filter(|it| matches!(it.kind(), SymbolKind::Text | SymbolKind::Unknown))
        {
            if let (Ok(name), Some(_)) = (symbol.name_bytes(), symbol.section_index()) {
                self.add(symbol.address()..symbol.address().saturating_add(symbol.size()), name);
            }
        }
        let exports = if file.format() == BinaryFormat::Pe { file.exports().ok() } else { None };
        for export in exports.into_iter().flatten().map_while(Result::ok) {
            if let (ExportTarget::Address { address }, NameOrOrdinal::Name(name)) =
                (export.target(), export.name())
            {
                self.add(address..address, name);
            }
        }
    }

    fn add_elf_functions<'a, Elf: FileHeader>(&mut self, file: &ElfFile<'a, Elf, &'a Cache>) {
        use object::elf::{STT_FUNC, STT_GNU_IFUNC, STT_NOTYPE};
        let endian = file.endian();
        // The full table has all that the dynamic one does.
        let tables = [file.elf_symbol_table(), file.elf_dynamic_symbol_table()];
        let Some(table) = tables.into_iter().find(|it| !it.is_empty()) else { return };
        let strings = file.elf_section_table().section(table.string_section());
        let Ok(strings) = strings.and_then(|it| it.data(endian, file.data())) else { return };
        let first_name = self.names.len();
        self.names.extend_from_slice(strings);
        let is_code = |it: &&Elf::Sym| {
            [STT_FUNC, STT_GNU_IFUNC, STT_NOTYPE].contains(&it.st_type())
                && !it.is_undefined(endian)
        };
        self.entries.extend(table.iter().filter(is_code).map(|symbol| {
            let (start, size_bytes): (u64, u64) =
                (symbol.st_value(endian).into(), symbol.st_size(endian).into());
            (
                start..start.saturating_add(size_bytes),
                first_name + (symbol.st_name(endian) as usize).min(strings.len()),
            )
        }));
        self.names.push(0);
    }

    fn sort_and_drop_aliases(&mut self) {
        let Self { entries, names } = self;
        // Those that start with `$` or `.` mark kinds of content, or sections.
        entries.retain(|&(ref range, name)| {
            !range.is_empty() || !matches!(names[name], 0 | b'$' | b'.')
        });
        entries.sort_unstable_by_key(|(addresses, name)| (addresses.start, *name));
        // Of a function's aliases, the public one has the fewest underscores in front.
        let rank = |(addresses, name): &(Range<u64>, usize)| {
            let name = name_at(names, *name);
            (
                addresses.is_empty(),
                name.iter().take_while(|&&byte| byte == b'_').count(),
                name.len(),
            )
        };
        entries.dedup_by(|later, kept| {
            let is_alias = later.0.start == kept.0.start;
            if is_alias && rank(later) < rank(kept) {
                std::mem::swap(later, kept);
            }
            is_alias
        });
    }
}

fn name_at(names: &[u8], start: usize) -> &[u8] {
    &names[start..][..memchr::memchr(0, &names[start..]).unwrap_or(0)]
}

/// Sorted. A DLL names only its exports, but lists each function that has a frame.
fn pe_function_starts(file: &Parsed<'_>) -> Vec<u64> {
    let (_, entries) = section(file, ".pdata")
        .filter(|_| file.architecture() == object::Architecture::X86_64)
        .unwrap_or_default();
    let starts =
        entries.as_chunks::<4>().0.iter().step_by(3).map(|start| u32::from_le_bytes(*start));
    starts.map(|start| file.relative_address_base().saturating_add(start.into())).collect()
}
