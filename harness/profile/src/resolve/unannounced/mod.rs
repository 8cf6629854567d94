//! Code that nothing announced: its bytes over time, and the functions that they show.

mod blocks;
mod functions;
mod memory;

pub(crate) use self::functions::{FoundFunction, functions_in};
pub(crate) use self::memory::{Change, KeptMemory, Pieces, View};
