//! The timeline's index, for things that only ever cover each other, as mappings do.

use std::ops::Range;

use super::history::{CodeId, Placement};
use super::index::Index;
use super::replay;
use super::span::Span;

#[derive(Debug)]
pub(crate) struct Overlay(Index);

impl Overlay {
    /// Each item is a number that stands for it, a time, and the addresses that it takes then.
    pub(crate) fn new(items: impl Iterator<Item = (usize, u64, Range<u64>)>) -> Self {
        let placements = items.map(|(number, time_ns, range)| Placement {
            time_ns,
            code: Some(CodeId(number)),
            addresses: range,
            is_further: false,
        });
        Self(Index::new(replay::tenancies(&placements.collect::<Vec<_>>())))
    }

    pub(crate) fn find(&self, time_ns: u64, address: u64, span: &mut Span) -> Option<usize> {
        self.0.find(time_ns, address, span).map(|tenancy| tenancy.code.0)
    }
}
