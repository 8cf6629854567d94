//! Finds a sample's callers from a copy of its stack, by the JIT's unwind rules.

use super::Resolved;
use crate::read::unwind::{Base, Frame};
use crate::{Sample, StackCopy};

struct Registers {
    stack_pointer: u64,
    frame_pointer: u64,
    /// Known only in the innermost frame: every call overwrites it.
    link: Option<u64>,
}

impl Sample {
    /// The return addresses, innermost first, as in [`Sample::callers`] but found by the unwind rules
    /// of the code at each address, so that code needs no frame pointers.
    ///
    /// The list ends with the first address that has no rule, which is usually the first outside
    /// generated code; or where [`Sample::stack`] ends; or at [`Sample::MAX_CALLERS`].
    pub fn unwind<'a>(&self, code_at: impl Fn(u64) -> Option<Resolved<'a>>) -> Vec<u64> {
        let frame_at = |address| code_at(address)?.frame();
        self.stack.as_ref().map_or_else(Vec::new, |stack| stack.callers(self.address, frame_at))
    }
}

impl StackCopy {
    /// `address` is where the thread was.
    pub(crate) fn callers(
        &self,
        mut address: u64,
        mut frame_at: impl FnMut(u64) -> Option<Frame>,
    ) -> Vec<u64> {
        let mut callers = Vec::new();
        let mut registers = Registers {
            stack_pointer: self.stack_pointer,
            frame_pointer: self.frame_pointer,
            link: Some(self.link_register),
        };
        while callers.len() < Sample::MAX_CALLERS
            && let Some(frame) = frame_at(address)
            && let Some(return_address) = registers.leave(frame, self)
        {
            callers.push(return_address);
            // A call can be the last instruction of its rule, or of its code.
            address = return_address.wrapping_sub(1);
        }
        callers
    }
}

impl Registers {
    /// Becomes the caller's registers, and gives the return address.
    fn leave(&mut self, frame: Frame, stack: &StackCopy) -> Option<u64> {
        let base = match frame.cfa_base {
            Base::StackPointer => self.stack_pointer,
            Base::FramePointer => self.frame_pointer,
        };
        let cfa = base.checked_add_signed(frame.cfa_offset)?;
        let return_address = match frame.return_address {
            // A frame that holds something cannot be empty, so a wrong rule cannot loop.
            Some(offset) if cfa > self.stack_pointer => stack.word(cfa.checked_add_signed(offset)?),
            None if cfa >= self.stack_pointer => self.link,
            _ => None,
        }?;
        if let Some(offset) = frame.saved_frame_pointer {
            let slot = cfa.checked_add_signed(offset)?;
            // Compilers leave this rule standing after an epilogue has popped the register.
            if slot >= self.stack_pointer {
                self.frame_pointer = stack.word(slot)?;
            }
        }
        (self.stack_pointer, self.link) = (cfa, None);
        Some(return_address)
    }
}
