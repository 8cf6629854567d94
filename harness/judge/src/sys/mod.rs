//! The one place that chooses an operating system.

#[cfg(unix)]
#[path = "unix.rs"]
mod imp;
#[cfg(not(unix))]
#[path = "portable.rs"]
mod imp;

pub(crate) use imp::{
    Group, SignalDeferral, interrupted, is_own_file, is_root, locked_bytes_per_cpu,
    path_from_bytes, symlink,
};
