//! The one place where the VM chooses an operating system.

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub(crate) use unix::{clock::*, memory::SharedMemory, process::*};
