//! Tools that run the VM themselves, and report only a total for each function.
//!
//! These adapters follow the tools' manuals and published outputs. They have never been run against
//! the tools themselves.

mod installed;
mod table;
mod uprof;
mod vtune;

pub(super) use uprof::Uprof;
pub(super) use vtune::Vtune;
