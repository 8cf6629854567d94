//! The debugger's two symbols, as weak ELF symbols. Stable Rust has those only in assembly.

use std::ffi::c_void;
use std::ptr::NonNull;

use super::unix::{all_signals, with_signals_blocked};
use super::weak::weak_address;

/// The addresses of `__jit_debug_descriptor` and `__jit_debug_register_code`. An error is advice.
pub(crate) fn gdb_symbols() -> Result<[NonNull<c_void>; 2], &'static str> {
    const ADVICE: &str = "if the program loads the agent with dlopen, link it with \
        -Wl,--export-dynamic-symbol='__jit_debug_*'";
    let descriptor = weak_address!("__jit_debug_descriptor").ok_or(ADVICE)?;
    Ok([descriptor, weak_address!("__jit_debug_register_code").ok_or(ADVICE)?])
}

/// Calls the function that a debugger breaks on, with signals put off. If one arrives while GDB 13
/// steps past its breakpoint, it takes the event twice, and keeps the second copy's names for good.
pub(crate) fn call_debugger(stop_here: extern "C" fn()) {
    let mut signals = all_signals();
    // The breakpoint raises this one, and the kernel resets the handler of a blocked trap.
    // SAFETY: the pointer is to a live set.
    unsafe { libc::sigdelset(&raw mut signals, libc::SIGTRAP) };
    with_signals_blocked(&signals, || stop_here());
}

#[doc(hidden)]
#[macro_export]
macro_rules! __define_gdb_symbols_here {
    () => {
        mod jitproof_gdb_symbols {
            // A weak reference fetches nothing from an archive, but this does.
            #[used]
            static KEEP: u8 = 0;

            ::core::arch::global_asm!(
                // Two invocations can meet in one file under link-time optimisation.
                ".ifndef .Ljitproof_gdb_symbols",
                ".pushsection .text.__jit_debug_register_code, \"ax\", %progbits",
                ".balign 4",
                ".weak __jit_debug_register_code",
                ".type __jit_debug_register_code, %function",
                ".Ljitproof_gdb_symbols:",
                "__jit_debug_register_code:",
                "ret",
                ".size __jit_debug_register_code, . - __jit_debug_register_code",
                ".popsection",
                ".pushsection .data.__jit_debug_descriptor, \"aw\", %progbits",
                ".balign 8",
                ".weak __jit_debug_descriptor",
                ".type __jit_debug_descriptor, %object",
                "__jit_debug_descriptor:",
                // Version 1, no action, and no entries.
                ".long 1, 0",
                ".quad 0, 0",
                ".size __jit_debug_descriptor, 24",
                ".popsection",
                ".endif",
            );
        }
    };
}
