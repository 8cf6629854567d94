//! What Cranelift does not say about its own AArch64 code.
//!
//! In a large function it may put a jump and an island of far branches between any two
//! instructions, so these look for single instructions and not for sequences.

use super::emitter::CALLED;
use crate::arch::architecture::CRANELIFT_CHANGED;
use crate::code::{FrameRule, FrameShape};

/// `stp x29, x30, [sp, #-16]!; mov x29, sp`
const PROLOGUE: [u32; 2] = [0xa9bf_7bfd, 0x9100_03fd];
/// `ldp x29, x30, [sp], #16`
const POP_FRAME: u32 = 0xa8c1_7bfd;
const RET: u32 = 0xd65f_03c0;
/// `mov x21, x0`, and the bits that name another source.
const WRITE_WITNESS: u32 = 0xaa00_03f5;
const SOURCE_MASK: u32 = 31 << 16;

pub(super) fn instructions(bytes: &[u8]) -> impl Iterator<Item = u32> + Clone {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word))
}

pub(super) fn frame_rules(bytes: &[u8]) -> Vec<FrameRule> {
    let all = instructions(bytes);
    assert!(all.clone().take(2).eq(PROLOGUE), "{CRANELIFT_CHANGED}");
    let count = |wanted| all.clone().filter(|&instruction| instruction == wanted).count();
    assert!(count(POP_FRAME) == count(RET), "{CRANELIFT_CHANGED}");
    let body = all.clone().skip(1).zip(all.skip(2)).map(|(previous, instruction)| {
        if previous == POP_FRAME || instruction == RET { CALLED } else { FrameShape::Linked }
    });
    let frames = [CALLED, FrameShape::Frameless { size_bytes: 16 }].into_iter().chain(body);
    let rules = frames.zip((0..).step_by(4)).map(|(frame, offset)| FrameRule { offset, frame });
    let mut rules: Vec<_> = rules.collect();
    rules.dedup_by_key(|rule| rule.frame);
    rules
}

pub(super) fn witness_write_end(bytes: &[u8]) -> Option<u32> {
    let index = instructions(bytes).position(|word| word & !SOURCE_MASK == WRITE_WITNESS)?;
    Some(4 * (index as u32 + 1))
}
