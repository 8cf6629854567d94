//! The baseline tier's frames and calls. The ops themselves are in `fast_paths`.

use dynasmrt::DynamicLabel;
use dynasmrt::x64::Rq;

use super::emitter::{Condition, Isa};
use super::windows::Step;
use crate::arch::baseline::Templates;
use crate::bytecode::{Op, Pc};
use crate::code::{Link, Service, Stub};
use crate::ledger::Holder;
use crate::threads::{PATH_CACHE_BITS, PATH_HASH_FACTOR};
use crate::value::Value;

pub(super) type Baseline<'a> = crate::arch::baseline::Baseline<'a, Isa>;

impl Baseline<'_> {
    /// The frame or record is in `frame_arg` already.
    pub(super) fn call(&mut self, link: Link) {
        let (witness, (witness_slot, path_slot)) = (self.emitter.settings.witness, self.slots());
        if witness {
            asm!(self.emitter; mov path_arg, [rsp + path_slot]);
        }
        self.emitter.call(link);
        if witness {
            self.emitter
                .hand_over(Holder::Callee, |emitter| asm!(emitter; mov r15, [rsp + witness_slot]));
        }
    }

    /// With the witness on, the frame holds the function's own witness and its call path.
    fn slots(&self) -> (i32, i32) {
        let first = self.emitter.call_area_bytes();
        (first, first + 8)
    }

    /// The end of the frame: padding that keeps the stack aligned, those slots, and the call area.
    fn scratch_bytes(&self) -> i32 {
        let settings = self.emitter.settings;
        let padding = 8 * i32::from(!settings.frame_pointers);
        padding + 16 * i32::from(settings.witness) + self.emitter.call_area_bytes()
    }

    fn find_path(&mut self) {
        let ((witness_slot, path_slot), (miss, found)) = (self.slots(), self.path_miss());
        asm!(self.emitter
            ; mov [rsp + witness_slot], r15
            ; mov rax, QWORD PATH_HASH_FACTOR as i64
            ; imul rax, r15
            ; shr rax, (u64::BITS - PATH_CACHE_BITS) as i8
            ; shl rax, 4
            ; cmp r15, [r14 + rax + context!(path_cache)]
        );
        self.emitter.jump_if(Condition::NotEqual, miss);
        asm!(self.emitter
            ; mov rax, [r14 + rax + context!(path_cache) + 8]
            ; =>found
            ; mov [rsp + path_slot], rax
        );
    }
}

impl Templates for Baseline<'_> {
    fn prologue(&mut self) {
        let (scratch_bytes, emitter) = (self.scratch_bytes(), &mut self.emitter);
        emitter.begin_function();
        emitter.claim_witness(Holder::Caller);
        if emitter.settings.frame_pointers {
            emitter.link_frame();
        }
        asm!(emitter; push rbx);
        emitter.built(Step::Push(Rq::RBX as u8));
        asm!(emitter; push r14);
        emitter.built(Step::Push(Rq::R14 as u8));
        emitter.allocate(scratch_bytes);
        asm!(emitter; mov rbx, frame_arg; mov r14, context_arg);
        if emitter.settings.witness {
            self.find_path();
        }
    }

    fn epilogue(&mut self) {
        let (scratch_bytes, emitter) = (self.scratch_bytes(), &mut self.emitter);
        emitter.release(scratch_bytes);
        asm!(emitter; pop r14);
        emitter.pushed(-8);
        asm!(emitter; pop rbx);
        emitter.pushed(-8);
        if emitter.settings.frame_pointers {
            emitter.unlink_frame();
        }
        asm!(emitter; ret);
    }

    fn op(&mut self, pc: Pc, op: &Op) {
        self.fast_path(pc, op);
    }

    fn count_down(&mut self, address: u64, amount: i32, expired: DynamicLabel) {
        asm!(self.emitter; mov rax, QWORD address as i64; sub DWORD [rax], amount);
        self.emitter.jump_if(Condition::Sign, expired);
    }

    fn jump(&mut self, label: DynamicLabel) {
        self.emitter.jump(label);
    }

    fn jump_if_no_value(&mut self, label: DynamicLabel) {
        asm!(self.emitter; cmp al, Value::STOPPED.0 as i8);
        self.emitter.jump_if(Condition::Equal, label);
    }

    fn invert_integer(&mut self, otherwise: DynamicLabel) {
        asm!(self.emitter; test al, 1);
        self.emitter.jump_if(Condition::NotEqual, otherwise);
        let truth_bit = (Value::TRUE.0 ^ Value::FALSE.0) as i8;
        asm!(self.emitter; xor rax, BYTE truth_bit; imul rax, rax, BYTE -1; sub rax, 2);
    }

    /// Without a REX.W prefix, Windows does not take it for a tail call.
    fn jump_to_loop_target(&mut self) {
        asm!(self.emitter; jmp QWORD [r14 + context!(loop_target)]);
    }

    fn set_number(&mut self, number: u32) {
        asm!(self.emitter; mov number_arg32, number as i32);
    }

    fn set_result(&mut self, word: u64) {
        asm!(self.emitter; mov rax, QWORD word as i64);
    }

    fn call_wrapper(&mut self, service: Service) {
        asm!(self.emitter; mov frame_arg, rbx; mov context_arg, r14);
        self.call(Link::Stub(Stub::Wrapper(service)));
    }

    fn call_resume(&mut self) {
        asm!(self.emitter
            ; lea frame_arg, [rbx + 8 * self.function.frame_slots as i32]
            ; mov context_arg, r14
            ; mov number_arg, rax
        );
        self.call(Link::Stub(Stub::Wrapper(Service::Resume)));
    }

    fn extend_path(&mut self) {
        asm!(self.emitter; mov frame_arg, r14; mov context_arg, r15);
        self.emitter.call_runtime(self.emitter.settings.runtime.extend_path);
    }
}
