//! What announcing code costs on this machine. `docs/reference/verify.md` has the method.

mod command;
mod estimate;
mod measure;
mod render;
#[cfg(test)]
mod tests;
mod workloads;

pub use command::{CommandOverhead, Switchable};
pub use measure::{Overhead, OverheadReport};
