//! The instructions that all kinds of AArch64 code share. Registers are given by number.

use dynasmrt::aarch64::Aarch64Relocation;
use dynasmrt::{DynamicLabel, DynasmApi};

use crate::arch::Settings;
use crate::arch::emitter::InstructionSet;
use crate::code::{FrameShape, Link};
use crate::ledger::Holder;

/// The frame of a function that has just been called.
pub(super) const CALLED: FrameShape = FrameShape::Frameless { size_bytes: 0 };
/// Of `b` and `bl`, the only instructions that are relocated.
pub(super) const REACH_BYTES: u32 = 128 << 20;
pub(super) const ARGUMENTS: [u8; 4] = [0, 1, 2, 3];

const B: u32 = 0x1400_0000;
const BL: u32 = 0x9400_0000;
/// `b.eq` over the next instruction.
const SKIP_IF: u32 = 0x5400_0040;
/// `cset x0, ne`: like the skip, it holds the opposite of its condition.
const SET_UNLESS: u32 = 0x9a9f_07e0;
/// The immediate of `add` and `cmp` is under this, and so is that of `ldr` and `str`, in words.
const IMMEDIATE_LIMIT: u32 = 1 << 12;

/// As instructions encode them. The lowest bit negates.
#[derive(Clone, Copy)]
pub(super) enum Condition {
    Equal = 0x0,
    NotEqual = 0x1,
    AboveOrEqual = 0x2,
    Negative = 0x4,
    Overflow = 0x6,
    Above = 0x8,
    GreaterOrEqual = 0xa,
    Less = 0xb,
    Greater = 0xc,
    LessOrEqual = 0xd,
}

impl Condition {
    fn opposite(self) -> u32 {
        self as u32 ^ 1
    }
}

pub(super) type Emitter<'a> = crate::arch::emitter::Emitter<'a, Isa>;

pub(super) struct Isa;

impl InstructionSet for Isa {
    type Relocation = Aarch64Relocation;

    const CALLED: FrameShape = CALLED;
    const REACH_BYTES: u32 = REACH_BYTES;

    fn jump_target(offset: u32, instruction: u32) -> u32 {
        offset.wrapping_add_signed((instruction << 6) as i32 >> 4)
    }
}

impl Emitter<'_> {
    /// Saves the frame pointer and the link register.
    pub(super) fn push_frame(&mut self) {
        asm!(self; stp x29, x30, [sp, -16]!);
        self.pushed(16);
    }

    pub(super) fn link_frame(&mut self) {
        self.push_frame();
        asm!(self; mov x29, sp);
        self.frame(FrameShape::Linked);
    }

    pub(super) fn pop_frame(&mut self) {
        asm!(self; ldp x29, x30, [sp], 16);
        self.frame(CALLED);
    }

    /// Pushes an even number of registers.
    pub(super) fn push(&mut self, registers: &[u8]) {
        for &[first, second] in registers.as_chunks().0 {
            asm!(self; stp X(first), X(second), [sp, -16]!);
            self.pushed(16);
        }
    }

    /// Undoes a [`push`](Self::push) of the same list.
    pub(super) fn pop(&mut self, registers: &[u8]) {
        for &[first, second] in registers.as_chunks().0.iter().rev() {
            asm!(self; ldp X(first), X(second), [sp], 16);
            self.pushed(-16);
        }
    }

    /// Leaves the flags as they are.
    pub(super) fn constant(&mut self, into: u8, word: u64) {
        let (negative, lowest) = ((word as i64) < 0, u32::from(word as u16));
        if negative {
            asm!(self; movn X(into), lowest ^ 0xffff);
        } else {
            asm!(self; movz X(into), lowest);
        }
        for shift in [16_u32, 32, 48] {
            let half = u32::from((word >> shift) as u16);
            if half != if negative { 0xffff } else { 0 } {
                asm!(self; movk X(into), half, lsl shift);
            }
        }
    }

    /// Writes `into` in one instruction, whatever the amount.
    pub(super) fn add(&mut self, into: u8, base: u8, amount: u32) {
        if amount < IMMEDIATE_LIMIT {
            asm!(self; add XSP(into), XSP(base), amount);
        } else {
            self.constant(16, amount.into());
            asm!(self; add X(into), X(base), x16);
        }
    }

    /// Compares the low half of a register.
    pub(super) fn compare_low(&mut self, register: u8, with: u32) {
        if with < IMMEDIATE_LIMIT {
            asm!(self; cmp WSP(register), with);
        } else {
            self.constant(16, with.into());
            asm!(self; cmp W(register), w16);
        }
    }

    pub(super) fn load_word(&mut self, into: u8, base: u8, index: u32) {
        if index < IMMEDIATE_LIMIT {
            asm!(self; ldr X(into), [XSP(base), 8 * index]);
        } else {
            self.constant(16, index.into());
            asm!(self; ldr X(into), [XSP(base), x16, lsl 3]);
        }
    }

    pub(super) fn store_word(&mut self, from: u8, base: u8, index: u32) {
        if index < IMMEDIATE_LIMIT {
            asm!(self; str X(from), [XSP(base), 8 * index]);
        } else {
            self.constant(16, index.into());
            asm!(self; str X(from), [XSP(base), x16, lsl 3]);
        }
    }

    /// Sets the witness from the call path that the caller passed.
    pub(super) fn claim_witness(&mut self, from: Holder) {
        if let Settings { witness: true, id, .. } = self.settings {
            self.hand_over(from, |emitter| emitter.add(21, 3, id));
        }
    }

    pub(super) fn jump(&mut self, label: DynamicLabel) {
        self.jumps.push(self.offset());
        asm!(self; b =>label);
    }

    /// A conditional branch reaches only 1 MiB, and slow paths are at the cache's other end. So it
    /// skips a plain branch, which reaches all of the cache.
    pub(super) fn jump_if(&mut self, condition: Condition, label: DynamicLabel) {
        self.assembler.push_u32(SKIP_IF | condition.opposite());
        self.jump(label);
    }

    /// `cset x0, condition`
    pub(super) fn set_x0_if(&mut self, condition: Condition) {
        self.assembler.push_u32(SET_UNLESS | condition.opposite() << 12);
    }

    /// `bl link`
    pub(super) fn call(&mut self, link: Link) {
        self.relocate_next(link);
        self.assembler.push_u32(BL);
    }

    /// `b link`
    pub(super) fn leave_for(&mut self, link: Link) {
        self.relocate_next(link);
        self.assembler.push_u32(B);
    }

    /// Calls a function of the runtime. It keeps `x21`, so the witness needs no hand-over.
    pub(super) fn call_runtime(&mut self, address: u64) {
        self.constant(16, address);
        asm!(self; blr x16);
    }
}
