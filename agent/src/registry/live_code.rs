//! The agent's own copy of one code, from which every back end writes.

use std::cell::Cell;
use std::ops::Range;
use std::path::PathBuf;

use super::pool::Pool;
use crate::code::Checked;
use crate::{CodeId, CodeRange, Error, Inline, Kind, Line, Listing, ListingKind, UnwindRule};

/// A stretch of one of a [`LiveCode`]'s vectors.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
}

impl Span {
    fn append<T: Copy>(store: &mut Vec<T>, items: &[T]) -> Self {
        let start = store.len() as u32;
        store.extend_from_slice(items);
        Self { start, end: store.len() as u32 }
    }

    fn of<T>(self, store: &[T]) -> &[T] {
        &store[self.start as usize..self.end as usize]
    }
}

struct StoredRange {
    address: u64,
    bytes: Span,
}

struct StoredInline {
    name: Span,
    call_line: u32,
    parent: Option<u32>,
    given_file: Span,
    /// The given file, or else the caller's.
    file: Span,
}

#[derive(Clone, Copy)]
struct StoredListing {
    kind: ListingKind,
    text: Span,
    lines: Span,
}

#[derive(Default)]
pub(super) struct Storage {
    bytes: Pool<u8>,
    ranges: Pool<StoredRange>,
    lines: Pool<Line>,
    inlines: Pool<StoredInline>,
    unwind: Pool<UnwindRule>,
}

pub(crate) struct LiveCode {
    pub(crate) id: CodeId,
    pub(crate) kind: Kind,
    /// See [`Checked`].
    pub(crate) encoded_bytes_at_most: usize,
    /// Orders codes by when they took their present addresses.
    pub(super) placement: u64,
    /// It has left its old ranges, in a run of simultaneous moves that has not ended yet.
    pub(crate) in_transit: bool,
    /// The jitdump's `code_index` for the first range. The others follow on from it.
    pub(crate) jitdump_index: Cell<u64>,
    /// The method that VTune knows it as, at its present addresses.
    #[cfg(feature = "vtune")]
    pub(crate) vtune_id: Cell<u32>,
    name: Span,
    tier: Span,
    source_file: Span,
    source_lines: Span,
    listings: [Option<StoredListing>; ListingKind::COUNT],
    /// The lines of the listing that stands in for the source, and the file that has its text.
    shown_listing: Option<(Span, PathBuf)>,
    /// The machine code, then every string.
    bytes: Vec<u8>,
    ranges: Vec<StoredRange>,
    /// The source lines, then each listing's.
    lines: Vec<Line>,
    inlines: Vec<StoredInline>,
    unwind: Vec<UnwindRule>,
}

impl LiveCode {
    pub(super) fn new(
        id: CodeId,
        placement: u64,
        checked: Checked<'_>,
        storage: &mut Storage,
    ) -> Result<Self, Error> {
        let Checked { code, encoded_bytes_at_most } = checked;
        let listings = || code.listings.iter().flatten();
        let text_bytes = code.name.len()
            + code.tier.len()
            + code.source_file.len()
            + code.inlines.iter().map(|it| it.name.len() + it.source_file.len()).sum::<usize>()
            + listings().map(|listing| listing.text.len()).sum::<usize>();
        let line_count = code.lines.len() + listings().map(|it| it.lines.len()).sum::<usize>();
        let mut bytes = storage.bytes.take(code.size_bytes() + text_bytes)?;
        let mut lines = storage.lines.take(line_count)?;

        let mut ranges = storage.ranges.take(code.ranges.len())?;
        ranges.extend(code.ranges.iter().map(|range| StoredRange {
            address: range.address,
            bytes: Span::append(&mut bytes, range.bytes),
        }));

        let source_file = Span::append(&mut bytes, code.source_file);
        let mut inlines = storage.inlines.take(code.inlines.len())?;
        for &Inline { name, call_line, parent, source_file: given } in code.inlines {
            let callers_file = parent.map_or(source_file, |index| inlines[index as usize].file);
            let name = Span::append(&mut bytes, name);
            let given_file = Span::append(&mut bytes, given);
            let file = if given.is_empty() { callers_file } else { given_file };
            inlines.push(StoredInline { name, call_line, parent, given_file, file });
        }

        let mut unwind = storage.unwind.take(code.unwind.len())?;
        unwind.extend_from_slice(code.unwind);

        Ok(Self {
            id,
            encoded_bytes_at_most,
            kind: code.kind,
            placement,
            in_transit: false,
            jitdump_index: Cell::new(0),
            #[cfg(feature = "vtune")]
            vtune_id: Cell::new(0),
            name: Span::append(&mut bytes, code.name),
            tier: Span::append(&mut bytes, code.tier.as_bytes()),
            source_file,
            source_lines: Span::append(&mut lines, code.lines),
            listings: code.listings.map(|listing| {
                listing.map(|Listing { kind, text, lines: listing_lines }| StoredListing {
                    kind,
                    text: Span::append(&mut bytes, text.as_bytes()),
                    lines: Span::append(&mut lines, listing_lines),
                })
            }),
            shown_listing: None,
            bytes,
            ranges,
            lines,
            inlines,
            unwind,
        })
    }

