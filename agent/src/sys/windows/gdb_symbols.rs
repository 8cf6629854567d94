//! The debugger's two symbols, which on Windows are exports.

use std::{ffi::CStr, ffi::c_void, iter, ptr, ptr::NonNull};

use windows_sys::Win32::System::{
    LibraryLoader::{GET_MODULE_HANDLE_EX_FLAG_PIN, GetProcAddress},
    ProcessStatus::K32EnumProcessModules,
    Threading::GetCurrentProcess,
};

/// The addresses of `__jit_debug_descriptor` and `__jit_debug_register_code` in the first module
/// that exports both, which then stays loaded.
pub(crate) fn gdb_symbols() -> Result<[NonNull<c_void>; 2], &'static str> {
    const MAX_MODULES: usize = 4096;
    let modules = crate::memory::collect(MAX_MODULES, iter::repeat_n(ptr::null_mut(), MAX_MODULES));
    let mut modules = modules.map_err(|_| "leave memory to look for them")?;
    let room_bytes = size_of_val(&modules[..]) as u32;
    // SAFETY: the list has this much room.
    unsafe { K32EnumProcessModules(GetCurrentProcess(), modules.as_mut_ptr(), room_bytes, &mut 0) };
    let exports = |module| {
        // SAFETY: the name ends with a NUL, and the loader refuses a module that has gone.
        let find = |name: &CStr| unsafe { GetProcAddress(module, name.as_ptr().cast()) };
        let find = |name| NonNull::new(find(name)? as *mut c_void);
        let symbols = [find(c"__jit_debug_descriptor")?, find(c"__jit_debug_register_code")?];
        super::process::module_at(module.addr(), GET_MODULE_HANDLE_EX_FLAG_PIN).map(|_| symbols)
    };
    let found = modules.into_iter().take_while(|it| !it.is_null()).find_map(exports);
    found.ok_or("if another runtime defines them, export them")
}

#[doc(hidden)]
#[macro_export]
macro_rules! __define_gdb_symbols_here {
    () => {
        mod jitproof_gdb_symbols {
            // Nothing refers to the symbols, but this fetches them from an archive.
            #[used]
            static KEEP: u8 = 0;

            ::core::arch::global_asm!(
                // Two invocations can meet in one file. Among files, `discard` keeps one.
                ".ifndef .Ljitproof_gdb_symbols",
                ".section .text$__jit_debug_register_code, \"xr\", discard, __jit_debug_register_code",
                ".globl __jit_debug_register_code",
                ".Ljitproof_gdb_symbols:",
                "__jit_debug_register_code:",
                // So that the linker folds no other empty function into this one.
                "lea rax, [rip + __jit_debug_descriptor]",
                "ret",
                ".section .data$__jit_debug_descriptor, \"dw\", discard, __jit_debug_descriptor",
                ".balign 8",
                ".globl __jit_debug_descriptor",
                "__jit_debug_descriptor:",
                // Version 1, no action, and no entries.
                ".long 1, 0",
                ".quad 0, 0",
                ".section .drectve, \"yni\"",
                ".ascii \" -export:__jit_debug_register_code -export:__jit_debug_descriptor,data\"",
                ".text",
                ".endif",
            );
        }
    };
}
