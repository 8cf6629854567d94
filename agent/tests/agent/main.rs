//! The agent as a VM sees it: calls go in, and files come out.

#![allow(clippy::incompatible_msrv, reason = "only the library builds with the oldest Rust")]

mod batches;
mod deferred;
mod files;
mod formats;
mod given_files;
mod late_loads;
mod listings;
mod misuse;
mod out_of_memory;
mod overlaps;
mod setup;
mod sharing;
#[allow(dead_code, reason = "some of it is for the tests of one system")]
mod support;

cfg_select! {
    target_os = "linux" => {
        mod cost;
        mod deferred_linux;
        mod descriptors;
        mod failing_writes;
        mod fork;
        mod recovery;
        mod unix_files;
    }
    windows => {
        mod windows_files;
    }
    _ => {
        mod unix_files;
    }
}

jitproof_agent::define_gdb_symbols!();
