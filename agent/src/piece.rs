//! A contiguous part of one code, with the part of each table that holds there.

use std::iter;
use std::ops::Range;

use crate::code::{Code, CodeId, Line, UnwindRule};
use crate::memory::Fallible;

/// Calls inlined deeper than this count as part of their caller. Each line can open a range at
/// every depth, and readers recurse.
pub(crate) const MAX_INLINE_DEPTH: usize = 64;

#[derive(Clone)]
pub(crate) struct Piece<'a> {
    pub(crate) id: CodeId,
    pub(crate) code: &'a Code<'a>,
    pub(crate) address: u64,
    /// Of its first byte, in the code's tables.
    pub(crate) offset: u32,
    /// Never empty.
    pub(crate) bytes: &'a [u8],
}

impl<'a> Piece<'a> {
    /// One for each range.
    #[inline]
    pub(crate) fn all_of(id: CodeId, code: &'a Code<'a>) -> impl Iterator<Item = Self> {
        code.ranges.iter().scan(0, move |end, range| {
            let offset = *end;
            *end += range.bytes.len() as u32;
            Some(Self { id, code, address: range.address, offset, bytes: range.bytes })
        })
    }

    #[inline]
    pub(crate) fn size_bytes(&self) -> u32 {
        self.bytes.len() as u32
    }

    #[inline]
    pub(crate) fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.bytes.len() as u64
    }

    /// Without what lies outside `memory`, into which it must reach.
    #[cfg(feature = "image")]
    pub(crate) fn within(&self, memory: &Range<u64>) -> Self {
        let (address, end) = (self.address.max(memory.start), self.addresses().end.min(memory.end));
        let skipped = address - self.address;
        let bytes = &self.bytes[skipped as usize..(end - self.address) as usize];
        Self { address, offset: self.offset + skipped as u32, bytes, ..*self }
    }

    /// Its [`shown_lines`](Code::shown_lines), each with its offset into the piece.
    pub(crate) fn lines(&self) -> impl DoubleEndedIterator<Item = (u32, &'a Line)> + use<'a> {
        self.in_force(self.code.shown_lines(), |line| line.offset)
    }

    /// The [`lines`](Self::lines), and then the last again at the piece's end. perf and OProfile
    /// end a table at its last address, so without that the last line would cover nothing.
    pub(crate) fn lines_with_end(&self) -> impl Iterator<Item = (u32, &'a Line)> + use<'a> {
        let end = self.lines().next_back().map(|(_, last)| (self.size_bytes(), last));
        self.lines().chain(end)
    }

    /// Its unwind rules, each with its offset into the piece.
    pub(crate) fn rules(&self) -> impl Iterator<Item = (u32, &'a UnwindRule)> + use<'a> {
        self.in_force(self.code.unwind, |rule| rule.offset)
    }

    /// A generous bound on the memory that a back end needs to describe it, apart from its bytes.
    pub(crate) fn working_bytes(&self) -> usize {
        let Code { name, inlines, .. } = self.code;
        let texts = inlines.iter().flat_map(|call| [call.name, call.source_file]);
        let text_bytes: usize = texts.chain([*name, self.code.shown_file()]).map(<[u8]>::len).sum();
        // A line can open a frame for each of the calls around it.
        let calls = |line: &Line| iter::successors(line.inline, |&it| inlines[it as usize].parent);
        let frames = self.lines().map(|(_, line)| 1 + calls(line).take(MAX_INLINE_DEPTH).count());
        1024 + 16 * text_bytes
            + 128 * (frames.sum::<usize>() + inlines.len() + self.rules().count())
    }

    /// The entries of a sorted table that hold somewhere in the piece, each with the offset into
    /// the piece at which it begins to.
    fn in_force<T>(
        &self,
        table: &'a [T],
        offset_of: fn(&T) -> u32,
    ) -> impl DoubleEndedIterator<Item = (u32, &'a T)> + use<'a, T> {
        let (start, end) = (self.offset, self.offset + self.size_bytes());
        let first = table.partition_point(|entry| offset_of(entry) <= start).saturating_sub(1);
        let past_last = table.partition_point(|entry| offset_of(entry) < end);
        table[first..past_last]
            .chunk_by(move |a, b| offset_of(a) == offset_of(b))
            .filter_map(<[T]>::last)
            .map(move |entry| (offset_of(entry).saturating_sub(start), entry))
    }
}

/// The file of each function in a code. An inlined one that names none is in its caller's.
pub(crate) struct SourceFiles<'a> {
    own: &'a [u8],
    inlined: Vec<&'a [u8]>,
}

impl<'a> SourceFiles<'a> {
    pub(crate) fn new(code: &Code<'a>) -> Fallible<Self> {
        let mut files = Self { own: code.shown_file(), inlined: Vec::new() };
        files.inlined.try_reserve_exact(code.inlines.len())?;
        for call in code.inlines {
            let is_given = !call.source_file.is_empty();
            files.inlined.push(if is_given { call.source_file } else { files.of(call.parent) });
        }
        Ok(files)
    }

    pub(crate) fn of(&self, inline: Option<u32>) -> &'a [u8] {
        inline.map_or(self.own, |index| self.inlined[index as usize])
    }
}
