//! The one place that chooses an operating system.

cfg_select! {
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")) => {
        mod linux;
        pub(crate) use linux::*;
    }
    _ => {
        mod unsupported;
        pub(crate) use unsupported::*;
    }
}

/// How another library has a file open. The later is the worse to share it with.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
#[allow(dead_code, reason = "not every system can tell")]
pub(crate) enum Writer {
    Appends,
    Overwrites,
}

/// Whole pages of a VM's code, over which a file with the same contents may be mapped.
#[cfg_attr(not(feature = "image"), expect(dead_code))]
pub(crate) struct CodeMemory<'a>(&'a [u8]);

impl<'a> CodeMemory<'a> {
    /// # Safety
    ///
    /// `pages` are whole pages, and meet the conditions of [`Agent::publish`](crate::Agent::publish).
    #[allow(unsafe_code)]
    pub(crate) unsafe fn new(pages: &'a [u8]) -> Self {
        Self(pages)
    }

    #[cfg(feature = "image")]
    pub(crate) fn addresses(&self) -> std::ops::Range<u64> {
        let pointers = self.0.as_ptr_range();
        pointers.start.addr() as u64..pointers.end.addr() as u64
    }

    #[cfg(feature = "image")]
    pub(crate) fn bytes(&self, addresses: &std::ops::Range<u64>) -> &'a [u8] {
        let base = self.addresses().start;
        &self.0[(addresses.start - base) as usize..(addresses.end - base) as usize]
    }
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
