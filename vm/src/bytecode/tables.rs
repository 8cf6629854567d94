//! What the functions of a program share while they are compiled.

use std::collections::HashMap;
use std::hash::Hash;

use super::{FunctionId, Op, StringId};
use crate::syntax::Position;

#[derive(Default)]
pub(super) struct Tables<'s> {
    /// Each function's number and arity.
    pub functions: HashMap<&'s str, (FunctionId, usize)>,
    pub ops: Vec<Op>,
    pub positions: Vec<Position>,
    pub strings: Interner<String>,
    pub shapes: Interner<Vec<StringId>>,
}

impl Tables<'_> {
    pub(super) fn string(&mut self, text: &str) -> StringId {
        StringId(self.strings.intern(text.to_owned()))
    }
}

/// Numbers distinct items in the order in which they first appear.
#[derive(Default)]
pub(super) struct Interner<T>(HashMap<T, u32>);

impl<T: Eq + Hash> Interner<T> {
    pub(super) fn intern(&mut self, item: T) -> u32 {
        let next = self.0.len() as u32;
        *self.0.entry(item).or_insert(next)
    }

    pub(super) fn into_items(self) -> Vec<T> {
        let mut numbered: Vec<_> = self.0.into_iter().collect();
        numbered.sort_by_key(|&(_, number)| number);
        numbered.into_iter().map(|(item, _)| item).collect()
    }
}
