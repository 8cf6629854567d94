//! Changes to the code cache that a program, or the harness, asks for.

use super::{Edit, Jit};
use crate::bytecode::FunctionId;
use crate::code::{Code, Link};
use crate::runtime::Thread;

#[derive(Clone, Debug)]
pub(crate) enum Order {
    /// Compile the function now, in place of any code that it has.
    Compile(FunctionId),
    /// The same, but tell no profiler.
    CompileUnannounced(FunctionId),
    /// The same, under exactly this name.
    CompileAs(FunctionId, String),
    Free(FunctionId),
    Move(FunctionId),
    Compact,
    /// Free all idle code, and move all running code.
    Stir,
}

impl Jit<'_> {
    pub(crate) fn obey(&self, thread: &Thread<'_>, order: Order) {
        self.edit(thread, |edit| match order {
            Order::Compile(id) => replace(edit, self.generator.baseline(id)),
            Order::CompileUnannounced(id) => {
                replace(edit, Code { announced: false, ..self.generator.baseline(id) });
            }
            Order::CompileAs(id, name) => {
                replace(edit, Code { name, ..self.generator.baseline(id) })
            }
            Order::Free(id) => self.free(edit, Link::Function(id)),
            Order::Move(id) => edit.change.relocate(Link::Function(id)),
            Order::Compact => edit.change.compact(),
            Order::Stir => {
                let (running, idle): (Vec<_>, Vec<_>) =
                    edit.change.movable().partition(|&link| edit.change.is_running(link));
                idle.into_iter().for_each(|link| self.free(edit, link));
                running.into_iter().for_each(|link| edit.change.relocate(link));
            }
        });
    }

    fn free(&self, edit: &mut Edit<'_, '_, '_>, link: Link) {
        edit.change.retire(link);
        if let Link::Function(id) = link {
            self.countdowns.restart(self.bytecode, id);
        }
    }
}

fn replace(edit: &mut Edit<'_, '_, '_>, code: Code) {
    edit.change.retire(code.link);
    edit.load(code);
}
