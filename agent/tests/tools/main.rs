//! The agent with other programs and libraries: perf, gdb, collectors, and a hostile system.

#![allow(clippy::incompatible_msrv, reason = "only the library builds with the oldest Rust")]

use std::process::ExitCode;

use jitproof_testkit::Suite;

cfg_select! {
    target_os = "linux" => {
        mod common;
        mod linux;
        const PARTS: &[fn(&mut Suite)] = &[common::add_to, linux::add_to];
    }
    windows => {
        mod common;
        mod windows;
        const PARTS: &[fn(&mut Suite)] = &[common::add_to, windows::add_to];
    }
    _ => {
        const PARTS: &[fn(&mut Suite)] = &[];
    }
}

fn main() -> ExitCode {
    let mut suite = Suite::default();
    PARTS.iter().for_each(|add_to| add_to(&mut suite));
    suite.run()
}
