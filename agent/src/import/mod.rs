//! Front ends that turn what compilers already have into calls of the agent.

#[cfg(feature = "cranelift")]
pub(crate) mod cranelift;
#[cfg(feature = "elf")]
mod debug_info;
#[cfg(feature = "elf")]
pub(crate) mod eh_frame;
#[cfg(feature = "elf")]
pub(crate) mod object;
