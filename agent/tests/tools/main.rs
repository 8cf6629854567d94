//! The agent with other programs and libraries: perf, gdb, collectors, and a hostile system.

#[cfg(target_os = "linux")]
mod linux;

use std::process::ExitCode;

use jitproof_testkit::Suite;

fn main() -> ExitCode {
    let mut suite = Suite::default();
    cfg_select! {
        target_os = "linux" => { linux::add_to(&mut suite); }
        _ => { let _ = &mut suite; }
    }
    suite.run()
}
