//! The ways out of optimised code other than a return.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder};

use super::Lowering;
use crate::code::{Exit, ExitCause, ExitId};
use crate::value::Value;

impl Lowering<'_> {
    /// Leaves the node, not yet begun, to the interpreter if `condition` holds.
    pub(super) fn exit_if(&mut self, condition: ir::Value, cause: ExitCause) {
        if let Some(&(_, block)) = self.exit_blocks.iter().find(|(known, _)| *known == cause) {
            return self.jump_if(condition, block);
        }
        let live = self.live.ones().filter(|_| cause == ExitCause::WrongGuess);
        let live: Vec<_> =
            live.map(|slot| (slot, self.builder.use_var(self.slots[slot]))).collect();
        let (block, next) = (self.cold_block(), self.builder.create_block());
        self.exit_blocks.push((cause, block));
        self.builder.ins().brif(condition, block, &[], next, &[]);

        self.builder.switch_to_block(block);
        for (slot, value) in live {
            self.store_slot(slot as u32, value);
        }
        // The program ends at this op, so the rest of its state no longer matters.
        if cause == ExitCause::Error {
            self.store_inputs();
        }
        let exits = &mut self.lowered.exits;
        let id = ExitId { code: self.settings.id, index: exits.len() as u32 };
        exits.push(Exit { pc: self.node.pc, inline: self.node.inline, cause });
        let (word, way_out) = (self.word(id.to_word()), self.way_out());
        self.builder.ins().jump(way_out, &[word.into()]);
        self.enter(next);
    }

    /// Returns at once if `condition` holds, which means that the program has been stopped.
    pub(super) fn stop_if(&mut self, condition: ir::Value) {
        let (word, way_out) = (self.word(Value::STOPPED.0), self.way_out());
        let next = self.builder.create_block();
        self.builder.ins().brif(condition, way_out, &[word.into()], next, &[]);
        self.enter(next);
    }

    fn way_out(&mut self) -> ir::Block {
        self.way_out.unwrap_or_else(|| {
            let block = self.cold_block();
            self.builder.append_block_param(block, I64);
            *self.way_out.insert(block)
        })
    }
}
