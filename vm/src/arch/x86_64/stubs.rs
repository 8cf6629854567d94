//! Trampolines, wrappers and inline caches.

use dynasmrt::x64::Rq::{self, R8, R9, R10, R11, R15, RAX, RCX, RDI, RDX, RSI};

use super::emitter::{Condition, Emitter};
use super::windows::Step;
use crate::arch::FieldCache;
use crate::code::{Link, MachineCode, Service, Stub};
use crate::ledger::Holder;
use crate::sys::Abi;
use crate::value::Value;

/// The entry trampoline pushes `r15`, the context, and then the outer `exit_frame`.
pub(super) const OUTER_EXIT_FRAME_BYTES: u64 = 24;

pub(super) fn stub(mut emitter: Emitter<'_>, stub: Stub) -> MachineCode {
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

pub(super) fn field_cache(mut emitter: Emitter<'_>, cache: FieldCache) -> MachineCode {
    let FieldCache { pc, position, shape, field_index } = cache;
    let tag = i32::from(Value::RECORD_TAG);
    emitter.origin(pc);
    emitter.claim_witness(if position == 0 { Holder::Caller } else { Holder::Sibling });
    asm!(emitter; cmp DWORD [frame_arg - tag], shape.0 as i32);
    emitter.leave_if(Condition::NotEqual, Link::FieldCache { pc, position: position + 1 });
    asm!(emitter; lea rax, [frame_arg + 8 * (1 + field_index as i32) - tag]; ret);
    emitter.finish()
}

/// Takes a frame, the context, the address to call, and the call path that ends with this trampoline.
fn entry(emitter: &mut Emitter<'_>) {
    let id = emitter.settings.witness.then_some(emitter.settings.id);
    emitter.hand_over(Holder::Host, |emitter| {
        emitter.link_frame();
        asm!(emitter; push r15);
        emitter.built(Step::Push(R15 as u8));
        if let Some(id) = id {
            asm!(emitter; mov r15d, id as i32);
        }
    });
    asm!(emitter; push context_arg);
    emitter.built(Step::Allocate(8));
    asm!(emitter; push QWORD [context_arg + context!(exit_frame)]);
    emitter.built(Step::Allocate(8));
    let end_bytes = 8 + emitter.call_area_bytes();
    asm!(emitter; sub rsp, BYTE end_bytes as i8);
    emitter.built(Step::Allocate(end_bytes as u32));
    asm!(emitter; call number_arg);
    if let Some(id) = id {
        emitter.hand_over(Holder::Callee, |emitter| asm!(emitter; mov r15d, id as i32));
    }
    match emitter.isa.abi {
        Abi::Unix => asm!(emitter
            ; add rsp, 8
            ; pop rcx
            ; pop rsi
            ; mov [rsi + context!(exit_frame)], rcx
        ),
        Abi::Windows => asm!(emitter
            ; mov rcx, [rsp + end_bytes]
            ; mov rdx, [rsp + end_bytes + 8]
            ; mov [rdx + context!(exit_frame)], rcx
            ; add rsp, end_bytes + 16
        ),
    }
    asm!(emitter; pop r15);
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
            ; mov rax, [rax + number_arg * 8]
            ; test rax, rax
            ; jz BYTE >not_compiled
            ; jmp rax
            ; not_compiled:
        );
        emitter.link_frame();
        asm!(emitter; mov [context_arg + context!(exit_frame)], rbp);
        asm!(emitter; push frame_arg);
        emitter.built(Step::Allocate(8));
        asm!(emitter; push context_arg);
        emitter.built(Step::Allocate(8));
        asm!(emitter; push number_arg);
        emitter.built(Step::Allocate(8));
        asm!(emitter; push path_arg);
        emitter.built(Step::Allocate(8));
        emitter.allocate(emitter.call_area_bytes());
        emitter.call_runtime(runtime.resolve);
        match emitter.isa.abi {
            Abi::Unix => asm!(emitter; pop rcx; pop rdx; pop rsi; pop rdi; pop rbp),
            // Not every unwinder knows an epilogue that ends in a jump. So the frame goes in one
            // instruction, and the jump has a table entry of its own.
            Abi::Windows => asm!(emitter
                ; mov frame_arg, [rbp - 8]
                ; mov context_arg, [rbp - 16]
                ; mov number_arg, [rbp - 24]
                ; mov path_arg, [rbp - 32]
                ; leave
            ),
        }
        emitter.begin_function();
        asm!(emitter; jmp rax);
    });
}

/// Notes where the generated frames end, for a stack walk while the runtime has control.
fn wrapper(emitter: &mut Emitter<'_>, service: Service) {
    let abi = emitter.isa.abi;
    // Cranelift passes arguments as System V does to a callee that keeps every register.
    let callers_abi = if service == Service::Poll { Abi::Unix } else { abi };
    emitter.isa.abi = callers_abi;
    emitter.claim_witness(Holder::Caller);
    emitter.link_frame();
    asm!(emitter; mov [context_arg + context!(exit_frame)], rbp);
    if emitter.settings.witness {
        asm!(emitter; mov [context_arg + context!(exit_witness)], r15);
    }
    emitter.isa.abi = abi;
    // An even number, for alignment. Generated code keeps nothing in the vector registers.
    let kept: &[Rq] = match service {
        Service::Poll => &[RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11, R11],
        _ => &[],
    };
    for &register in kept {
        asm!(emitter; push Rq(register));
        emitter.built(Step::Allocate(8));
    }
    emitter.allocate(emitter.call_area_bytes());
    if callers_abi != abi {
        asm!(emitter; mov frame_arg, rdi; mov context_arg, rsi);
    }
    emitter.call_runtime((emitter.settings.runtime.service)(service));
    emitter.release(emitter.call_area_bytes());
    kept.iter().rev().for_each(|&register| asm!(emitter; pop Rq(register)));
    emitter.unlink_frame();
    asm!(emitter; ret);
}
