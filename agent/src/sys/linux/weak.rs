//! Weak references to symbols, which stable Rust has only in assembly.

/// The symbol's address, if the program or a library that it was linked with defines it.
macro_rules! weak_address {
    ($symbol:literal) => {{
        let address: *mut std::ffi::c_void;
        // SAFETY: this only loads an entry of the global offset table, which is 0 for a weak symbol
        // that nothing defines.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!(
                concat!(".weak ", $symbol),
                concat!("mov {0}, qword ptr [rip + ", $symbol, "@GOTPCREL]"),
                out(reg) address,
                options(nostack, preserves_flags, pure, readonly),
            );
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!(
                concat!(".weak ", $symbol),
                concat!("adrp {0}, :got:", $symbol),
                concat!("ldr {0}, [{0}, :got_lo12:", $symbol, "]"),
                out(reg) address,
                options(nostack, preserves_flags, pure, readonly),
            );
        }
        std::ptr::NonNull::new(address)
    }};
}

pub(super) use weak_address;
