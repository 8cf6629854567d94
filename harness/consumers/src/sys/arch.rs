//! The one place that chooses a processor.

use linux_perf_data::linux_perf_event_reader::constants::{PERF_REG_ARM64_X21, PERF_REG_X86_R15};

const IS_AARCH64: bool = cfg!(target_arch = "aarch64");

/// The witness register, as perf names it and as the kernel numbers it.
pub(crate) const WITNESS: (&str, u64) =
    if IS_AARCH64 { ("x21", PERF_REG_ARM64_X21) } else { ("r15", PERF_REG_X86_R15) };

/// The registers that hold a C function's first three arguments on Linux.
pub(crate) const ARGUMENTS: [&str; 3] =
    if IS_AARCH64 { ["x0", "x1", "x2"] } else { ["rdi", "rsi", "rdx"] };
