//! Trampolines, wrappers and inline caches.

use dynasmrt::x64::Rq::{self, R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI};

use super::emitter::{Condition, Emitter};
use crate::arch::{FieldCache, Settings};
use crate::code::{Link, MachineCode, Service, Stub};
use crate::ledger::Holder;
use crate::value::Value;

/// The entry trampoline pushes `r15`, the context, and then the outer `exit_frame`.
pub(super) const OUTER_EXIT_FRAME_BYTES: u64 = 24;

pub(super) fn stub(settings: Settings<'_>, stub: Stub) -> MachineCode {
    let mut emitter = Emitter::new(settings);
    match stub {
        Stub::Entry => entry(&mut emitter),
        Stub::Dispatch => dispatch(&mut emitter),
        Stub::Wrapper(service) => wrapper(&mut emitter, service),
        Stub::CacheEmpty | Stub::CacheEnd => {
            let from = if stub == Stub::CacheEmpty { Holder::Caller } else { Holder::Sibling };
            emitter.claim_witness(from);
            asm!(emitter; xor eax, eax; ret);
        }
    }
    emitter.finish()
}

pub(super) fn field_cache(settings: Settings<'_>, cache: FieldCache) -> MachineCode {
    let FieldCache { pc, position, shape, field_index } = cache;
    let tag = i32::from(Value::RECORD_TAG);
    let mut emitter = Emitter::new(settings);
    emitter.origin(pc);
    emitter.claim_witness(if position == 0 { Holder::Caller } else { Holder::Sibling });
    asm!(emitter; cmp DWORD [rdi - tag], shape.0 as i32);
    emitter.leave_if(Condition::NotEqual, Link::FieldCache { pc, position: position + 1 });
    asm!(emitter; lea rax, [rdi + 8 * (1 + field_index as i32) - tag]; ret);
    emitter.finish()
}

/// Takes a frame, the context, the address to call, and the call path of this trampoline alone.
fn entry(emitter: &mut Emitter<'_>) {
    let id = emitter.settings.witness.then_some(emitter.settings.id);
    emitter.hand_over(Holder::Host, |emitter| {
        emitter.link_frame();
        asm!(emitter; push r15);
        if let Some(id) = id {
            asm!(emitter; mov r15d, id as i32);
        }
    });
    asm!(emitter
        ; push rsi
        ; push QWORD [rsi + context!(exit_frame)]
        ; sub rsp, 8
        ; call rdx
    );
    if let Some(id) = id {
        emitter.hand_over(Holder::Callee, |emitter| asm!(emitter; mov r15d, id as i32));
    }
    asm!(emitter
        ; add rsp, 8
        ; pop rcx
        ; pop rsi
        ; mov [rsi + context!(exit_frame)], rcx
        ; pop r15
    );
    emitter.hand_over(Holder::Host, |emitter| {
        emitter.unlink_frame();
        asm!(emitter; ret);
    });
}

/// Ends in a jump, so that no trace of it stays on the stack. It leaves the caller's witness for
/// the callee to take over, as a direct call would.
fn dispatch(emitter: &mut Emitter<'_>) {
    let runtime = emitter.settings.runtime;
    emitter.hand_over(Holder::Caller, |emitter| {
        asm!(emitter
            ; mov rax, QWORD runtime.entries as i64
            ; mov rax, [rax + rdx * 8]
            ; test rax, rax
            ; jz BYTE >not_compiled
            ; jmp rax
            ; not_compiled:
        );
        emitter.link_frame();
        asm!(emitter
            ; mov [rsi + context!(exit_frame)], rbp
            ; push rdi
            ; push rsi
            ; push rdx
            ; push rcx
        );
        emitter.call_runtime(runtime.resolve);
        asm!(emitter; pop rcx; pop rdx; pop rsi; pop rdi);
        emitter.unlink_frame();
        asm!(emitter; jmp rax);
    });
}

/// Notes where the generated frames end, for a stack walk while the runtime has control.
fn wrapper(emitter: &mut Emitter<'_>, service: Service) {
    emitter.claim_witness(Holder::Caller);
    emitter.link_frame();
    asm!(emitter; mov [rsi + context!(exit_frame)], rbp);
    // An even number, for alignment. Generated code keeps nothing in the vector registers.
    let kept: &[Rq] = match service {
        Service::Poll => &[RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11, R11],
        _ => &[],
    };
    kept.iter().for_each(|&register| asm!(emitter; push Rq(register)));
    emitter.call_runtime((emitter.settings.runtime.service)(service));
    kept.iter().rev().for_each(|&register| asm!(emitter; pop Rq(register)));
    emitter.unlink_frame();
    asm!(emitter; ret);
}
