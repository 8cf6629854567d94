//! Where one agent's code is now, by id and by address. No two codes overlap.

use std::ops::Range;
use std::slice;

use crate::code::{Code, CodeId, CodeRange};
use crate::code_copy::CodeCopy;
use crate::memory::{self, Fallible};
use crate::piece::Piece;
use crate::sorted_map::SortedMap;

struct Owner {
    id: CodeId,
    range_index: u32,
    size_bytes: u32,
}

#[derive(Default)]
pub(crate) struct LiveCode {
    /// By id: the code's range, or an empty one if it has several.
    ranges: SortedMap<Range<u64>>,
    split_ranges: SortedMap<Vec<Range<u64>>>,
    /// By the start of each range. Code that is in transit has no entry.
    owners: SortedMap<Owner>,
    /// By id, if the agent keeps them.
    copies: SortedMap<CodeCopy>,
}

impl LiveCode {
    /// The code is in transit until it [occupies](Self::occupy) its ranges.
    #[inline]
    pub(crate) fn insert(&mut self, id: CodeId, ranges: &[CodeRange<'_>]) -> Fallible {
        if let [range] = ranges {
            return self.ranges.insert(id.0, range.addresses());
        }
        let addresses = memory::collect(ranges.len(), ranges.iter().map(CodeRange::addresses))?;
        self.split_ranges.insert(id.0, addresses)?;
        self.ranges.insert(id.0, 0..0)
    }

    pub(crate) fn set_copy(&mut self, id: CodeId, copy: CodeCopy) -> Fallible {
        self.copies.insert(id.0, copy)
    }

    pub(crate) fn remove(&mut self, id: CodeId) {
        self.vacate(id);
        self.ranges.remove(id.0);
        self.split_ranges.remove(id.0);
        self.copies.remove(id.0);
    }

    /// Takes a code to addresses that it has yet to [occupy](Self::occupy).
    pub(crate) fn relocate(&mut self, id: CodeId, to: &[CodeRange<'_>]) {
        self.vacate(id);
        let split = self.split_ranges.get_mut(id.0).map(Vec::as_mut_slice);
        let ranges = split.or(self.ranges.get_mut(id.0).map(slice::from_mut));
        ranges.into_iter().flatten().zip(to).for_each(|(range, to)| *range = to.addresses());
    }

    /// Nothing else may be at the addresses.
    #[inline]
    pub(crate) fn occupy(&mut self, id: CodeId, range_index: usize, range: Range<u64>) -> Fallible {
        let (range_index, size_bytes) = (range_index as u32, (range.end - range.start) as u32);
        self.owners.insert(range.start, Owner { id, range_index, size_bytes })
    }

    fn vacate(&mut self, id: CodeId) {
        for index in 0..self.ranges(id).len() {
            let start = self.ranges(id)[index].start;
            if self.owners.get(start).is_some_and(|owner| owner.id == id) {
                self.owners.remove(start);
            }
        }
    }

    /// Empty if there is no such code.
    pub(crate) fn ranges(&self, id: CodeId) -> &[Range<u64>] {
        let only = || self.ranges.get(id.0).map(slice::from_ref);
        self.split_ranges.get(id.0).map(Vec::as_slice).or_else(only).unwrap_or_default()
    }

    pub(crate) fn is_in_transit(&self, id: CodeId) -> bool {
        let owner = self.ranges(id).first().and_then(|first| self.owners.get(first.start));
        owner.is_none_or(|owner| owner.id != id)
    }

    /// One of the codes that reach into `addresses`.
    #[inline]
    pub(crate) fn owner_of(&self, addresses: &Range<u64>) -> Option<CodeId> {
        let (start, owner) = self.owners.below(addresses.end)?;
        (start + u64::from(owner.size_bytes) > addresses.start).then_some(owner.id)
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = CodeId> {
        self.ranges.iter_from(0).map(|(id, _)| CodeId(*id))
    }

    pub(crate) fn copy(&self, id: CodeId) -> Option<&Code<'_>> {
        self.copies.get(id.0).map(CodeCopy::code)
    }

    /// Oldest first.
    pub(crate) fn copies(&self) -> impl Iterator<Item = (CodeId, &Code<'_>)> {
        self.copies.iter_from(0).map(|(id, copy)| (CodeId(*id), copy.code()))
    }

    /// Without code that is in transit.
    pub(crate) fn placed_copies(&self) -> impl Iterator<Item = (CodeId, &Code<'_>)> {
        self.copies().filter(|(id, _)| !self.is_in_transit(*id))
    }

    /// The pieces that reach into `addresses`, whole, and in the order of their addresses.
    #[cfg_attr(not(any(feature = "gdb", feature = "image")), expect(dead_code))]
    pub(crate) fn pieces(&self, addresses: Range<u64>) -> impl Iterator<Item = Piece<'_>> {
        let reaches_in =
            |(start, owner): &&(u64, Owner)| start + u64::from(owner.size_bytes) > addresses.start;
        let first = self.owners.below(addresses.start).filter(reaches_in);
        let owners = self.owners.iter_from(first.map_or(addresses.start, |it| it.0));
        owners.take_while(move |it| it.0 < addresses.end).filter_map(|(_, owner)| {
            Some(self.copies.get(owner.id.0)?.piece(owner.id, owner.range_index as usize))
        })
    }
}
