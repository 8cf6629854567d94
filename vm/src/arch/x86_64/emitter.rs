//! The instructions that all kinds of x86-64 code share.

use dynasmrt::x64::{Rq, X64Relocation};
use dynasmrt::{DynamicLabel, DynasmApi};

use super::windows::{Prologues, SHADOW_BYTES, Step};
use crate::arch::Settings;
use crate::arch::emitter::InstructionSet;
use crate::code::{FrameShape, Link, MachineCode};
use crate::ledger::Holder;
use crate::sys::Abi;

/// The frame of a function that has just been called.
pub(super) const CALLED: FrameShape = FrameShape::Frameless { size_bytes: 8 };
pub(super) const REACH_BYTES: u32 = 1 << 31;
const DISPLACEMENT_BYTES: u32 = 4;

/// The conditions of `jcc` and `setcc`, as the instructions encode them.
#[derive(Clone, Copy)]
pub(super) enum Condition {
    Overflow = 0x0,
    AboveOrEqual = 0x3,
    Equal = 0x4,
    NotEqual = 0x5,
    Above = 0x7,
    Sign = 0x8,
    Less = 0xc,
    GreaterOrEqual = 0xd,
    LessOrEqual = 0xe,
    Greater = 0xf,
}

pub(super) type Emitter<'a> = crate::arch::emitter::Emitter<'a, Isa>;

pub(super) struct Isa {
    pub abi: Abi,
    prologues: Prologues,
}

impl Isa {
    pub(super) fn new(abi: Abi) -> Self {
        Self { abi, prologues: Prologues::default() }
    }

    /// Where the frame, the context, the number and the call path are passed.
    pub(super) fn arguments(&self) -> [Rq; 4] {
        match self.abi {
            Abi::Unix => [Rq::RDI, Rq::RSI, Rq::RDX, Rq::RCX],
            Abi::Windows => [Rq::RCX, Rq::RDX, Rq::R8, Rq::R9],
        }
    }
}

impl InstructionSet for Isa {
    type Relocation = X64Relocation;

    const CALLED: FrameShape = CALLED;
    const REACH_BYTES: u32 = REACH_BYTES;

    fn jump_target(offset: u32, field: u32) -> u32 {
        (offset + DISPLACEMENT_BYTES).wrapping_add(field)
    }

    fn complete(self, code: &mut MachineCode) {
        if self.abi == Abi::Windows {
            code.function_entries = self.prologues.entries(code.parts());
        }
    }
}

impl Emitter<'_> {
    /// States that there is no frame here, whatever the code before had.
    pub(super) fn begin_function(&mut self) {
        self.frame(CALLED);
        let offset = self.offset();
        self.isa.prologues.begin(offset);
    }

    /// States what the instruction just before, of a prologue, has done.
    pub(super) fn built(&mut self, step: Step) {
        let offset = self.offset();
        self.isa.prologues.add(offset, step);
        self.pushed(step.stack_bytes() as i32);
    }

    pub(super) fn link_frame(&mut self) {
        asm!(self; push rbp);
        self.built(Step::Push(Rq::RBP as u8));
        asm!(self; mov rbp, rsp);
        self.frame(FrameShape::Linked);
    }

    pub(super) fn unlink_frame(&mut self) {
        asm!(self; pop rbp);
        self.frame(CALLED);
    }

    /// Ends a prologue. No frame of ours comes near a page, so none needs a stack probe.
    pub(super) fn allocate(&mut self, bytes: i32) {
        if bytes > 0 {
            asm!(self; sub rsp, bytes);
            self.built(Step::Allocate(bytes as u32));
        }
    }

    /// Begins an epilogue.
    pub(super) fn release(&mut self, bytes: i32) {
        if bytes > 0 {
            asm!(self; add rsp, bytes);
            self.pushed(-bytes);
        }
    }

    /// What a frame that calls must end in: on Windows, the callee's shadow space.
    pub(super) fn call_area_bytes(&self) -> i32 {
        if self.isa.abi == Abi::Windows { SHADOW_BYTES } else { 0 }
    }

    /// Sets the witness from the call path that the caller passed.
    pub(super) fn claim_witness(&mut self, from: Holder) {
        if let Settings { witness: true, id, .. } = self.settings {
            self.hand_over(from, |emitter| asm!(emitter; lea r15, [path_arg + id as i32]));
        }
    }

    pub(super) fn jump(&mut self, label: DynamicLabel) {
        if self.isa.abi == Abi::Windows && self.cold_start.is_some() {
            // Windows takes a `jmp` out of a table entry for a tail call, with the frame gone.
            asm!(self; cmp eax, eax);
            return self.jump_if(Condition::Equal, label);
        }
        asm!(self; jmp =>label);
        self.jumps.push(self.offset() - DISPLACEMENT_BYTES);
    }

    pub(super) fn jump_if(&mut self, condition: Condition, label: DynamicLabel) {
        match condition {
            Condition::Overflow => asm!(self; jo =>label),
            Condition::AboveOrEqual => asm!(self; jae =>label),
            Condition::Equal => asm!(self; je =>label),
            Condition::NotEqual => asm!(self; jne =>label),
            Condition::Above => asm!(self; ja =>label),
            Condition::Sign => asm!(self; js =>label),
            Condition::Less => asm!(self; jl =>label),
            Condition::GreaterOrEqual => asm!(self; jge =>label),
            Condition::LessOrEqual => asm!(self; jle =>label),
            Condition::Greater => asm!(self; jg =>label),
        }
        self.jumps.push(self.offset() - DISPLACEMENT_BYTES);
    }

    /// `setcc al`
    pub(super) fn set_al_if(&mut self, condition: Condition) {
        self.assembler.extend([0x0f, 0x90 | condition as u8, 0xc0]);
    }

    /// `call link`
    pub(super) fn call(&mut self, link: Link) {
        self.assembler.push(0xe8);
        self.displacement(link);
    }

    /// `jcc link`
    pub(super) fn leave_if(&mut self, condition: Condition, link: Link) {
        self.assembler.extend([0x0f, 0x80 | condition as u8]);
        self.displacement(link);
    }

    fn displacement(&mut self, link: Link) {
        self.relocate_next(link);
        self.assembler.push_i32(0);
    }

    /// Calls a function of the runtime. It keeps `r15`, so the witness needs no hand-over.
    pub(super) fn call_runtime(&mut self, address: u64) {
        asm!(self; mov rax, QWORD address as i64; call rax);
    }
}
