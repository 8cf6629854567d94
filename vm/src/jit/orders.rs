//! Changes to the code cache that a program, or the harness, asks for.

use super::{Edit, Jit};
use crate::bytecode::FunctionId;
use crate::code::{Code, Link};
use crate::threads::World;

#[derive(Clone, Debug)]
pub(crate) enum Order {
    /// Compile the function now, in place of any code that it has.
    Compile(FunctionId),
    /// The same, but tell no profiler.
    CompileUnannounced(FunctionId),
    /// The same, under exactly this name.
    CompileAs(FunctionId, String),
    Optimise(FunctionId),
    Free(FunctionId),
    Move(FunctionId),
    Compact,
    /// Free all idle code, and move all running code.
    Stir,
}

impl Jit<'_> {
    pub(crate) fn obey(&self, world: &World, order: Order) {
        let baseline = |id| world.while_parked(|| self.generator.baseline(id));
        let replace = |code| self.edit(world, |edit| edit.replace(code));
        match order {
            Order::Compile(id) => replace(baseline(id)),
            Order::CompileUnannounced(id) => replace(Code { announced: false, ..baseline(id) }),
            Order::CompileAs(id, name) => replace(Code { name, ..baseline(id) }),
            Order::Optimise(id) => _ = self.optimise(world, Link::Function(id)),
            Order::Free(id) => {
                self.edit(world, |edit| self.links_of(id).for_each(|link| self.free(edit, link)));
            }
            Order::Move(id) => {
                self.edit(world, |edit| {
                    self.links_of(id).for_each(|link| edit.change.relocate(link))
                });
            }
            Order::Compact => self.edit(world, |edit| edit.change.compact()),
            Order::Stir => self.edit(world, |edit| {
                let (running, idle): (Vec<_>, Vec<_>) =
                    edit.change.movable().partition(|&link| edit.change.is_running(link));
                idle.into_iter().for_each(|link| self.free(edit, link));
                running.into_iter().for_each(|link| edit.change.relocate(link));
            }),
        }
    }

    fn links_of(&self, id: FunctionId) -> impl Iterator<Item = Link> {
        [Link::Function(id)].into_iter().chain(self.bytecode.loop_heads(id).map(Link::Loop))
    }

    fn free(&self, edit: &mut Edit<'_, '_, '_>, link: Link) {
        edit.change.retire(link);
        if let Link::Function(id) = link {
            self.countdowns.restart(id);
        }
    }
}
