//! The VM, as its users see it.

mod announced;
mod cache;
mod errors;
mod generated;
mod generator;
mod language;
mod ledger;
#[cfg(target_os = "linux")]
mod mappings;
mod optimiser;
mod platform;
mod support;
mod tasks;
