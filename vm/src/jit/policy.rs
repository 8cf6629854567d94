//! Decides when to generate code.
//!
//! Each function, loop and field access counts down, and its code is due at zero. Code that is
//! evicted, or finds no room, waits twice as long each time. So a cache that is too small makes the
//! program slower, but never makes it spend its time compiling.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::Jit;
use crate::Tier;
use crate::arch::FieldCache;
use crate::bytecode::{Bytecode, FunctionId, Op, Pc, ShapeId, StringId};
use crate::code::Link;
use crate::runtime::{Thread, lock};

/// Calls, or turns of one loop, before [`Tier::Auto`] compiles a function.
const WARM_UP: u32 = 30;
/// A field access that meets more shapes than this has its chain discarded, and starts again.
const MAX_CHAIN: u8 = 4;

/// Threads may lose each other's counts, which only delays a compilation.
pub(super) struct Countdowns {
    warm_up: u32,
    functions: Box<[AtomicU32]>,
    /// For loop heads and field accesses.
    ops: Box<[AtomicU32]>,
}

impl Countdowns {
    pub(super) fn new(bytecode: &Bytecode, tier: Tier) -> Self {
        let zeros = |count| (0..count).map(|_| AtomicU32::new(0)).collect();
        let countdowns = Self {
            warm_up: if tier == Tier::Auto { WARM_UP } else { 0 },
            functions: zeros(bytecode.functions.len()),
            ops: zeros(bytecode.ops.len()),
        };
        bytecode.function_ids().for_each(|id| countdowns.restart(bytecode, id));
        countdowns
    }

    /// As if the function had never run.
    pub(super) fn restart(&self, bytecode: &Bytecode, id: FunctionId) {
        self.set_function(bytecode, id, self.warm_up);
    }

    pub(super) fn set_back(&self, bytecode: &Bytecode, link: Link, setbacks: &mut u32) {
        let wait = 1 << (*setbacks).min(30);
        *setbacks += 1;
        match link {
            Link::Function(id) => self.set_function(bytecode, id, self.warm_up + wait),
            Link::FieldCache { pc, .. } => self.ops[pc as usize].store(wait, Relaxed),
            Link::Stub(_) => {}
        }
    }

    fn set_function(&self, bytecode: &Bytecode, id: FunctionId, wait: u32) {
        self.functions[id.0 as usize].store(wait, Relaxed);
        let pcs = bytecode.function(id).pcs.clone();
        for pc in pcs.filter(|&pc| matches!(bytecode.op(pc), Op::LoopHead)) {
            self.ops[pc as usize].store(wait, Relaxed);
        }
    }
}

fn is_due(countdown: &AtomicU32) -> bool {
    countdown.load(Relaxed).checked_sub(1).map(|left| countdown.store(left, Relaxed)).is_none()
}

/// An address from here is good until the thread's next safepoint.
impl Jit<'_> {
    /// Counts a call. `None` means that this one is to be interpreted.
    #[inline]
    pub(crate) fn entry_for_call(&self, thread: &Thread<'_>, id: FunctionId) -> Option<u64> {
        if self.entry(id).is_none() && is_due(&self.countdowns.functions[id.0 as usize]) {
            self.compile(thread, id);
        }
        self.entry(id)
    }

    /// Counts a turn of an interpreted loop, and gives the way to go on in generated code.
    #[inline]
    pub(crate) fn entry_for_loop(&self, thread: &Thread<'_>, pc: Pc) -> Option<u64> {
        if is_due(&self.countdowns.ops[pc as usize]) { self.find_loop(thread, pc) } else { None }
    }

    #[cold]
    fn find_loop(&self, thread: &Thread<'_>, pc: Pc) -> Option<u64> {
        let id = self.bytecode.function_at(pc);
        if self.entry(id).is_none() {
            self.compile(thread, id);
        }
        let (cache, link) = (&lock(&self.state).cache, Link::Function(id));
        let entry = cache.linked(link)?.machine.loop_entry.as_ref()?;
        let index = entry.heads.binary_search_by_key(&pc, |&(head, _)| head).ok()?;
        thread.context.loop_target.store(cache.address(link, entry.heads[index].1)?, Relaxed);
        cache.address(link, entry.offset)
    }

    #[cold]
    fn compile(&self, thread: &Thread<'_>, id: FunctionId) {
        let code = self.generator.baseline(id);
        self.edit(thread, |edit| edit.load(code));
    }

    /// Counts a miss of the access at `pc`, and adds `shape` to its chain of inline caches.
    pub(super) fn cache_field(&self, thread: &Thread<'_>, pc: Pc, shape: ShapeId, field: StringId) {
        let Some(field_index) = self.bytecode.field_index(shape, field) else { return };
        if !is_due(&self.countdowns.ops[pc as usize]) {
            return;
        }
        let link = |position| Link::FieldCache { pc, position };
        self.edit(thread, |edit| {
            let vacant = (0..MAX_CHAIN).find(|&at| edit.change.cache().linked(link(at)).is_none());
            if vacant.is_none() {
                edit.change.retire(link(0));
                edit.refused.push(link(0));
            }
            let cache = FieldCache { pc, position: vacant.unwrap_or(0), shape, field_index };
            edit.load(self.generator.field_cache(cache, field));
        });
    }
}
