//! When code is due.
//!
//! Each function, loop and field access counts down, and its code is due at zero. Code that is
//! evicted, or finds no room, waits twice as long each time. So a cache that is too small makes the
//! program slower, but never makes it spend its time compiling.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::Tier;
use crate::bytecode::{Bytecode, FunctionId, Pc};
use crate::code::Link;

/// Calls, or turns of one loop, before [`Tier::Auto`] compiles a function.
const WARM_UP: u32 = 30;
/// Turns of any of its loops before a baseline function is optimised. A call counts as several.
const HOT: u32 = 5000;
/// Baseline code sees the sign of a count.
const NEVER: u32 = i32::MAX as u32;

/// Threads may lose each other's counts, which only delays a compilation.
pub(super) struct Countdowns<'a> {
    bytecode: &'a Bytecode,
    warm_up: u32,
    functions: Box<[AtomicU32]>,
    /// For loop heads and field accesses.
    ops: Box<[AtomicU32]>,
    /// For each function, until it is optimised. Its baseline code counts this down itself.
    heat: Box<[AtomicU32]>,
}

impl<'a> Countdowns<'a> {
    pub(super) fn new(bytecode: &'a Bytecode, tier: Tier) -> Self {
        let zeros = |count| (0..count).map(|_| AtomicU32::new(0)).collect();
        let countdowns = Self {
            bytecode,
            warm_up: if tier == Tier::Auto { WARM_UP } else { 0 },
            functions: zeros(bytecode.functions.len()),
            ops: zeros(bytecode.ops.len()),
            heat: zeros(bytecode.functions.len()),
        };
        bytecode.function_ids().for_each(|id| countdowns.restart(id));
        countdowns
    }

    pub(super) fn heat_table_address(&self) -> u64 {
        self.heat.as_ptr() as u64
    }

    #[inline]
    pub(super) fn function_is_due(&self, id: FunctionId) -> bool {
        is_due(&self.functions[id.0 as usize])
    }

    #[inline]
    pub(super) fn op_is_due(&self, pc: Pc) -> bool {
        is_due(&self.ops[pc as usize])
    }

    pub(super) fn make_due(&self, pc: Pc) {
        self.ops[pc as usize].store(0, Relaxed);
    }

    /// As if the function had never run.
    pub(super) fn restart(&self, id: FunctionId) {
        self.set_function(id, self.warm_up);
        self.cool(id, 1);
    }

    /// Has baseline code run this many times the usual before it asks to be optimised.
    pub(super) fn cool(&self, id: FunctionId, times: u32) {
        self.heat[id.0 as usize].store(HOT.saturating_mul(times).min(NEVER), Relaxed);
    }

    pub(super) fn set_back(&self, link: Link, setbacks: &mut u32) {
        let wait = 1 << (*setbacks).min(30);
        *setbacks += 1;
        match link {
            Link::Function(id) => {
                self.set_function(id, self.warm_up + wait);
                self.cool(id, wait);
            }
            Link::Loop(pc) => {
                self.ops[pc as usize].store(wait, Relaxed);
                self.cool(self.bytecode.function_at(pc), wait);
            }
            Link::FieldCache { pc, .. } => self.ops[pc as usize].store(wait, Relaxed),
            Link::Stub(_) => {}
        }
    }

    fn set_function(&self, id: FunctionId, wait: u32) {
        self.functions[id.0 as usize].store(wait, Relaxed);
        self.bytecode.loop_heads(id).for_each(|pc| self.ops[pc as usize].store(wait, Relaxed));
    }
}

fn is_due(countdown: &AtomicU32) -> bool {
    countdown.load(Relaxed).checked_sub(1).map(|left| countdown.store(left, Relaxed)).is_none()
}
