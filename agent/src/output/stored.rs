//! Where the records that describe each live code are, so that it can be announced again.

use std::ops::Range;

use crate::code::CodeId;
use crate::formats::cursor::u32_at;
use crate::memory::{self, Fallible};
use crate::sorted_map::SortedMap;

/// Which of a code's records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    /// All that a reader needs to know of it.
    Load,
    /// In a journal: its latest move or update.
    Placement,
}

/// Records in a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Span {
    pub(super) position: u64,
    /// The size, and above it a checksum of the first bytes, which have a time or an address: others
    /// can append to the file or cut it. As one field, it goes to its map in a register.
    size_and_checksum: u64,
}

impl Span {
    #[inline]
    pub(super) fn new(position: u64, records: &[u8]) -> Self {
        // A wider read of what has just been written would wait for all of it to reach the cache.
        let mix = |sum: u32, at| sum.rotate_left(13).wrapping_add(u32_at(records, at).unwrap_or(0));
        let checksum = [0, 4, 8, 12].into_iter().fold(0, mix);
        Self { position, size_and_checksum: records.len() as u64 | (u64::from(checksum) << 32) }
    }

    #[inline]
    pub(super) fn size_bytes(self) -> usize {
        self.size_and_checksum as u32 as usize
    }

    pub(super) fn holds(self, records: &[u8]) -> bool {
        Self::new(self.position, records) == self
    }
}

#[derive(Default)]
pub(super) struct Stored {
    spans: SortedMap<Span>,
    /// Records that cannot be read back, in place of their spans.
    copies: SortedMap<Vec<u8>>,
}

#[inline]
fn key(id: CodeId, part: Part) -> u64 {
    2 * id.0 + part as u64
}

impl Stored {
    #[inline]
    pub(super) fn set_span(&mut self, id: CodeId, part: Part, span: Span) -> Fallible {
        if !self.copies.is_empty() {
            self.copies.remove(key(id, part));
        }
        self.spans.insert(key(id, part), span)
    }

    pub(super) fn set_copy(&mut self, id: CodeId, part: Part, records: &[u8]) -> Fallible {
        self.set_span(id, part, Span::new(u64::MAX, &[]))?;
        self.copies.insert(key(id, part), memory::copy(records)?)
    }

    pub(super) fn span(&self, id: CodeId, part: Part) -> Option<Span> {
        self.spans.get(key(id, part)).copied()
    }

    pub(super) fn copy(&self, id: CodeId, part: Part) -> Option<&[u8]> {
        self.copies.get(key(id, part)).map(Vec::as_slice)
    }

    pub(super) fn remove(&mut self, id: CodeId, part: Part) {
        self.spans.remove(key(id, part));
        self.copies.remove(key(id, part));
    }

    pub(super) fn remove_code(&mut self, id: CodeId) {
        [Part::Load, Part::Placement].into_iter().for_each(|part| self.remove(id, part));
    }

    /// Keeps a copy of the records at `positions`, as far as `read` gives them and memory lasts.
    pub(super) fn rescue(&mut self, positions: Range<u64>, read: impl Fn(Span, &mut [u8]) -> bool) {
        for &(key, span) in self.spans.iter_from(0).filter(|it| positions.contains(&it.1.position))
        {
            let Ok(mut records) = memory::zeros(span.size_bytes()) else { return };
            if read(span, &mut records) && self.copies.insert(key, records).is_err() {
                return;
            }
        }
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = CodeId> {
        self.spans.iter_from(0).filter(|(key, _)| key % 2 == 0).map(|(key, _)| CodeId(key / 2))
    }
}
