//! What the runtime, the code cache and generated code all know of a program's threads.

mod context;
mod world;

pub(crate) use context::{Context, PATH_CACHE_BITS, PATH_HASH_FACTOR};
pub(crate) use world::{Failure, Parked, Ran, Stopped, World};
