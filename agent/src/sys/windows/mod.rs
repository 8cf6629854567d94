//! The calls to Windows that the standard library lacks.

mod deferring;
mod dlls;
mod etw;
mod files;
mod gdb_symbols;
mod locks;
mod process;
mod security;

pub(crate) use {
    deferring::*, dlls::*, etw::*, files::*, gdb_symbols::*, locks::*, process::*,
    security::is_ours,
};

pub(crate) use super::absent::{
    elf_images::*, gdb::call_debugger, leave_descriptor_table, marker::*, posix::*, tag::*,
};
