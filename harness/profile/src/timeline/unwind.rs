//! Finds a sample's callers from a copy of its stack, by the JIT's unwind rules.

use super::Timeline;
use crate::read::unwind::{Base, Frame};
use crate::{Sample, StackCopy};

struct Registers {
    stack_pointer: u64,
    frame_pointer: u64,
    /// Known only in the innermost frame: every call overwrites it.
    link: Option<u64>,
}

impl Timeline {
    /// The return addresses of `sample`, innermost first, as in [`Sample::callers`] but found by
    /// unwind rules, so that code needs no frame pointers. Each frame gets the rule that held at the
    /// sample's time.
    ///
    /// The list ends with the first address that has no rule, which is usually the first outside
    /// generated code; or where [`Sample::stack`] ends; or at [`Sample::MAX_CALLERS`].
    pub fn unwind(&self, sample: &Sample) -> Vec<u64> {
        let mut callers = Vec::new();
        let Some(stack) = &sample.stack else { return callers };
        let mut registers = Registers {
            stack_pointer: stack.stack_pointer,
            frame_pointer: stack.frame_pointer,
            link: Some(stack.link_register),
        };
        let mut address = sample.address;
        while callers.len() < Sample::MAX_CALLERS
            && let Some(code) = self.resolve(sample.pid, sample.time_ns, address)
            && let Some(frame) = code.frame()
            && let Some(return_address) = registers.leave(frame, stack)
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
