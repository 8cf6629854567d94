//! Machine code of x86-64 and AArch64.

pub(crate) mod disassemble;
pub(crate) mod effect;
pub(crate) mod instruction;
pub(crate) mod step;
