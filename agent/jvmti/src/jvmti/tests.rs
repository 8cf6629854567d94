//! A mock of the JVM, for the answers that a real one cannot be made to give on cue.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ptr::{self, NonNull};

use super::abi::{Function, Status};
use super::{Env, LineEntry, MethodId};
use crate::method::Method;

const INVALID_METHODID: Status = 23;

thread_local! {
    static ALLOCATED: RefCell<Vec<Vec<u64>>> = const { RefCell::new(Vec::new()) };
    /// A bit for each of the calls to come, which is set if it is to fail.
    static FAILURES: Cell<u32> = const { Cell::new(0) };
}

type Out<'a> = &'a mut *const u64;

/// Copies of `items` are followed by zeros.
fn allocate<T>(items: &[T]) -> *const u64 {
    let mut memory = vec![0; size_of_val(items) / 8 + 1];
    // SAFETY: the memory is large enough, and aligned for each type that is used here.
    unsafe { ptr::copy_nonoverlapping(items.as_ptr(), memory.as_mut_ptr().cast(), items.len()) };
    let start = memory.as_ptr();
    ALLOCATED.with_borrow_mut(|all| all.push(memory));
    start
}

fn answer(write: impl FnOnce()) -> Status {
    if FAILURES.replace(FAILURES.get() >> 1) & 1 == 1 {
        return INVALID_METHODID;
    }
    write();
    0
}

extern "system" fn deallocate(_: Env, memory: *const u64) -> Status {
    ALLOCATED.with_borrow_mut(|all| {
        all.remove(all.iter().position(|it| it.as_ptr() == memory).expect("allocated memory"))
    });
    0
}

extern "system" fn class(_: Env, _: MethodId, class: &mut usize) -> Status {
    answer(|| *class = 1)
}

extern "system" fn signature(_: Env, _: usize, signature: Out, _: usize) -> Status {
    answer(|| *signature = allocate(b"La/B;"))
}

extern "system" fn file(_: Env, _: usize, file: Out) -> Status {
    answer(|| *file = allocate(b"B.java"))
}

extern "system" fn name(_: Env, _: MethodId, name: Out, descriptor: Out, _: usize) -> Status {
    // The name is a pair of surrogates.
    answer(|| (*name, *descriptor) = (allocate(b"\xed\xa0\x81\xed\xb0\x80"), allocate(b"(I)V")))
}

extern "system" fn lines(_: Env, _: MethodId, count: &mut i32, table: Out) -> Status {
    answer(|| (*count, *table) = (1, allocate(&[LineEntry { start_index: 0, line: 7 }])))
}

fn look_up(failures: u32) -> String {
    let mut table = [ptr::null(); 128];
    for (function, pointer) in [
        (Function::Deallocate, deallocate as *const c_void),
        (Function::GetMethodDeclaringClass, class as _),
        (Function::GetClassSignature, signature as _),
        (Function::GetSourceFileName, file as _),
        (Function::GetMethodName, name as _),
        (Function::GetLineNumberTable, lines as _),
    ] {
        table[function as usize - 1] = pointer;
    }
    FAILURES.set(failures);
    let table = table.as_ptr();
    let method = Method::look_up(Env(NonNull::from(&table)), MethodId(1));
    format!("{} {}:{}", method.name, method.source_file, method.line_at(0))
}

#[test]
fn a_method_is_described_as_far_as_the_jvm_answers() {
    assert_eq!(look_up(0), "a.B.𐐀(int) a/B.java:7");
    assert_eq!(look_up(0b10100), "a.B.𐐀(int) [unknown]:0");
    assert_eq!(look_up(u32::MAX), "[unknown method] [unknown]:0");
}

#[test]
fn all_is_given_back_whichever_calls_fail() {
    for failures in 0..1 << 5 {
        look_up(failures);
        assert_eq!(ALLOCATED.with_borrow(Vec::len), 0, "{failures:#b}");
    }
}
