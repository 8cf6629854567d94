//! The registers of one frame, and how they become its caller's.

use crate::formats::recording::StackCopy;
use crate::formats::unwind::{Base, Frame, InstructionSet};

/// The fewest bits that Linux gives an address on AArch64.
const MIN_ADDRESS_BITS: u32 = 39;

#[derive(Clone, Copy)]
pub(super) struct Registers {
    pub(super) stack_pointer: u64,
    pub(super) frame_pointer: u64,
    /// Known only in an interrupted frame: every call overwrites it.
    pub(super) link: u64,
    /// By the sample or by a signal, and not in a call.
    pub(super) is_interrupted: bool,
    /// AArch64 signs a return address in the bits above these.
    pub(super) address_mask: u64,
}

/// What came of leaving a frame.
pub(super) enum Left {
    /// This return address. 0 ends a chain of frame pointers.
    For(u64),
    Root,
    Lost,
}

impl Registers {
    pub(super) fn of(stack: &StackCopy, address: u64) -> Self {
        let &StackCopy { stack_pointer, frame_pointer, link_register: link, .. } = stack;
        let unused_bits = (stack_pointer | address).leading_zeros().min(64 - MIN_ADDRESS_BITS);
        let address_mask = if link == 0 { u64::MAX } else { u64::MAX >> unused_bits };
        Self { stack_pointer, frame_pointer, link, is_interrupted: true, address_mask }
    }

    pub(super) fn leave(&mut self, frame: Frame, stack: &StackCopy) -> Left {
        if frame == Frame::CHAINED && self.frame_pointer == 0 {
            return Left::For(0);
        }
        self.return_address(frame, stack).map_or(Left::Lost, Left::For)
    }

    fn return_address(&mut self, frame: Frame, stack: &StackCopy) -> Option<u64> {
        let base = match frame.cfa_base {
            Base::StackPointer => self.stack_pointer,
            Base::FramePointer => self.frame_pointer,
        };
        let cfa = base.checked_add_signed(frame.cfa_offset)?;
        let return_address = match frame.return_address {
            // A frame that holds something cannot be empty, so a wrong rule cannot loop.
            Some(offset) if cfa > self.stack_pointer => stack.word(cfa.checked_add_signed(offset)?),
            None if cfa >= self.stack_pointer && self.is_interrupted => Some(self.link),
            _ => None,
        }?;
        if let Some(offset) = frame.saved_frame_pointer {
            let slot = cfa.checked_add_signed(offset)?;
            // Compilers leave this rule standing after an epilogue has popped the register.
            if slot >= self.stack_pointer {
                self.frame_pointer = stack.word(slot)?;
            }
        }
        (self.stack_pointer, self.is_interrupted) = (cfa, false);
        Some(return_address & self.address_mask)
    }

    /// Takes the registers that Linux saved for a signal. Gives one past the interrupted address.
    pub(super) fn leave_signal(
        &mut self,
        instruction_set: InstructionSet,
        stack: &StackCopy,
    ) -> Left {
        // The instruction, stack and frame pointers and the link register, in `ucontext_t` or `rt_sigframe`.
        let offsets: &[u64] = match instruction_set {
            InstructionSet::X86_64 => &[168, 160, 120],
            InstructionSet::AArch64 => &[568, 560, 544, 552],
        };
        let saved =
            offsets.iter().map(|offset| stack.word(self.stack_pointer.checked_add(*offset)?));
        let Some(saved) = saved.collect::<Option<Vec<_>>>() else { return Left::Lost };
        (self.stack_pointer, self.frame_pointer) = (saved[1], saved[2]);
        (self.link, self.is_interrupted) = (saved.get(3).copied().unwrap_or(0), true);
        Left::For(saved[0].wrapping_add(1))
    }
}
