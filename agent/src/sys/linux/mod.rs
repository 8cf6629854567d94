//! What Linux has beyond [`unix`].

mod gdb_symbols;
mod mapping;
mod process;
#[path = "../unix/mod.rs"]
mod unix;
mod weak;
mod writing;

pub(crate) use {gdb_symbols::*, mapping::*, process::*, unix::*, writing::*};

pub(crate) use super::absent::{dlls::*, trace_provider};
