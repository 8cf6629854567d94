//! The agent as a VM sees it: calls go in, and files come out.

#![cfg(target_os = "linux")]

mod batches;
mod cost;
mod descriptors;
mod failing_writes;
mod files;
mod fork;
mod formats;
mod listings;
mod misuse;
mod recovery;
mod setup;
mod sharing;
mod support;

jitproof_agent::define_gdb_symbols!();
