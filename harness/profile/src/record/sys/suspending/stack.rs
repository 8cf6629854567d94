//! Reads the stack of a stopped thread, without trusting its registers.

use std::ops::Range;

use super::{Process, Registers};

/// Frames that lie further up the stack are left out.
pub(super) const MAX_STACK_WORDS: usize = (1 << 20) / 8;
/// Each read is a system call, so the first takes what most stacks need.
const FIRST_READ_WORDS: usize = 1024;
/// A frame record is the caller's frame pointer, then the return address.
const FRAME_RECORD_BYTES: u64 = 16;

/// The part of a stack that is in use. It is copied as it is needed.
pub(crate) struct Stack<'a, P> {
    process: &'a P,
    start: u64,
    /// As long as what may be read.
    words: &'a mut [u64],
    copied_words: usize,
}

impl<'a, P: Process> Stack<'a, P> {
    pub(super) fn new(process: &'a P, in_use: Range<u64>, room: &'a mut [u64]) -> Self {
        let count = (in_use.end.saturating_sub(in_use.start) / 8).min(room.len() as u64);
        Self { process, start: in_use.start, words: &mut room[..count as usize], copied_words: 0 }
    }

    /// Up to `count` words from the stack pointer.
    pub(super) fn top(&mut self, count: usize) -> &[u64] {
        let count = count.min(self.words.len());
        if count > self.copied_words {
            let end = (2 * count).max(FIRST_READ_WORDS).min(self.words.len());
            let address = self.start + 8 * self.copied_words as u64;
            if self.process.read(address, &mut self.words[self.copied_words..end]) {
                self.copied_words = end;
            }
        }
        &self.words[..count.min(self.copied_words)]
    }

    pub(crate) fn word(&mut self, address: u64) -> Option<u64> {
        let offset = address.checked_sub(self.start).filter(|at| at.is_multiple_of(8))?;
        let index = usize::try_from(offset / 8).ok().filter(|&index| index < self.words.len())?;
        self.top(index + 1).get(index).copied()
    }

    /// The caller's registers, going by the frame pointer.
    pub(super) fn caller_by_frame_pointer(&mut self, registers: &Registers) -> Option<Registers> {
        let record = Some(registers.frame_pointer).filter(|&at| at >= registers.stack_pointer)?;
        let frame_pointer = self.word(record)?;
        let instruction_pointer = self.word(record + 8)? & P::ADDRESS_MASK;
        let stack_pointer = record + FRAME_RECORD_BYTES;
        Some(Registers { instruction_pointer, stack_pointer, frame_pointer, ..*registers })
    }

    /// The caller's registers, if the code has put nothing on the stack.
    pub(super) fn caller_of_leaf(&mut self, registers: &Registers) -> Option<Registers> {
        if registers.link_register != 0 {
            let instruction_pointer = registers.link_register & P::ADDRESS_MASK;
            return Some(Registers { instruction_pointer, ..*registers });
        }
        let instruction_pointer = self.word(registers.stack_pointer)?;
        let stack_pointer = registers.stack_pointer + 8;
        Some(Registers { instruction_pointer, stack_pointer, ..*registers })
    }
}
