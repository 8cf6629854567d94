//! A whole check: subject by recorder by consumer.

mod bug_report;
mod column;
mod job;
mod run;
mod session;
mod settings;

pub use settings::{Check, Progress};
