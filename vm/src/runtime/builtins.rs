//! What the built-in functions do.

use super::objects::wrong_type;
use super::{Failure, Frame, Ran, Thread};
use crate::bytecode::{Builtin, FunctionId, Operand, Pc};
use crate::jit::Order;
use crate::value::{Unpacked, Value};
use crate::{Error, sys};

impl Thread<'_> {
    pub(super) fn builtin(
        &self,
        frame: Frame<'_>,
        pc: Pc,
        builtin: Builtin,
        arguments: &[Operand],
    ) -> Ran<Value> {
        let argument = |index: usize| frame.get(arguments[index]);
        let fail = |message| self.fail(pc, message);
        let mistyped = |wanted, found| {
            fail(wrong_type(&format!("the argument of `{}`", builtin.name()), wanted, found))
        };
        let function = |index| -> Ran<FunctionId> {
            match argument(index).unpack() {
                Unpacked::Function(id) => Ok(id),
                _ => Err(mistyped("a function", argument(index))),
            }
        };
        let string = |index| match argument(index).unpack() {
            Unpacked::String(id) => Ok(self.engine.bytecode.string(id)),
            _ => Err(mistyped("a string", argument(index))),
        };
        match builtin {
            Builtin::Array => return self.new_array(argument(0), argument(1)).map_err(fail),
            Builtin::Length => return self.length(argument(0)).map_err(fail),
            Builtin::CpuMicroseconds => {
                return Ok(Value::count(sys::thread_cpu_time().as_micros() as usize));
            }
            Builtin::Print => {
                let written = self.engine.output.write(&(self.show(argument(0)) + "\n"));
                written
                    .map_err(|cause| self.engine.world.fail(Failure::Vm(Error::Output(cause))))?;
            }
            Builtin::Phase => self.engine.ledger.phase(string(0)?),
            Builtin::Compile => self.order(Order::Compile(function(0)?)),
            Builtin::CompileUnannounced => self.order(Order::CompileUnannounced(function(0)?)),
            Builtin::Free => self.order(Order::Free(function(0)?)),
            Builtin::Move => self.order(Order::Move(function(0)?)),
            Builtin::Compact => self.order(Order::Compact),
        }
        Ok(Value::NIL)
    }

    /// Without a JIT, an order has no effect: none can change what a program computes.
    pub(crate) fn order(&self, order: Order) {
        if let Some(jit) = &self.engine.jit {
            jit.obey(self, order);
        }
    }
}
