//! Lets a VM depend on the agent everywhere. No back end opens here, so nothing below is reached.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::absent::unsupported;
pub(crate) use super::absent::{
    dlls::*, elf_images::*, gdb::*, leave_descriptor_table, marker::*, posix::*, tag::*,
    trace_provider,
};
use super::types::{FileState, Identity, Opening, Writer};

pub(crate) const IS_SUPPORTED: bool = false;

pub(crate) fn monotonic_ns() -> u64 {
    0
}

pub(crate) fn thread_id() -> u32 {
    1
}

pub(crate) fn page_bytes() -> u64 {
    1
}

pub(crate) fn at_exit(_: extern "C" fn(), _: extern "C" fn()) {}

pub(crate) fn process_start() -> Option<std::time::SystemTime> {
    None
}

pub(crate) fn read_at(_: &File, _: &mut [u8], _: u64) -> io::Result<()> {
    unsupported()
}

pub(crate) fn prepare_to_append(_: &File) -> bool {
    false
}

pub(crate) fn try_lock_whole(_: &File, _: bool) -> bool {
    false
}

pub(crate) fn perf_map_dir() -> PathBuf {
    "/tmp".into()
}

pub(crate) fn create_private_dir(_: &Path) -> io::Result<PathBuf> {
    unsupported()
}

pub(crate) fn open_private(_: &Path, _: Opening) -> io::Result<File> {
    unsupported()
}

pub(crate) fn truncate(_: &File, _: u64) -> io::Result<()> {
    unsupported()
}

pub(crate) fn state_of(_: &File) -> io::Result<FileState> {
    unsupported()
}

pub(crate) fn look_at(_: &Path) -> io::Result<FileState> {
    unsupported()
}

pub(crate) fn is_ours(_: &Path, _: &FileState) -> bool {
    false
}

pub(crate) fn writer_in_this_process(_: &Path, _: Identity) -> Option<Writer> {
    None
}

pub(crate) fn mark_in_use(_: &File) {}

pub(crate) fn is_marked_in_use(_: &File) -> bool {
    false
}

pub(crate) fn in_turn<R>(_: &File, act: impl FnOnce() -> R) -> R {
    act()
}

pub(crate) enum SharedMemory {}

impl SharedMemory {
    pub(crate) fn map(_: &File, _: usize) -> io::Result<Self> {
        unsupported()
    }

    pub(crate) fn start(&self) -> *mut u8 {
        match *self {}
    }
}

pub(crate) struct Thread;

impl Thread {
    pub(crate) fn spawn(_: impl FnOnce()) -> io::Result<Self> {
        unsupported()
    }

    pub(crate) fn join(self) {}
}

#[doc(hidden)]
#[macro_export]
macro_rules! __define_gdb_symbols_here {
    () => {};
}
