//! What is profiled: a command with a source of truth.

mod interface;
pub(crate) mod toy;

pub(crate) use interface::{Run, RunPlan, Subject};
