//! Finds a sample's callers in a copy of its stack.

mod epilogue;
mod registers;
mod tables;

use std::{iter, mem};

pub(crate) use self::epilogue::{EPILOGUE_BYTES, frame_by_epilogue};
use self::registers::{Left, Registers};
pub(crate) use self::tables::{Sections, Table};
use crate::formats::recording::{Sample, StackCopy, StackEnd};
use crate::formats::unwind::{Frame, InstructionSet};

const MAX_CALLERS: usize = 1024;

/// How to get from the code at an address to its caller.
#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    Rule(Frame),
    /// By a file's table, in which the code has this address.
    Table(&'a Table, u64),
    /// A signal handler returns to here.
    Signal(InstructionSet),
    /// The code's file cannot be read.
    Unknown,
    NoCode,
}

impl Step<'_> {
    fn follows_frame_pointer(self) -> bool {
        match self {
            Self::Rule(frame) => frame == Frame::CHAINED,
            Self::Table(table, address) => table.follows_frame_pointer(address),
            Self::Signal(_) | Self::Unknown | Self::NoCode => false,
        }
    }
}

/// Replaces a sample's copy of the stack with the callers that it shows. Where the copy runs out,
/// the callers that frame pointers gave go on, for as long as each function keeps one.
///
/// `step_at` gets an address inside an instruction, and whether that is a call in progress.
pub(crate) fn unwind<'a>(sample: &mut Sample, mut step_at: impl FnMut(u64, bool) -> Step<'a>) {
    let Some(stack) = sample.stack.take() else { return };
    let chain = mem::take(&mut sample.callers);
    let (mut address, chain) = match (sample.is_in_kernel, chain.split_first()) {
        (false, _) if stack.instruction_pointer == 0 => (sample.address, &chain[..]),
        (false, _) => (stack.instruction_pointer, &chain[..]),
        (true, Some((&entry, chain))) => {
            sample.callers.push(entry);
            (entry.wrapping_sub(1), chain)
        }
        (true, None) => return,
    };
    let (mut registers, callers) = (Registers::of(&stack, address), &mut sample.callers);
    sample.stack_end = loop {
        let step = step_at(address, !registers.is_interrupted);
        let left = match step {
            Step::Rule(frame) => registers.leave(frame, &stack),
            Step::Table(table, address) => table.leave(address, &mut registers, &stack),
            Step::Signal(instruction_set) => {
                // Nothing called the handler, so the byte before this is another function's.
                if let Some(last) = callers.last_mut().filter(|_| !registers.is_interrupted) {
                    *last = last.wrapping_add(1);
                }
                registers.leave_signal(instruction_set, &stack)
            }
            Step::Unknown => break StackEnd::Cut,
            Step::NoCode => {
                callers.pop();
                break StackEnd::Cut;
            }
        };
        match left {
            Left::For(0) => break StackEnd::EndOfChain,
            Left::For(_) if callers.len() == MAX_CALLERS => break StackEnd::Cut,
            Left::For(return_address) => {
                callers.push(return_address);
                // A call can be the last instruction of its rule, or of its code.
                address = return_address - 1;
            }
            Left::Root => break StackEnd::Root,
            Left::Lost
                if step.follows_frame_pointer()
                    && let Some(rest) = chain_from(&registers, &stack, chain) =>
            {
                break follow_chain(rest, callers, step_at);
            }
            Left::Lost => break StackEnd::Cut,
        }
    };
}

/// The return addresses in `chain`, from the record that the frame pointer is at.
fn chain_from<'a>(registers: &Registers, stack: &StackCopy, chain: &'a [u64]) -> Option<&'a [u64]> {
    let records = iter::successors(Some(stack.frame_pointer), |&record| stack.word(record));
    let index = records.take(chain.len()).position(|record| record == registers.frame_pointer)?;
    Some(&chain[index..])
}

fn follow_chain<'a>(
    chain: &[u64],
    callers: &mut Vec<u64>,
    mut step_at: impl FnMut(u64, bool) -> Step<'a>,
) -> StackEnd {
    for &return_address in chain {
        let step = step_at(return_address.wrapping_sub(1), true);
        if !matches!(step, Step::NoCode) {
            callers.push(return_address);
        }
        if !step.follows_frame_pointer() {
            return StackEnd::EndOfChain;
        }
    }
    StackEnd::Cut
}
