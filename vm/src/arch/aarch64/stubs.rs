//! Trampolines, wrappers and inline caches.

use super::emitter::{ARGUMENTS, Emitter};
use crate::arch::FieldCache;
use crate::code::{Link, MachineCode, Service, Stub};
use crate::ledger::Holder;
use crate::value::Value;

/// The entry trampoline pushes `x21` with padding, and then the outer `exit_frame` with the context.
pub(super) const OUTER_EXIT_FRAME_BYTES: u64 = 32;
const EXIT_FRAME: u32 = context!(exit_frame) as u32;
const EXIT_WITNESS: u32 = context!(exit_witness) as u32;

pub(super) fn stub(mut emitter: Emitter<'_>, stub: Stub) -> MachineCode {
    match stub {
        Stub::Entry => entry(&mut emitter),
        Stub::Dispatch => dispatch(&mut emitter),
        Stub::Wrapper(service) => wrapper(&mut emitter, service),
        Stub::CacheEmpty => miss(&mut emitter, Holder::Caller),
        Stub::CacheEnd => miss(&mut emitter, Holder::Sibling),
    }
    emitter.finish()
}

pub(super) fn field_cache(mut emitter: Emitter<'_>, cache: FieldCache) -> MachineCode {
    let FieldCache { pc, position, shape, field_index } = cache;
    emitter.origin(pc);
    emitter.claim_witness(if position == 0 { Holder::Caller } else { Holder::Sibling });
    asm!(emitter; ldur w9, [x0, -i32::from(Value::RECORD_TAG)]);
    emitter.compare_low(9, shape.0);
    asm!(emitter; b.ne >other_shape);
    emitter.add(0, 0, 8 * (1 + field_index as u32) - u32::from(Value::RECORD_TAG));
    asm!(emitter; ret; other_shape:);
    emitter.leave_for(Link::FieldCache { pc, position: position + 1 });
    emitter.finish()
}

fn miss(emitter: &mut Emitter<'_>, from: Holder) {
    emitter.claim_witness(from);
    asm!(emitter; mov x0, xzr; ret);
}

/// Takes a frame, the context, the address to call, and the call path that ends with this trampoline.
fn entry(emitter: &mut Emitter<'_>) {
    let own_witness = |emitter: &mut Emitter<'_>| {
        if emitter.settings.witness {
            emitter.constant(16, emitter.settings.id.into());
            asm!(emitter; mov x21, x16);
        }
    };
    emitter.hand_over(Holder::Host, |emitter| {
        emitter.link_frame();
        asm!(emitter; str x21, [sp, -16]!);
        own_witness(emitter);
    });
    asm!(emitter; ldr x9, [x1, EXIT_FRAME]; stp x9, x1, [sp, -16]!; blr x2);
    emitter.hand_over(Holder::Callee, own_witness);
    asm!(emitter; ldp x9, x1, [sp], 16; str x9, [x1, EXIT_FRAME]; ldr x21, [sp], 16);
    emitter.hand_over(Holder::Host, |emitter| {
        emitter.pop_frame();
        asm!(emitter; ret);
    });
}

/// Ends in a jump, so that no trace of it stays on the stack. It leaves the caller's witness for
/// the callee to take over, as a direct call would.
fn dispatch(emitter: &mut Emitter<'_>) {
    let runtime = emitter.settings.runtime;
    emitter.hand_over(Holder::Caller, |emitter| {
        emitter.constant(16, runtime.entries);
        asm!(emitter; ldr x16, [x16, x2, lsl 3]; cbz x16, >not_compiled; br x16; not_compiled:);
        emitter.link_frame();
        asm!(emitter; str x29, [x1, EXIT_FRAME]);
        emitter.push(&ARGUMENTS);
        emitter.call_runtime(runtime.resolve);
        asm!(emitter; mov x16, x0);
        emitter.pop(&ARGUMENTS);
        emitter.pop_frame();
        asm!(emitter; br x16);
    });
}

/// Notes where the generated frames end, for a stack walk while the runtime has control.
fn wrapper(emitter: &mut Emitter<'_>, service: Service) {
    emitter.claim_witness(Holder::Caller);
    emitter.link_frame();
    asm!(emitter; str x29, [x1, EXIT_FRAME]);
    if emitter.settings.witness {
        asm!(emitter; str x21, [x1, EXIT_WITNESS]);
    }
    // Generated code keeps nothing in the vector registers, nor across a call in `x16` and `x17`.
    let kept: Vec<_> = (0..if service == Service::Poll { 16 } else { 0 }).collect();
    emitter.push(&kept);
    emitter.call_runtime((emitter.settings.runtime.service)(service));
    emitter.pop(&kept);
    emitter.pop_frame();
    asm!(emitter; ret);
}
