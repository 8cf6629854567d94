//! The seam between the VM and the machine: the one place that chooses an architecture.
//!
//! An architecture with its calling convention is a value, not a `cfg`, so every one is compiled
//! and tested on every host.
//!
//! All generated functions, and the wrappers around the runtime, are called alike. They take the
//! address of a frame of values, the thread's [`Context`](crate::threads::Context), a number (the
//! callee's, or a pc) and the call path, and return a value, an
//! [`ExitId`](crate::code::ExitId) or [`STOPPED`](crate::value::Value::STOPPED). An inline cache takes
//! a record in place of the frame, and returns the address of the field, or zero.
//!
//! The *witness* register holds the running code's id in its low half, and in its high half the
//! call path that led to it. Code sets it on entry and after each call, never before it returns.

/// The displacement of one of the context's fields.
macro_rules! context {
    ($field:ident) => {
        std::mem::offset_of!(crate::threads::Context, $field) as i32
    };
}

mod aarch64;
mod architecture;
mod baseline;
mod emitter;
#[cfg(test)]
mod samples;
mod x86_64;

pub(crate) use architecture::{
    Architecture, CraneliftFrame, FieldCache, RuntimeAddresses, Settings,
};

use crate::sys::{self, Abi};

/// `None` where there is no JIT.
pub(crate) fn host() -> Option<&'static dyn Architecture> {
    match (std::env::consts::ARCH, sys::ABI) {
        ("x86_64", Abi::Unix | Abi::Windows) => Some(&x86_64::X86_64(sys::ABI)),
        ("aarch64", Abi::Unix) => Some(&aarch64::Aarch64),
        _ => None,
    }
}
