//! The plan of a baseline function, on any machine: its ops in order, and then their slow paths.
//!
//! Values stay in the frame between ops, so the interpreter can enter at any loop, and most slow
//! paths are just the interpreter doing one op.

use std::mem;

use dynasmrt::{DynamicLabel, DynasmLabelApi};

use super::architecture::HEAT_PER_CALL;
use super::emitter::{Emitter, InstructionSet};
use crate::bytecode::{Bytecode, Function, FunctionId, Op, Pc};
use crate::code::{Exit, ExitCause, ExitId, LoopEntry, MachineCode, Service};

/// The instructions that one machine has for each piece of the plan.
pub(super) trait Templates {
    fn prologue(&mut self);

    /// Returns the result register.
    fn epilogue(&mut self);

    /// The op's ordinary case.
    fn op(&mut self, pc: Pc, op: &Op);

    /// Takes `amount` off the 32-bit counter at `address`, and jumps if it is then negative.
    fn count_down(&mut self, address: u64, amount: i32, expired: DynamicLabel);

    fn jump(&mut self, label: DynamicLabel);

    /// Jumps if a callee has returned [`STOPPED`](crate::value::Value::STOPPED) or an exit.
    fn jump_if_no_value(&mut self, label: DynamicLabel);

    /// The result register has the operand of `!`, with the bit flipped that would do for a boolean.
    /// Makes an integer `-1 * it - 1`, and jumps for anything else. Samples gather after a slow
    /// instruction, so the multiplication draws them to the cold part on any CPU.
    fn invert_integer(&mut self, otherwise: DynamicLabel);

    fn jump_to_loop_target(&mut self);

    fn set_number(&mut self, number: u32);

    fn set_result(&mut self, word: u64);

    /// With this function's frame, and the number that has been set.
    fn call_wrapper(&mut self, service: Service);

    /// With the callee's frame, and the exit that it has just returned.
    fn call_resume(&mut self);

    /// Leaves the call path that ends with the witness in the result register. It calls the runtime
    /// without a wrapper, which would itself need the path.
    fn extend_path(&mut self);
}

pub(super) struct Baseline<'a, I: InstructionSet> {
    pub emitter: Emitter<'a, I>,
    id: FunctionId,
    pub function: &'a Function,
    labels: Vec<DynamicLabel>,
    /// The epilogue.
    pub exit: DynamicLabel,
    slow_paths: Vec<(DynamicLabel, Pc, SlowPath)>,
    /// Where each prologue goes when the path cache misses, and where it goes on.
    path_misses: Vec<(DynamicLabel, DynamicLabel)>,
}

#[derive(Clone, Copy)]
pub(super) enum SlowPath {
    /// The op is sure to end the program with an error.
    Fail,
    /// The runtime does the op; go on with the next.
    Finish(Service),
    /// The runtime does the op's checks; start it again.
    Retry,
    /// `!` has met no boolean. An integer is inverted here, with no call.
    Invert { inverted: DynamicLabel, otherwise: DynamicLabel },
    /// The callee has left at an exit: the runtime finishes it, and the call goes on at this label.
    Resume(DynamicLabel),
    /// The function is hot: have it optimised for later calls, and go on.
    TierUp,
    /// The loop is hot: leave the rest of this call to optimised code.
    Leave,
}

