//! What each version of a consumer is known to do today.

mod file;
mod known;
mod rewrite;
#[cfg(test)]
mod tests;
mod versions;

pub use known::Expectations;
pub(crate) use versions::{VersionRange, any_contains};
