//! An ELF, PE or Mach-O file, read a part at a time.

use std::io::{Cursor, Read, Seek};
use std::ops::Range;

use object::elf::{ELF_NOTE_GNU, FileHeader32, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{
    Architecture, BinaryFormat, Endianness, FileKind, Object, ObjectSection, ObjectSegment,
    ReadCache, SectionKind,
};

use crate::formats::unwind::InstructionSet;

pub(super) trait Source: Read + Seek {}

impl<T: Read + Seek> Source for T {}

pub(super) type Cache = ReadCache<Box<dyn Source>>;
pub(super) type Parsed<'a> = object::File<'a, &'a Cache>;

pub(super) struct Binary(Cache);

impl Binary {
    /// `None` if it is not a program or library.
    pub(super) fn of(source: impl Source + 'static) -> Option<Self> {
        let binary = Self(ReadCache::new(Box::new(source)));
        FileKind::parse(&binary.0).is_ok().then_some(binary)
    }

    pub(super) fn of_bytes(bytes: Vec<u8>) -> Option<Self> {
        Self::of(Cursor::new(bytes))
    }

    /// This reads the tables of symbols, which can be large.
    pub(super) fn parse(&self) -> Option<Parsed<'_>> {
        object::File::parse(&self.0).ok()
    }

    pub(super) fn build_id(&self) -> Option<Vec<u8>> {
        match FileKind::parse(&self.0).ok()? {
            FileKind::Elf32 => build_id::<FileHeader32<Endianness>>(&self.0),
            FileKind::Elf64 => build_id::<FileHeader64<Endianness>>(&self.0),
            _ => None,
        }
    }

    pub(super) fn code(&self, offsets: &Range<u64>) -> Option<(InstructionSet, Vec<u8>)> {
        let file = self.parse()?;
        let address = Segments::of(&file).address_of(offsets.start)?;
        let size_bytes = offsets.end.checked_sub(offsets.start)?;
        let mut code = file.sections().filter(|section| section.kind() == SectionKind::Text);
        let bytes = code.find_map(|section| section.data_range(address, size_bytes).ok()?)?;
        Some((instruction_set(&file)?, bytes.into()))
    }
}

fn build_id<Elf: FileHeader>(file: &Cache) -> Option<Vec<u8>> {
    let header = Elf::parse(file).ok()?;
    let endian = header.endian().ok()?;
    // A debug file's segments can be empty, and a program need have no sections.
    let sections = header
        .section_headers(endian, file)
        .unwrap_or_default()
        .iter()
        .map(|it| it.notes(endian, file));
    let segments = header
        .program_headers(endian, file)
        .unwrap_or_default()
        .iter()
        .map(|it| it.notes(endian, file));
    let mut notes =
        sections.chain(segments).flatten().flatten().flat_map(|notes| notes.map_while(Result::ok));
    notes
        .find(|it| it.name() == ELF_NOTE_GNU && it.n_type(endian) == NT_GNU_BUILD_ID)
        .map(|it| it.desc().into())
}

/// A section's addresses and its contents, unpacked. `None` if it is empty.
pub(super) fn section(file: &Parsed<'_>, name: &str) -> Option<(Range<u64>, Vec<u8>)> {
    let section = file.section_by_name(name)?;
    let contents = section.uncompressed_data().ok().filter(|it| !it.is_empty())?;
    Some((section.address()..section.address().saturating_add(section.size()), contents.into()))
}

pub(super) fn instruction_set(file: &Parsed<'_>) -> Option<InstructionSet> {
    match file.architecture() {
        Architecture::X86_64 => Some(InstructionSet::X86_64),
        Architecture::Aarch64 => Some(InstructionSet::AArch64),
        _ => None,
    }
}

/// Turns the addresses that a file speaks of into offsets, and back.
pub(super) struct Segments(Vec<(Range<u64>, u64)>);

impl Segments {
    pub(super) fn of(file: &Parsed<'_>) -> Self {
        if file.format() == BinaryFormat::Pe {
            return Self(vec![(file.relative_address_base()..u64::MAX, 0)]);
        }
        let segments = file.segments().map(|segment| {
            let (offset, size_bytes) = segment.file_range();
            (segment.address()..segment.address().saturating_add(size_bytes), offset)
        });
        Self(segments.collect())
    }

    pub(super) fn first_address(&self) -> u64 {
        self.0.first().map_or(0, |(addresses, _)| addresses.start)
    }

    pub(super) fn offset_of(&self, address: u64) -> Option<u64> {
        let (addresses, offset) = self.0.iter().find(|(it, _)| it.contains(&address))?;
        offset.checked_add(address - addresses.start)
    }

    pub(super) fn address_of(&self, offset: u64) -> Option<u64> {
        self.0.iter().find_map(|(addresses, start)| {
            addresses
                .start
                .checked_add(offset.checked_sub(*start)?)
                .filter(|at| *at < addresses.end)
        })
    }
}
