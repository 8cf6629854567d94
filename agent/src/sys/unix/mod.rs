//! The system calls that Linux and macOS share, and the standard library lacks.

mod deferring;
mod descriptors;
mod files;
mod process;

pub(crate) use {deferring::*, descriptors::*, files::*, process::*};
