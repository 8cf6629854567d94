//! A [`Code`] that owns its bytes and tables, for the back ends that have no file to read it from.

#![allow(unsafe_code)]

use crate::code::{Code, CodeId, CodeRange, Inline, Line, Listing, UnwindRule};
use crate::memory::{self, Fallible};
use crate::piece::Piece;

/// `code` points into the vectors' heap memory, which is never changed and does not move with us.
/// Its lifetime is false, so it is only lent for as long as we are.
pub(crate) struct CodeCopy {
    code: Code<'static>,
    _bytes: Vec<u8>,
    _lines: Vec<Line>,
    _ranges: Vec<CodeRange<'static>>,
    _inlines: Vec<Inline<'static>>,
    _unwind: Vec<UnwindRule>,
}

impl CodeCopy {
    pub(crate) fn new(code: &Code<'_>) -> Fallible<Self> {
        let listings = code.listings.iter().flatten();
        let path = code.shown_listing.map_or(&[][..], |(_, path)| path);
        let texts = [code.name, code.tier.as_bytes(), code.source_file, path]
            .into_iter()
            .chain(code.inlines.iter().flat_map(|call| [call.name, call.source_file]))
            .chain(listings.clone().map(|listing| listing.text.as_bytes()));
        let line_count = code.lines.len() + listings.map(|it| it.lines.len()).sum::<usize>();
        let mut bytes =
            memory::collect(code.size_bytes() + texts.map(<[u8]>::len).sum::<usize>(), [])?;
        let mut lines = memory::collect(line_count, [])?;

        let mut keep = |text: &[u8]| append(&mut bytes, text);
        let range = |it: &CodeRange<'_>| CodeRange::new(it.address, keep(it.bytes));
        let ranges = memory::collect(code.ranges.len(), code.ranges.iter().map(range))?;
        let inline = |it: &Inline<'_>| Inline {
            name: keep(it.name),
            source_file: keep(it.source_file),
            call_line: it.call_line,
            parent: it.parent,
        };
        let inlines = memory::collect(code.inlines.len(), code.inlines.iter().map(inline))?;
        let unwind = memory::copy(code.unwind)?;
        let mut keep_text = |text: &str| std::str::from_utf8(keep(text.as_bytes())).unwrap_or("");
        let mut listing = |it: Listing<'_>| {
            Listing::new(it.kind, keep_text(it.text), append(&mut lines, it.lines))
        };
        let code = Code {
            listings: code.listings.map(|it| it.map(&mut listing)),
            tier: keep_text(code.tier),
            name: keep(code.name),
            source_file: keep(code.source_file),
            shown_listing: code.shown_listing.map(|(kind, path)| (kind, keep(path))),
            kind: code.kind,
            lines: append(&mut lines, code.lines),
            ranges: lend(&ranges),
            inlines: lend(&inlines),
            unwind: lend(&unwind),
        };
        Ok(Self {
            code,
            _bytes: bytes,
            _lines: lines,
            _ranges: ranges,
            _inlines: inlines,
            _unwind: unwind,
        })
    }

    pub(crate) fn code(&self) -> &Code<'_> {
        &self.code
    }

    pub(crate) fn piece(&self, id: CodeId, range_index: usize) -> Piece<'_> {
        let (code, CodeRange { address, bytes }) = (self.code(), self.code.ranges[range_index]);
        // The ranges' bytes follow each other here.
        let offset = (bytes.as_ptr().addr() - code.ranges[0].bytes.as_ptr().addr()) as u32;
        Piece { id, code, address, offset, bytes }
    }
}

fn append<T: Copy>(store: &mut Vec<T>, items: &[T]) -> &'static [T] {
    assert!(items.len() <= store.capacity() - store.len(), "growing would move what is lent");
    store.extend_from_slice(items);
    lend(&store[store.len() - items.len()..])
}

fn lend<T>(items: &[T]) -> &'static [T] {
    // SAFETY: both callers pass heap memory that goes into the same `CodeCopy` as the result.
    unsafe { &*std::ptr::from_ref(items) }
}
