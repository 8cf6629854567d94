//! The one place that chooses an operating system.

#![allow(unsafe_code)]
#![cfg_attr(not(all(feature = "gdb", feature = "image")), allow(dead_code, unused_imports))]

mod absent;
#[cfg_attr(
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")),
    path = "linux/mod.rs"
)]
#[cfg_attr(all(target_os = "macos", target_arch = "aarch64"), path = "macos.rs")]
#[cfg_attr(all(windows, target_arch = "x86_64"), path = "windows/mod.rs")]
mod system;
mod types;

pub(crate) use system::*;
pub(crate) use types::*;

/// Handing a path to the system can allocate, so without memory the file stays.
pub(crate) fn remove_file(path: &std::path::Path) -> std::io::Result<()> {
    crate::memory::ensure_free(0).map_err(|_| std::io::ErrorKind::OutOfMemory)?;
    std::fs::remove_file(path)
}

/// Defines the two symbols through which GDB and LLDB learn of code, for
/// [`Backend::Gdb`](crate::Backend::Gdb). Invoke it once, outside any function.
///
/// The agent does not define them unasked, since LLVM, V8 and Wasmtime do too. It uses whichever
/// definition the program has. These are weak, so another takes precedence.
///
/// ```
/// jitproof_agent::define_gdb_symbols!();
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! define_gdb_symbols {
    () => {
        $crate::__define_gdb_symbols_here!();
    };
}
