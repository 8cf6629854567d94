//! What the interpreter has seen at each op, for the optimiser to guess from.

use std::collections::HashMap;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::bytecode::{Bytecode, FunctionId, Pc, ShapeId, StringId};
use crate::code::InlinedCall;

/// Each costs a compilation, so a function that has had this many is compiled without guesses.
const MAX_WRONG_GUESSES: u32 = 4;

const NOTHING: u32 = 0;
const VARIED: u32 = u32::MAX;

/// A wrong guess has the interpreter do the op, which notes what it saw. So code that is
/// compiled afterwards does not guess there.
pub(crate) struct Feedback {
    /// For each op: nothing yet, one more than the only number seen there, or several.
    seen: Box<[AtomicU32]>,
    /// For each function.
    wrong_guesses: Box<[AtomicU32]>,
    /// For each field, the shape that has it, if no other does.
    owners: HashMap<StringId, Option<ShapeId>>,
}

impl Feedback {
    pub(super) fn new(bytecode: &Bytecode) -> Self {
        let mut owners = HashMap::new();
        for (fields, shape) in bytecode.shapes.iter().zip(0..) {
            for &field in fields {
                owners.entry(field).and_modify(|only| *only = None).or_insert(Some(ShapeId(shape)));
            }
        }
        let wrong_guesses = bytecode.function_ids().map(|_| AtomicU32::new(0)).collect();
        Self {
            wrong_guesses,
            seen: bytecode.ops.iter().map(|_| AtomicU32::new(NOTHING)).collect(),
            owners,
        }
    }

    /// Notes the shape that a field access met, or the function that a call reached.
    #[inline]
    pub(crate) fn note(&self, pc: Pc, number: u32) {
        let seen = &self.seen[pc as usize];
        match seen.load(Relaxed) {
            NOTHING => seen.store(number + 1, Relaxed),
            before if before == number + 1 || before == VARIED => {}
            _ => self.note_unusual(pc),
        }
    }

    /// Notes that `len` met a string, or that one of `& | ^ !` met a boolean.
    pub(crate) fn note_unusual(&self, pc: Pc) {
        self.seen[pc as usize].store(VARIED, Relaxed);
    }

    /// Notes that a function's optimised code, with these calls inlined, had to be discarded.
    pub(crate) fn note_wrong_guess(
        &self,
        bytecode: &Bytecode,
        id: FunctionId,
        calls: &[InlinedCall],
    ) {
        if self.wrong_guesses[id.0 as usize].fetch_add(1, Relaxed) + 1 >= MAX_WRONG_GUESSES {
            let functions = calls.iter().map(|call| call.callee).chain([id]);
            functions
                .flat_map(|id| bytecode.function(id).pcs.clone())
                .for_each(|pc| self.note_unusual(pc));
        }
    }

    pub(super) fn only_seen(&self, pc: Pc) -> Option<u32> {
        let seen = self.seen[pc as usize].load(Relaxed);
        seen.checked_sub(1).filter(|_| seen != VARIED)
    }

    pub(super) fn is_varied(&self, pc: Pc) -> bool {
        self.seen[pc as usize].load(Relaxed) == VARIED
    }

    pub(super) fn only_owner(&self, field: StringId) -> Option<ShapeId> {
        self.owners.get(&field).copied().flatten()
    }
}
