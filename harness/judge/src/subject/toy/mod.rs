//! The reference VM as a subject. Nothing else in this crate knows it.
//!
//! It runs in a child process, which is the calling program started again.

mod child;
pub(crate) mod ledgers;
mod order;
mod promises;
mod samplers;
mod scenario;
mod settings;
mod starts;
mod subject;
#[cfg(test)]
mod tests;
pub(crate) mod trials;

pub use child::enter_if_child;
pub use order::Conditions;
pub use scenario::Scenario;
pub(crate) use subject::Toy;
