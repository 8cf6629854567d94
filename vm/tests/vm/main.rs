//! The VM, as its users see it.

mod announced;
mod cache;
mod errors;
mod generated;
mod generator;
mod language;
mod ledger;
mod meter;
mod optimiser;
mod support;
mod tasks;