impl<'a, I: InstructionSet> Baseline<'a, I>
where
    Self: Templates,
{
    pub(super) fn compile(
        mut emitter: Emitter<'a, I>,
        bytecode: &'a Bytecode,
        id: FunctionId,
    ) -> MachineCode {
        let function = bytecode.function(id);
        let labels = function.pcs.clone().map(|_| emitter.label()).collect();
        let exit = emitter.label();
        let (slow_paths, path_misses) = (Vec::new(), Vec::new());
        let mut compiler = Self { emitter, id, function, labels, exit, slow_paths, path_misses };

        compiler.emitter.origin(function.pcs.start);
        compiler.prologue();
        compiler.count_heat(function.pcs.start, HEAT_PER_CALL, SlowPath::TierUp);
        let mut heads = Vec::new();
        for pc in function.pcs.clone() {
            let op = bytecode.op(pc);
            compiler.emitter.origin(pc);
            compiler.define(compiler.label_of(pc));
            if let Op::LoopHead = op {
                heads.push((pc, compiler.emitter.offset()));
            }
            compiler.op(pc, op);
        }
        let body_frame = compiler.emitter.current_frame();
        compiler.define(exit);
        compiler.epilogue();

        compiler.emitter.start_cold_part();
        compiler.emitter.frame(body_frame);
        compiler.slow_paths();
        compiler.loop_entry(heads);
        compiler.path_misses();
        compiler.emitter.finish()
    }

    pub(super) fn label_of(&self, pc: Pc) -> DynamicLabel {
        self.labels[(pc - self.function.pcs.start) as usize]
    }

    pub(super) fn slow_path(&mut self, pc: Pc, path: SlowPath) -> DynamicLabel {
        let label = self.emitter.label();
        self.slow_paths.push((label, pc, path));
        label
    }

    /// Where a prologue goes when the path cache misses, and the label at which that comes back.
    pub(super) fn path_miss(&mut self) -> (DynamicLabel, DynamicLabel) {
        let labels = (self.emitter.label(), self.emitter.label());
        self.path_misses.push(labels);
        labels
    }

    /// Counts towards the optimising tier, and takes `path` when that is due.
    pub(super) fn count_heat(&mut self, pc: Pc, amount: i32, path: SlowPath) {
        let Some(table) = self.emitter.settings.runtime.heat else { return };
        let hot = self.slow_path(pc, path);
        self.count_down(table + 4 * u64::from(self.id.0), amount, hot);
    }

    pub(super) fn ask_runtime(&mut self, service: Service, number: u32) {
        self.set_number(number);
        self.call_wrapper(service);
        self.jump_if_no_value(self.exit);
    }

    /// Follows a call, and has the runtime finish a callee that left at an exit.
    pub(super) fn await_value(&mut self, pc: Pc) {
        let returned = self.emitter.label();
        let unfinished = self.slow_path(pc, SlowPath::Resume(returned));
        self.jump_if_no_value(unfinished);
        self.define(returned);
    }

    /// Where `!` goes if it has no boolean, and the label at which that comes back.
    pub(super) fn inversion(&mut self, pc: Pc) -> (DynamicLabel, DynamicLabel) {
        let (inverted, otherwise) = (self.emitter.label(), self.slow_path(pc, SlowPath::Fail));
        (self.slow_path(pc, SlowPath::Invert { inverted, otherwise }), inverted)
    }

    /// Follows the loading of a function's result.
    pub(super) fn leave(&mut self, pc: Pc) {
        if pc + 1 < self.function.pcs.end {
            self.jump(self.exit);
        }
    }

    fn define(&mut self, label: DynamicLabel) {
        self.emitter.assembler.dynamic_label(label);
    }

    fn slow_paths(&mut self) {
        let mut fail = None;
        for (label, pc, path) in mem::take(&mut self.slow_paths) {
            self.emitter.origin(pc);
            self.define(label);
            let next = match path {
                SlowPath::Fail => {
                    self.set_number(pc);
                    *fail.get_or_insert_with(|| self.emitter.label())
                }
                SlowPath::Finish(service) => {
                    self.ask_runtime(service, pc);
                    self.label_of(pc + 1)
                }
                SlowPath::Retry => {
                    self.ask_runtime(Service::Step, pc);
                    self.label_of(pc)
                }
                SlowPath::Invert { inverted, otherwise } => {
                    self.invert_integer(otherwise);
                    inverted
                }
                SlowPath::Resume(returned) => {
                    self.call_resume();
                    self.jump_if_no_value(self.exit);
                    returned
                }
                SlowPath::TierUp => {
                    self.ask_runtime(Service::TierUp, self.id.0);
                    self.label_of(pc)
                }
                SlowPath::Leave => {
                    let exits = &mut self.emitter.code.exits;
                    let id = ExitId { code: self.emitter.settings.id, index: exits.len() as u32 };
                    exits.push(Exit { pc, inline: None, cause: ExitCause::HotLoop });
                    self.set_result(id.to_word());
                    self.exit
                }
            };
            self.jump(next);
        }
        self.emitter.origin(self.function.pcs.start);
        if let Some(fail) = fail {
            self.define(fail);
            self.call_wrapper(Service::Step);
            self.jump(self.exit);
        }
    }

    fn loop_entry(&mut self, heads: Vec<(Pc, u32)>) {
        if !heads.is_empty() {
            self.emitter.code.loop_entry = Some(LoopEntry { offset: self.emitter.offset(), heads });
            self.prologue();
            self.jump_to_loop_target();
        }
    }

    fn path_misses(&mut self) {
        for (miss, found) in mem::take(&mut self.path_misses) {
            self.define(miss);
            self.extend_path();
            self.jump(found);
        }
    }
}
