//! The baseline tier's frames and calls. The ops themselves are in `fast_paths`.

use dynasmrt::DynamicLabel;

use super::emitter::{CALLED, Condition, Isa};
use crate::arch::baseline::Templates;
use crate::bytecode::{Op, Pc};
use crate::code::{Link, Service, Stub};
use crate::ledger::Holder;
use crate::threads::{PATH_CACHE_BITS, PATH_HASH_FACTOR};
use crate::value::Value;

/// The registers of the function's frame of values and of the context.
pub(super) const FRAME: u8 = 19;
const CONTEXT: u8 = 20;

/// With the witness on, the frame ends in the function's own witness and its call path.
const WITNESS_SLOT: u32 = 0;
const PATH_SLOT: u32 = 8;

pub(super) type Baseline<'a> = crate::arch::baseline::Baseline<'a, Isa>;

impl Baseline<'_> {
    /// The frame or record is in `x0` already.
    pub(super) fn call(&mut self, link: Link) {
        let emitter = &mut self.emitter;
        if !emitter.settings.witness {
            return emitter.call(link);
        }
        asm!(emitter; ldr x3, [sp, PATH_SLOT]);
        emitter.call(link);
        emitter.hand_over(Holder::Callee, |emitter| asm!(emitter; ldr x21, [sp, WITNESS_SLOT]));
    }

    fn find_path(&mut self) {
        let (miss, found) = self.path_miss();
        asm!(self.emitter; str x21, [sp, -16]!);
        self.emitter.pushed(16);
        self.emitter.constant(9, PATH_HASH_FACTOR);
        asm!(self.emitter
            ; mul x9, x9, x21
            ; lsr x9, x9, u64::BITS - PATH_CACHE_BITS
            ; add x9, x20, x9, lsl 4
            ; ldp x9, x0, [x9, context!(path_cache)]
            ; cmp x9, x21
        );
        self.emitter.jump_if(Condition::NotEqual, miss);
        asm!(self.emitter; =>found; str x0, [sp, PATH_SLOT]);
    }
}

impl Templates for Baseline<'_> {
    fn prologue(&mut self) {
        let emitter = &mut self.emitter;
        emitter.frame(CALLED);
        emitter.claim_witness(Holder::Caller);
        if emitter.settings.frame_pointers {
            emitter.link_frame();
        } else {
            emitter.push_frame();
        }
        emitter.push(&[FRAME, CONTEXT]);
        asm!(emitter; mov x19, x0; mov x20, x1);
        if emitter.settings.witness {
            self.find_path();
        }
    }

    fn epilogue(&mut self) {
        let emitter = &mut self.emitter;
        if emitter.settings.witness {
            asm!(emitter; add sp, sp, 16);
            emitter.pushed(-16);
        }
        emitter.pop(&[FRAME, CONTEXT]);
        emitter.pop_frame();
        asm!(emitter; ret);
    }

    fn op(&mut self, pc: Pc, op: &Op) {
        self.fast_path(pc, op);
    }

    fn count_down(&mut self, address: u64, amount: i32, expired: DynamicLabel) {
        self.emitter.constant(10, address);
        asm!(self.emitter; ldr w9, [x10]; subs w9, w9, amount as u32; str w9, [x10]);
        self.emitter.jump_if(Condition::Negative, expired);
    }

    fn jump(&mut self, label: DynamicLabel) {
        self.emitter.jump(label);
    }

    fn jump_if_no_value(&mut self, label: DynamicLabel) {
        asm!(self.emitter; and w9, w0, 0xff; cmp w9, Value::STOPPED.0 as u32);
        self.emitter.jump_if(Condition::Equal, label);
    }

    fn invert_integer(&mut self, otherwise: DynamicLabel) {
        asm!(self.emitter; tst w0, 1);
        self.emitter.jump_if(Condition::NotEqual, otherwise);
        let truth_bit = Value::TRUE.0 ^ Value::FALSE.0;
        asm!(self.emitter; eor x0, x0, truth_bit; movn x9, 0; mul x0, x0, x9; sub x0, x0, 2);
    }

    fn jump_to_loop_target(&mut self) {
        asm!(self.emitter; ldr x16, [x20, context!(loop_target) as u32]; br x16);
    }

    fn set_number(&mut self, number: u32) {
        self.emitter.constant(2, number.into());
    }

    fn set_result(&mut self, word: u64) {
        self.emitter.constant(0, word);
    }

    fn call_wrapper(&mut self, service: Service) {
        asm!(self.emitter; mov x0, x19; mov x1, x20);
        self.call(Link::Stub(Stub::Wrapper(service)));
    }

    fn call_resume(&mut self) {
        asm!(self.emitter; mov x2, x0; mov x1, x20);
        self.emitter.add(0, FRAME, 8 * self.function.frame_slots);
        self.call(Link::Stub(Stub::Wrapper(Service::Resume)));
    }

    fn extend_path(&mut self) {
        asm!(self.emitter; mov x0, x20; mov x1, x21);
        self.emitter.call_runtime(self.emitter.settings.runtime.extend_path);
    }
}
