//! Which code holds each byte, for back ends whose readers allow no overlaps.
//!
//! As in the journal, a newcomer takes its bytes from whichever code held them.

use std::ops::Range;

use rangemap::RangeMap;

use super::{LiveCode, Piece, Registry};
use crate::CodeId;

#[derive(Clone, PartialEq, Eq)]
struct Owner {
    id: CodeId,
    /// Where offset 0 would be if the whole code lay as this range does.
    origin: u64,
}

#[derive(Default)]
pub(crate) struct Owners(RangeMap<u64, Owner>);

impl Owners {
    /// Tells `changed` of every piece that this alters, both as it was and as it is.
    pub(crate) fn take(&mut self, code: &LiveCode, mut changed: impl FnMut(Range<u64>)) {
        for piece in code.pieces() {
            let Range { start, end } = piece.addresses();
            for (held, _) in self.0.overlapping(start..end) {
                changed(held.clone());
                if end < held.end {
                    changed(end..held.end);
                }
            }
            let origin = start.wrapping_sub(piece.offsets.start.into());
            self.0.insert(start..end, Owner { id: code.id, origin });
            // Ranges of one code that follow on from each other have become one piece.
            changed(self.0.get_key_value(&start).map_or(start..end, |(held, _)| held.clone()));
        }
    }

    /// Gives up the bytes that `code` still holds, and tells `changed` of each piece.
    pub(crate) fn release(&mut self, code: &LiveCode, mut changed: impl FnMut(Range<u64>)) {
        for piece in code.pieces() {
            let held = self.0.overlapping(piece.addresses()).filter(|(_, it)| it.id == code.id);
            for addresses in held.map(|(addresses, _)| addresses.clone()).collect::<Vec<_>>() {
                self.0.remove(addresses.clone());
                changed(addresses);
            }
        }
    }

    /// The pieces that reach into `addresses`, whole, and in the order of their addresses.
    pub(crate) fn pieces<'a>(
        &'a self,
        addresses: Range<u64>,
        registry: &'a Registry,
    ) -> impl Iterator<Item = Piece<'a>> {
        self.0.overlapping(addresses).filter_map(|(held, owner)| {
            let offset = |address: u64| address.wrapping_sub(owner.origin) as u32;
            let (code, offsets) =
                (registry.get(owner.id).ok()?, offset(held.start)..offset(held.end));
            Some(Piece { code, address: held.start, offsets })
        })
    }
}
