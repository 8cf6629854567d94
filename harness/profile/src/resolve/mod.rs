//! What was at an address of a process at a time: generated code, a library's, or nothing known.

pub(crate) mod container;
pub(crate) mod jit;
pub(crate) mod lineage;
pub(crate) mod memory;
pub(crate) mod native;
pub(crate) mod processes;
pub(crate) mod resolver;
pub(crate) mod run;
pub(crate) mod timeline;
pub(crate) mod unannounced;
pub(crate) mod unwind;
