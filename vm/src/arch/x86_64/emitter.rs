//! An assembler that also keeps the tables which go with the code.

use dynasmrt::x64::{Rq, X64Relocation};
use dynasmrt::{DynamicLabel, DynasmApi, VecAssembler};

use crate::arch::Settings;
use crate::bytecode::Pc;
use crate::code::{FrameRule, FrameShape, Link, MachineCode, Origin, Relocation, Target};
use crate::ledger::{HandOver, Holder};
use crate::runtime::meter;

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

pub(super) struct Emitter<'a> {
    pub assembler: VecAssembler<X64Relocation>,
    pub settings: Settings<'a>,
    pub code: MachineCode,
    /// The offsets of jumps' displacements, which need relocating if they cross to the other part.
    jumps: Vec<u32>,
    cold_start: Option<u32>,
}

impl<'a> Emitter<'a> {
    pub(super) fn new(settings: Settings<'a>) -> Self {
        let (assembler, code) = (VecAssembler::new(0), MachineCode::default());
        let mut emitter = Self { assembler, settings, code, jumps: Vec::new(), cold_start: None };
        emitter.frame(FrameShape::CALLED);
        emitter
    }

    pub(super) fn offset(&self) -> u32 {
        self.assembler.offset().0 as u32
    }

    pub(super) fn label(&mut self) -> DynamicLabel {
        self.assembler.new_dynamic_label()
    }

    pub(super) fn start_cold_part(&mut self) {
        self.cold_start = Some(self.offset());
    }

    /// States how the frame looks from here on.
    pub(super) fn frame(&mut self, frame: FrameShape) {
        let offset = self.offset();
        let rules = &mut self.code.frame_rules;
        rules.pop_if(|last| last.offset == offset);
        if rules.last().is_none_or(|last| last.frame != frame) {
            rules.push(FrameRule { offset, frame });
        }
    }

    /// States which op the code from here on is for.
    pub(super) fn origin(&mut self, pc: Pc) {
        let offset = self.offset();
        let origins = &mut self.code.origins;
        origins.pop_if(|last| last.offset == offset);
        if origins.last().is_none_or(|last| last.pc != pc) {
            origins.push(Origin { offset, pc, inline: None });
        }
    }

    pub(super) fn link_frame(&mut self) {
        asm!(self; push rbp);
        self.frame(FrameShape::Frameless { size_bytes: 16 });
        asm!(self; mov rbp, rsp);
        self.frame(FrameShape::Linked);
    }

    pub(super) fn unlink_frame(&mut self) {
        asm!(self; pop rbp);
        self.frame(FrameShape::CALLED);
    }

    /// States that the stack pointer has just gone down by this much.
    pub(super) fn pushed(&mut self, bytes: i32) {
        if let FrameShape::Frameless { size_bytes } = self.current_frame() {
            self.frame(FrameShape::Frameless { size_bytes: size_bytes.strict_add_signed(bytes) });
        }
    }

    pub(super) fn current_frame(&self) -> FrameShape {
        self.code.frame_rule_at(self.offset()).frame
    }

    /// Marks what `emit` emits as running under other code's witness.
    pub(super) fn hand_over(&mut self, holder: Holder, emit: impl FnOnce(&mut Self)) {
        let start = self.offset();
        emit(self);
        if self.settings.witness {
            self.code.hand_overs.push(HandOver { offsets: start..self.offset(), holder });
        }
    }

    /// Sets the witness from the call path that the caller passed.
    pub(super) fn claim_witness(&mut self, from: Holder) {
        if let Settings { witness: true, id, .. } = self.settings {
            self.hand_over(from, |emitter| asm!(emitter; lea r15, [rcx + id as i32]));
        }
    }

    pub(super) fn jump(&mut self, label: DynamicLabel) {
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
        self.code
            .relocations
            .push(Relocation { offset: self.offset(), target: Target::Link(link) });
        self.assembler.push_i32(0);
    }

    /// Calls a function of the runtime. It keeps `r15`, so the witness needs no hand-over.
    pub(super) fn call_host(&mut self, address: u64) {
        asm!(self; mov rax, QWORD address as i64; call rax);
    }

    /// The same, for work whose time belongs to no generated function.
    pub(super) fn call_runtime(&mut self, address: u64) {
        self.mark(meter::ENTER_RUNTIME);
        self.call_host(address);
        self.mark(meter::LEAVE);
    }

    /// Tells the meter, if there is one. It needs an aligned stack, and keeps arguments and result.
    pub(super) fn mark(&mut self, mark: u32) {
        const KEPT: [Rq; 4] = [Rq::RAX, Rq::RDI, Rq::RSI, Rq::RDX];
        let Some(meter) = self.settings.runtime.meter else { return };
        for register in KEPT {
            asm!(self; push Rq(register));
            self.pushed(8);
        }
        asm!(self; mov edi, mark as i32);
        self.call_host(meter);
        for register in KEPT.into_iter().rev() {
            asm!(self; pop Rq(register));
            self.pushed(-8);
        }
    }

    pub(super) fn finish(self) -> MachineCode {
        let end = self.offset();
        let Self { assembler, mut code, jumps, cold_start, .. } = self;
        let cold_start = cold_start.unwrap_or(end);
        code.bytes = assembler.finalize().expect("every label is defined");
        code.cold_bytes = end - cold_start;
        code.frame_rules.retain(|rule| rule.offset < end);
        code.origins.retain(|origin| origin.offset < end);
        for offset in jumps {
            let field = code.bytes[offset as usize..].first_chunk().expect("a jump has a field");
            let target = (offset + DISPLACEMENT_BYTES).wrapping_add(u32::from_le_bytes(*field));
            if (offset < cold_start) != (target < cold_start) {
                code.relocations
                    .push(Relocation { offset, target: Target::Own { offset: target } });
            }
        }
        code
    }
}
