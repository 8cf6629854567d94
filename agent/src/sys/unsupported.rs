//! Lets a VM depend on the agent everywhere. No back end opens here, so nothing below is reached.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::path::Path;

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
