//! Lets a VM depend on the agent everywhere. No back end opens here, so nothing below is reached.

use std::ffi::{CStr, c_void};
use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::path::Path;
use std::ptr::NonNull;

pub(crate) const SUPPORTED: bool = false;

pub(crate) fn monotonic_ns() -> u64 {
    0
}

pub(crate) fn thread_id() -> u32 {
    0
}

pub(crate) fn file_size_limit_bytes() -> Option<u64> {
    None
}

pub(crate) fn on_fork(_: extern "C" fn(), _: extern "C" fn(), _: extern "C" fn()) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) struct Uncancellable;

impl Uncancellable {
    pub(crate) fn begin() -> Self {
        Self
    }
}

pub(crate) fn renumber_high(file: File) -> File {
    file
}

pub(crate) fn mark_in_use(_: &File) {}

pub(crate) fn is_marked_in_use(_: &File) -> bool {
    false
}

pub(crate) fn in_turn<R>(_: &File, act: impl FnOnce() -> R) -> R {
    act()
}

#[cfg(feature = "image")]
pub(crate) fn is_unreadable_memory(_: &io::Error) -> bool {
    false
}

pub(crate) fn create_private_dir(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn private_file_options() -> OpenOptions {
    OpenOptions::new()
}

pub(crate) fn is_ours(_: &Metadata) -> bool {
    false
}

pub(crate) fn file_number(_: &Metadata) -> (u64, u64) {
    (0, 0)
}

pub(crate) enum Marker {}

impl Marker {
    pub(crate) fn map(_: &File) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

pub(crate) fn is_deleted(_: &Metadata) -> bool {
    false
}

pub(crate) fn writer_in_this_process(_: &Metadata) -> Option<super::Writer> {
    None
}

pub(crate) fn at_exit(_: extern "C" fn()) {}

pub(crate) fn library_symbol(_: &CStr, _: &CStr) -> Result<NonNull<c_void>, String> {
    Err(io::ErrorKind::Unsupported.to_string())
}

pub(crate) fn page_bytes() -> u64 {
    1
}

#[cfg(feature = "gdb")]
pub(crate) fn call_debugger(stop_here: extern "C" fn()) {
    stop_here();
}

#[cfg(feature = "gdb")]
pub(crate) fn gdb_symbols() -> Option<[NonNull<c_void>; 2]> {
    None
}

#[doc(hidden)]
#[macro_export]
macro_rules! __define_gdb_symbols_here {
    () => {};
}

#[cfg(feature = "image")]
pub(crate) enum Mapping {}

#[cfg(feature = "image")]
impl Mapping {
    pub(crate) fn reserve(_: u64, _: u64) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn gaps() -> io::Result<Vec<std::ops::Range<u64>>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn address(&self) -> u64 {
        match *self {}
    }

    pub(crate) fn show(&mut self, _: &File) -> io::Result<()> {
        match *self {}
    }
}

#[cfg(feature = "image")]
impl super::CodeMemory<'_> {
    #[allow(unsafe_code)]
    pub(crate) unsafe fn map_from(&self, _: &std::ops::Range<u64>, _: &File, _: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
