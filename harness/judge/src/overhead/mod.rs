//! What announcing code costs on this machine. `docs/performance.md` has the method.

mod estimate;
mod measure;
mod render;
#[cfg(test)]
mod tests;
mod workloads;

pub use measure::{Overhead, OverheadReport};