    pub(super) fn recycle(self, storage: &mut Storage) {
        storage.bytes.give_back(self.bytes);
        storage.ranges.give_back(self.ranges);
        storage.lines.give_back(self.lines);
        storage.inlines.give_back(self.inlines);
        storage.unwind.give_back(self.unwind);
    }

    /// Takes new addresses and bytes, from ranges of the same sizes.
    pub(super) fn overwrite(&mut self, ranges: &[CodeRange<'_>]) {
        for (stored, range) in self.ranges.iter_mut().zip(ranges) {
            stored.address = range.address;
            let Span { start, end } = stored.bytes;
            self.bytes[start as usize..end as usize].copy_from_slice(range.bytes);
        }
    }

    pub(crate) fn name(&self) -> &[u8] {
        self.name.of(&self.bytes)
    }

    pub(crate) fn tier(&self) -> &[u8] {
        self.tier.of(&self.bytes)
    }

    pub(crate) fn source_file(&self) -> &[u8] {
        self.source_file.of(&self.bytes)
    }

    pub(crate) fn ranges(&self) -> impl ExactSizeIterator<Item = CodeRange<'_>> + Clone {
        self.ranges.iter().map(|range| CodeRange::new(range.address, range.bytes.of(&self.bytes)))
    }

    pub(super) fn machine_code(&self, Range { start, end }: Range<u32>) -> &[u8] {
        Span { start, end }.of(&self.bytes)
    }

    pub(crate) fn lines(&self) -> &[Line] {
        self.source_lines.of(&self.lines)
    }

    pub(crate) fn show_listing(&mut self, kind: ListingKind, path: PathBuf) {
        self.shown_listing = self.listings[kind as usize].map(|listing| (listing.lines, path));
    }

    /// The lines for a back end that has one table.
    pub(crate) fn shown_lines(&self) -> &[Line] {
        self.shown_listing.as_ref().map_or(self.source_lines, |it| it.0).of(&self.lines)
    }

    /// The file of the [`shown_lines`](Self::shown_lines) in an inlined function, or in the code's own.
    pub(crate) fn shown_file(&self, inline: Option<u32>) -> &[u8] {
        if let Some((_, path)) = &self.shown_listing {
            return path.as_os_str().as_encoded_bytes();
        }
        let file = inline.map_or(self.source_file, |index| self.inlines[index as usize].file);
        file.of(&self.bytes)
    }

    pub(crate) fn inlines(&self) -> impl Iterator<Item = Inline<'_>> {
        (0..self.inlines.len() as u32).map(|index| self.inline(index))
    }

    pub(crate) fn inline(&self, index: u32) -> Inline<'_> {
        let inline = &self.inlines[index as usize];
        Inline {
            name: inline.name.of(&self.bytes),
            call_line: inline.call_line,
            parent: inline.parent,
            source_file: inline.given_file.of(&self.bytes),
        }
    }

    /// Each listing's kind, text and lines.
    pub(crate) fn listings(&self) -> impl Iterator<Item = (ListingKind, &[u8], &[Line])> {
        let listings = self.listings.iter().flatten();
        listings.map(|it| (it.kind, it.text.of(&self.bytes), it.lines.of(&self.lines)))
    }

    pub(crate) fn unwind(&self) -> &[UnwindRule] {
        &self.unwind
    }
}
