//! Calls from generated code into the runtime.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Thread;
use crate::arch::RuntimeAddresses;
use crate::bytecode::{FunctionId, Op};
use crate::code::{ExitId, Service};
use crate::jit::Jit;
use crate::threads::{Context, Ran, Stopped};
use crate::value::Value;

/// Takes the address of a frame, the context, and a function's number or a pc.
type Callback = extern "C" fn(u64, &Context, u32) -> u64;

pub(crate) fn runtime_addresses(entries: &[AtomicU64], heat: Option<u64>) -> RuntimeAddresses {
    RuntimeAddresses {
        entries: entries.as_ptr() as u64,
        heat,
        resolve: address_of(resolve),
        extend_path: extend_path as *const () as u64,
        service: |service| match service {
            Service::Interpret => address_of(interpret),
            Service::Step => address_of(step),
            Service::FieldMiss => address_of(field_miss),
            Service::Resume => resume as *const () as u64,
            Service::TierUp => address_of(tier_up),
            Service::Poll => address_of(poll),
        },
    }
}

fn address_of(callback: Callback) -> u64 {
    callback as *const () as u64
}

/// The thread whose generated code is calling.
fn caller(context: &Context) -> (&Thread<'_>, &Jit<'_>) {
    // SAFETY: generated code passes on the context that `enter` gave it. That context holds the
    // address of its thread, which `enter` borrows further up this same stack.
    let thread = unsafe { &*(context.thread.load(Relaxed) as *const Thread<'_>) };
    (thread, thread.engine.jit.as_ref().expect("only a JIT generates code"))
}

fn to_word(result: Ran<Value>) -> u64 {
    result.unwrap_or(Value::STOPPED).0
}

extern "C" fn resolve(_frame: u64, context: &Context, function: u32) -> u64 {
    let (thread, jit) = caller(context);
    jit.entry_for_call(&thread.engine.world, FunctionId(function))
        .unwrap_or(jit.interpret_address())
}

extern "C" fn interpret(frame: u64, context: &Context, function: u32) -> u64 {
    let ((thread, _), function) = (caller(context), FunctionId(function));
    let start = thread.engine.bytecode.function(function).pcs.start;
    to_word(thread.interpret(thread.frame_at(frame), function, start))
}

extern "C" fn step(frame: u64, context: &Context, pc: u32) -> u64 {
    let (thread, _) = caller(context);
    to_word(thread.step(thread.frame_at(frame), pc).map(|()| Value::NIL))
}

extern "C" fn field_miss(frame: u64, context: &Context, pc: u32) -> u64 {
    let (thread, jit) = caller(context);
    if let Op::GetField { record, field, .. } | Op::SetField { record, field, .. } =
        *thread.engine.bytecode.op(pc)
        && let Some(shape) = thread.shape_of(thread.frame_at(frame).get(record))
    {
        jit.cache_field(&thread.engine.world, pc, shape, field);
    }
    step(frame, context, pc)
}

extern "C" fn resume(frame: u64, context: &Context, word: u64) -> u64 {
    let (thread, _) = caller(context);
    let exit = ExitId::from_word(word).ok_or(Stopped);
    to_word(exit.and_then(|exit| thread.resume(thread.frame_at(frame), exit)))
}

extern "C" fn tier_up(_frame: u64, context: &Context, function: u32) -> u64 {
    let (thread, jit) = caller(context);
    jit.tier_up(&thread.engine.world, FunctionId(function));
    Value::NIL.0
}

extern "C" fn poll(_frame: u64, context: &Context, _: u32) -> u64 {
    context.stopped.store(caller(context).0.poll().is_err().into(), Relaxed);
    Value::NIL.0
}

extern "C" fn extend_path(context: &Context, witness: u64) -> u64 {
    let path = caller(context).1.extend_path(witness);
    context.cache_path(witness, path);
    path
}
