//! The C interface as a C or C++ compiler sees it.

mod header;
#[cfg(target_os = "linux")]
mod hosts;
#[cfg(target_os = "linux")]
mod program;
#[cfg(target_os = "linux")]
mod programs;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use jitproof_testkit::Suite;

fn main() -> ExitCode {
    let mut suite = Suite::default();
    header::add_to(&mut suite);
    #[cfg(target_os = "linux")]
    programs::add_to(&mut suite);
    #[cfg(target_os = "linux")]
    hosts::add_to(&mut suite);
    suite.run()
}

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
