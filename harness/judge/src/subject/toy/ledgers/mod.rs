//! What was running at each sample: the ledger's answer, audited by the witness.
//!
//! This shares no code with the profiler's timeline, where the same mistake would cancel out.

mod cache;
mod paths;
mod replay;
mod stays;
#[cfg(test)]
pub(crate) mod tests;

pub(super) use replay::{Replay, stats};
