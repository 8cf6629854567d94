//! What the built-in functions do.

use super::objects::wrong_type;
use super::{Frame, Thread};
use crate::bytecode::{Builtin, FunctionId, Operand, Pc};
use crate::jit::Order;
use crate::sys;
use crate::threads::Ran;
use crate::value::{Unpacked, Value};

/// The longest name that `compile_as` gives.
const MAX_NAME_BYTES: usize = 1 << 20;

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
        let article = if arguments.len() == 1 { "the" } else { "this" };
        let mistyped = |wanted, found| {
            fail(wrong_type(&format!("{article} argument of `{}`", builtin.name()), wanted, found))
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
        let task = || self.callee(argument(0), 1).map_err(fail);
        match builtin {
            Builtin::Array => return self.new_array(argument(0), argument(1)).map_err(fail),
            Builtin::Length => return self.length(argument(0)).map_err(fail),
            Builtin::CpuMicroseconds => {
                return Ok(Value::count(sys::thread_cpu_time().as_micros() as usize));
            }
            Builtin::Print => self.engine.print(self.show(argument(0)) + "\n")?,
            Builtin::Phase => self.engine.ledger.phase(string(0)?),
            Builtin::Compile => self.order(Order::Compile(function(0)?)),
            Builtin::CompileUnannounced => self.order(Order::CompileUnannounced(function(0)?)),
            Builtin::CompileAs => {
                let (id, name) = (function(0)?, repeated(string(1)?, argument(2)).map_err(fail)?);
                self.order(Order::CompileAs(id, name));
            }
            Builtin::CallBack => return self.call_back(frame, pc, arguments),
            Builtin::Spawn => return self.spawn(pc, task()?, argument(1)),
            Builtin::Fork => return self.fork(pc, task()?, argument(1)),
            Builtin::Join => return self.join(pc, argument(0)),
            Builtin::Optimise => self.order(Order::Optimise(function(0)?)),
            Builtin::Free => self.order(Order::Free(function(0)?)),
            Builtin::Move => self.order(Order::Move(function(0)?)),
            Builtin::Compact => self.order(Order::Compact),
        }
        Ok(Value::NIL)
    }
}

fn repeated(text: &str, times: Value) -> Result<String, String> {
    let times = times.as_integer().ok_or_else(|| wrong_type("a count", "an integer", times))?;
    let fits = |times: &usize| (1..=MAX_NAME_BYTES).contains(&times.saturating_mul(text.len()));
    let times = usize::try_from(times).ok().filter(fits);
    Ok(text.repeat(times.ok_or_else(|| format!("a name has 1 to {MAX_NAME_BYTES} bytes"))?))
}
