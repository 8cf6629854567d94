//! The `jitproof` binary, as a user runs it. No test here needs the real perf.

mod check;
#[cfg(target_os = "linux")]
mod cleanup;
mod info;
mod merge;
mod page;
#[cfg(target_os = "linux")]
mod refused;
mod run;
mod sandbox;
#[cfg(target_os = "linux")]
mod totals;
