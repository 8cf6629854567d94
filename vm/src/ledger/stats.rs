//! Counts of the code cache's changes.

/// What the code cache did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Stats {
    /// Pieces of code generated, stubs included.
    pub loads: u64,
    /// Times that a piece of code changed its address.
    pub moves: u64,
    /// Pieces of code freed or evicted.
    pub frees: u64,
    /// Loads and moves onto addresses that other code had held.
    pub reuses: u64,
    /// Loads of optimised code.
    pub optimisations: u64,
    /// Times that optimised code was discarded because it had assumed something false.
    pub deoptimisations: u64,
}
