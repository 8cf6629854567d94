//! The interpreter, which is also the slow path of generated code.

use std::sync::atomic::Ordering::{Acquire, Release};

use super::objects::wrong_type;
use super::{Frame, Thread, arithmetic};
use crate::bytecode::{BinaryOperator, Callee, FunctionId, Op, Operand, Pc, Test, arity_mismatch};
use crate::jit::{Ending, Jit};
use crate::threads::Ran;
use crate::value::{Unpacked, Value};

impl Thread<'_> {
    /// Runs a function in whichever tier it is due for. Its arguments are in `frame`.
    pub(crate) fn call(&self, frame: Frame<'_>, function: FunctionId) -> Ran<Value> {
        if let Some(jit) = &self.engine.jit
            && let Some(address) = jit.entry_for_call(&self.engine.world, function)
        {
            return match jit.enter(&self.context, frame.address(), address)? {
                Ending::Returned(value) => Ok(value),
                Ending::Exited(exit) => self.resume(frame, exit),
            };
        }
        self.interpret(frame, function, self.engine.bytecode.function(function).pcs.start)
    }

    /// Runs a function from `pc` until it returns.
    pub(crate) fn interpret(
        &self,
        frame: Frame<'_>,
        function: FunctionId,
        mut pc: Pc,
    ) -> Ran<Value> {
        let bytecode = self.engine.bytecode;
        loop {
            match bytecode.op(pc) {
                Op::Return { value } => return Ok(frame.get(*value)),
                Op::Jump { target } => pc = *target,
                Op::JumpIf { test, is, target } => {
                    pc = if self.test(frame, pc, *test)? == *is { *target } else { pc + 1 };
                }
                Op::LoopHead => {
                    self.poll()?;
                    if let Some(jit) = &self.engine.jit
                        && let Some(address) =
                            jit.entry_for_loop(&self.engine.world, &self.context, pc)
                    {
                        match jit.enter(&self.context, frame.address(), address)? {
                            Ending::Returned(value) => return Ok(value),
                            Ending::Exited(exit) => pc = self.finish_inlined_calls(frame, exit)?,
                        }
                    } else {
                        pc += 1;
                    }
                }
                Op::Call { to, callee, arguments } => {
                    let callee = self.check_call(frame, function, pc, *callee, arguments)?;
                    let callee_frame = frame.after(bytecode.function(function).frame_slots);
                    callee_frame.fill(arguments.iter().map(|&argument| frame.get(argument)));
                    frame.set(*to, self.call(callee_frame, callee)?);
                    pc += 1;
                }
                _ => {
                    self.step(frame, pc)?;
                    pc += 1;
                }
            }
        }
    }

    /// Calls the first argument with the second, from the runtime's own code.
    pub(super) fn call_back(&self, frame: Frame<'_>, pc: Pc, arguments: &[Operand]) -> Ran<Value> {
        let bytecode = self.engine.bytecode;
        let (caller, callee) = (bytecode.function_at(pc), Callee::Value(arguments[0]));
        let callee = self.check_call(frame, caller, pc, callee, &arguments[1..])?;
        let callee_frame = frame.after(bytecode.function(caller).frame_slots);
        callee_frame.fill([frame.get(arguments[1])].into_iter());
        self.call(callee_frame, callee)
    }

    /// Does all of an op but its transfer of control: for a jump or call, that is its checks.
    pub(crate) fn step(&self, frame: Frame<'_>, pc: Pc) -> Ran<()> {
        let get = |operand: &Operand| frame.get(*operand);
        let fail = |message| self.fail(pc, message);
        let op = self.engine.bytecode.op(pc);
        self.observe(frame, pc, op);
        let (to, result) = match op {
            Op::Move { to, from } => (to, Ok(get(from))),
            Op::Unary { operator, to, operand } => (to, arithmetic::unary(*operator, get(operand))),
            Op::Binary { operator, to, left, right } => {
                (to, arithmetic::binary(*operator, get(left), get(right)))
            }
            Op::Length { to, of } => (to, self.length(get(of))),
            Op::NewRecord { to, shape, values } => {
                (to, self.new_record(*shape, values.iter().map(get)))
            }
            Op::GetElement { to, array, index } => {
                (to, self.element(get(array), get(index)).map(|slot| Value(slot.load(Acquire))))
            }
            Op::GetField { to, record, field } => {
                (to, self.field(get(record), *field).map(|slot| Value(slot.load(Acquire))))
            }
            Op::SetElement { array, index, value } => {
                self.element(get(array), get(index)).map_err(fail)?.store(get(value).0, Release);
                return Ok(());
            }
            Op::SetField { record, field, value } => {
                self.field(get(record), *field).map_err(fail)?.store(get(value).0, Release);
                return Ok(());
            }
            Op::Builtin { to, builtin, arguments } => {
                (to, Ok(self.builtin(frame, pc, *builtin, arguments)?))
            }
            Op::Call { callee, arguments, .. } => {
                let caller = self.engine.bytecode.function_at(pc);
                return self.check_call(frame, caller, pc, *callee, arguments).map(drop);
            }
            Op::JumpIf { test, .. } => return self.test(frame, pc, *test).map(drop),
            Op::LoopHead => return self.poll(),
            Op::Jump { .. } | Op::Return { .. } => return Ok(()),
        };
        frame.set(*to, result.map_err(fail)?);
        Ok(())
    }

    /// Tells the optimising tier what the op is about to meet, where that tier has to guess.
    #[inline]
    fn observe(&self, frame: Frame<'_>, pc: Pc, op: &Op) {
        use BinaryOperator::{And, Or, Xor};
        let Some(feedback) = self.engine.jit.as_ref().map(Jit::feedback) else { return };
        match *op {
            Op::GetField { record, .. } | Op::SetField { record, .. } => {
                if let Some(shape) = self.shape_of(frame.get(record)) {
                    feedback.note(pc, shape.0);
                }
            }
            Op::Unary { operand, .. }
            | Op::Binary { operator: And | Or | Xor, left: operand, .. }
            | Op::Length { of: operand, .. } => {
                if let Unpacked::Boolean(_) | Unpacked::String(_) = frame.get(operand).unpack() {
                    feedback.note_unusual(pc);
                }
            }
            _ => {}
        }
    }

    fn test(&self, frame: Frame<'_>, pc: Pc, test: Test) -> Ran<bool> {
        let result = match test {
            Test::Compare(comparison, left, right) => {
                arithmetic::compare(comparison, frame.get(left), frame.get(right))
            }
            Test::Boolean(operand) => match frame.get(operand) {
                Value::TRUE => Ok(true),
                Value::FALSE => Ok(false),
                other => Err(wrong_type("a condition", "a boolean", other)),
            },
        };
        result.map_err(|message| self.fail(pc, message))
    }

    /// Finds the callee, and passes a safepoint.
    fn check_call(
        &self,
        frame: Frame<'_>,
        caller: FunctionId,
        pc: Pc,
        callee: Callee,
        arguments: &[Operand],
    ) -> Ran<FunctionId> {
        let bytecode = self.engine.bytecode;
        let callee = match callee {
            Callee::Known(id) => id,
            Callee::Value(operand) => {
                let callee = self.callee(frame.get(operand), arguments.len());
                let callee = callee.map_err(|message| self.fail(pc, message))?;
                self.engine.jit.iter().for_each(|jit| jit.feedback().note(pc, callee.0));
                callee
            }
        };
        if frame.after(bytecode.function(caller).frame_slots).overflows() {
            let name = &bytecode.function(callee).name;
            return Err(
                self.fail(pc, format!("stack overflow: recursion is too deep to call `{name}`"))
            );
        }
        self.poll()?;
        Ok(callee)
    }

    /// The function that `value` is, if it takes this many arguments.
    pub(super) fn callee(&self, value: Value, argument_count: usize) -> Result<FunctionId, String> {
        let Unpacked::Function(id) = value.unpack() else {
            return Err(wrong_type("what is called", "a function", value));
        };
        let function = self.engine.bytecode.function(id);
        if function.arity != argument_count {
            return Err(arity_mismatch(&function.name, function.arity, argument_count));
        }
        Ok(id)
    }
}
