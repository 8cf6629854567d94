//! Calls from the runtime into generated code.
#![allow(unsafe_code)]

use std::mem;
use std::sync::atomic::Ordering::Relaxed;

use super::Jit;
use crate::code::ExitId;
use crate::threads::{Context, Ran, Stopped};
use crate::value::Value;

/// How generated code came back.
pub(crate) enum Ending {
    Returned(Value),
    Exited(ExitId),
}

impl Jit<'_> {
    /// Runs the generated code at `address`, which the thread of `context` got since its last
    /// safepoint, on the frame of values at `frame_address`.
    pub(crate) fn enter(&self, context: &Context, frame_address: u64, address: u64) -> Ran<Ending> {
        type Trampoline = extern "C" fn(u64, &Context, u64, u64) -> Value;
        // SAFETY: this is the entry stub, which has that signature, keeps the registers that C
        // keeps, and stays in place for as long as `self` lives. The code that it calls checks
        // every type and bound, and writes only to the heap, the context and the stack of values.
        let trampoline: Trampoline = unsafe { mem::transmute(self.fixed.entry_address as usize) };
        let exit_witness = context.exit_witness.load(Relaxed);
        let result = trampoline(frame_address, context, address, self.entry_path(exit_witness));
        context.exit_witness.store(exit_witness, Relaxed);
        match result {
            Value::STOPPED => Err(Stopped),
            value => Ok(ExitId::from_word(value.0).map_or(Ending::Returned(value), Ending::Exited)),
        }
    }

    /// The call path goes on through the runtime, from the wrapper that left generated code.
    fn entry_path(&self, exit_witness: u64) -> u64 {
        let Some(entry_id) = self.fixed.entry_id else { return 0 };
        let outer = if exit_witness == 0 { 0 } else { self.paths.extend(exit_witness) };
        self.paths.extend(outer | u64::from(entry_id))
    }
}
