//! Takes over a call that generated code has left at an exit.

use super::{Frame, Thread};
use crate::bytecode::{Op, Pc};
use crate::code::{ExitCause, ExitId, InlinedCall};
use crate::threads::Ran;
use crate::value::Value;

impl Thread<'_> {
    /// Runs the rest of the call, whose frame this is.
    pub(crate) fn resume(&self, frame: Frame<'_>, exit: ExitId) -> Ran<Value> {
        let pc = self.finish_inlined_calls(frame, exit)?;
        self.interpret(frame, self.engine.bytecode.function_at(pc), pc)
    }

    /// Runs the rest of each inlined call that was under way, from the innermost out. Gives the op
    /// at which the outermost function goes on.
    #[cold]
    pub(super) fn finish_inlined_calls(&self, frame: Frame<'_>, exit: ExitId) -> Ran<Pc> {
        let bytecode = self.engine.bytecode;
        let jit = self.engine.jit.as_ref().expect("only generated code has exits");
        let (code, exit) = jit.take_exit(&self.engine.world, exit);
        let mut pc = exit.pc;
        // From a loop's head the interpreter would go straight back to the code that just gave up.
        if exit.cause == ExitCause::NearLimit && matches!(bytecode.op(pc), Op::LoopHead) {
            self.poll()?;
            pc += 1;
        }

        let call_at = |index: Option<u32>| Some(code.machine.inlined_calls[index? as usize]);
        let calls = std::iter::successors(call_at(exit.inline), |call| call_at(call.parent));
        let caller_slots =
            |call: InlinedCall| bytecode.function(bytecode.function_at(call.pc)).frame_slots;
        let mut base: u32 = calls.clone().map(caller_slots).sum();
        for call in calls {
            let result = self.interpret(frame.after(base), call.callee, pc)?;
            let Op::Call { to, .. } = bytecode.op(call.pc) else {
                unreachable!("a call was inlined")
            };
            base -= caller_slots(call);
            frame.after(base).set(*to, result);
            pc = call.pc + 1;
        }
        Ok(pc)
    }
}
