//! The one place where the VM chooses an operating system. Each has the same items.

mod conventions;
#[cfg_attr(not(any(windows, test)), expect(dead_code))]
mod ticks;

#[cfg(unix)]
mod unix;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;
#[cfg(not(any(target_os = "linux", target_os = "macos", windows)))]
compile_error!("the VM runs on Linux, macOS and Windows");

pub(crate) use conventions::{Abi, WriteSwitch};
pub(crate) use system::*;
