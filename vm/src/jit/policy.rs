//! Decides which code to generate, and how a running function changes tier.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Jit;
use crate::Tier;
use crate::arch::FieldCache;
use crate::bytecode::{FunctionId, Pc, ShapeId, StringId};
use crate::cache::CodeCache;
use crate::code::{Code, Exit, ExitCause, ExitId, Link};
use crate::lock::lock;
use crate::threads::{Context, World};

/// A field access that meets more shapes than this has its chain discarded, and starts again.
const MAX_CHAIN: u8 = 4;

/// An address from here is good until the thread's next safepoint.
impl Jit<'_> {
    /// Counts a call. `None` means that this one is to be interpreted.
    #[inline]
    pub(crate) fn entry_for_call(&self, world: &World, id: FunctionId) -> Option<u64> {
        if self.entry(id).is_none() && self.countdowns.function_is_due(id) {
            self.compile(world, id);
        }
        self.entry(id)
    }

    /// Counts a turn of an interpreted loop, and gives the way to go on in generated code.
    #[inline]
    pub(crate) fn entry_for_loop(&self, world: &World, context: &Context, pc: Pc) -> Option<u64> {
        if self.countdowns.op_is_due(pc) { self.find_loop(world, context, pc) } else { None }
    }

    #[cold]
    fn find_loop(&self, world: &World, context: &Context, pc: Pc) -> Option<u64> {
        let id = self.bytecode.function_at(pc);
        let (function, own) = (Link::Function(id), Link::Loop(pc));
        let optimised = self.tier == Tier::Opt || self.has_optimised(function);
        if self.has_optimised(own) || optimised && self.optimise(world, own) {
            return lock(&self.state).cache.address(own, 0);
        }
        if self.entry(id).is_none() {
            self.compile(world, id);
        }
        let cache = &lock(&self.state).cache;
        let entry = cache.linked(function)?.machine.loop_entry.as_ref()?;
        let index = entry.heads.binary_search_by_key(&pc, |&(head, _)| head).ok()?;
        context.loop_target.store(cache.address(function, entry.heads[index].1)?, Relaxed);
        cache.address(function, entry.offset)
    }

    #[cold]
    fn compile(&self, world: &World, id: FunctionId) {
        if self.tier != Tier::Opt || !self.optimise(world, Link::Function(id)) {
            let code = world.while_parked(|| self.generator.baseline(id));
            self.edit(world, |edit| edit.load(code));
        }
    }

    /// Puts optimised code under the link of a function or loop, if it fits the cache. False if the
    /// function is too large to optimise.
    pub(super) fn optimise(&self, world: &World, link: Link) -> bool {
        let id = self.owner(link);
        let too_large = &self.too_large[id.0 as usize];
        let generate = || world.while_parked(|| self.generator.optimised(link));
        let shelved = lock(&self.state).shelved.remove(&link);
        let fresh = || (!too_large.load(Relaxed)).then(generate).flatten().map(Arc::new);
        let Some(code) = shelved.or_else(fresh) else {
            too_large.store(true, Relaxed);
            self.countdowns.cool(id, u32::MAX);
            return false;
        };
        self.edit(world, |edit| edit.replace(code));
        true
    }

    /// Baseline code has been called often enough.
    pub(crate) fn tier_up(&self, world: &World, id: FunctionId) {
        self.countdowns.cool(id, 1);
        if !self.has_optimised(Link::Function(id)) {
            self.optimise(world, Link::Function(id));
        }
    }

    /// Acts on the cause of an exit that this thread has just taken, before any safepoint.
    pub(crate) fn take_exit(&self, world: &World, id: ExitId) -> (Arc<Code>, Exit) {
        let code = lock(&self.state).cache.code(id.code);
        let exit = code.machine.exits[id.index as usize];
        match exit.cause {
            ExitCause::WrongGuess => self.deoptimise(world, &code),
            ExitCause::HotLoop => {
                self.countdowns.make_due(exit.pc);
                if !self.has_optimised(Link::Loop(exit.pc)) {
                    self.optimise(world, Link::Loop(exit.pc));
                }
            }
            ExitCause::Error | ExitCause::NearLimit => {}
        }
        (code, exit)
    }

    /// Other frames may go on in the discarded code: it is still correct, and will exit again.
    fn deoptimise(&self, world: &World, code: &Code) {
        let is_current =
            |cache: &CodeCache<'_>| cache.linked(code.link).is_some_and(|c| c.id == code.id);
        // Each of those frames comes here, and a change would walk them all.
        if !is_current(&lock(&self.state).cache) {
            return;
        }
        self.edit(world, |edit| {
            if is_current(edit.change.cache()) {
                let (owner, calls) = (self.owner(code.link), &code.machine.inlined_calls);
                edit.change.discard_optimised(code.link);
                self.countdowns.restart(owner);
                self.feedback().note_wrong_guess(self.bytecode, owner, calls);
            }
        });
    }

    fn has_optimised(&self, link: Link) -> bool {
        lock(&self.state).cache.linked(link).is_some_and(|code| code.optimised)
    }

    fn owner(&self, link: Link) -> FunctionId {
        self.bytecode
            .function_at(link.first_pc(self.bytecode).expect("stubs belong to no function"))
    }

    /// Counts a miss of the access at `pc`, and adds `shape` to its chain of inline caches.
    pub(crate) fn cache_field(&self, world: &World, pc: Pc, shape: ShapeId, field: StringId) {
        let Some(field_index) = self.bytecode.field_index(shape, field) else { return };
        if !self.countdowns.op_is_due(pc) {
            return;
        }
        let link = |position| Link::FieldCache { pc, position };
        self.edit(world, |edit| {
            // The miss may be of a shape that the chain has already.
            if edit.change.cache().linked(link(0)).is_some() && edit.change.request_linking(link(0))
            {
                return;
            }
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
