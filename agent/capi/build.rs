//! Gives the shared library its versioned name, and keeps it loaded.

use std::env;

#[allow(dead_code, unreachable_pub, reason = "the library uses the rest")]
#[path = "src/version.rs"]
mod version;

const LIBRARY: &str = "libjitproof_agent_c.so";

fn main() {
    println!("cargo::rerun-if-changed=src/version.rs");
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        let soname = format!("{LIBRARY}.{}", version::JITPROOF_ABI_VERSION);
        // Unloading would shut VTune down, and lose the ids and files that later agents carry on with.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete,-soname,{soname}");
        #[cfg(unix)]
        link_beside_the_library(&soname);
    }
}

/// Lets a program run against the build directory, where Cargo makes no file of that name.
#[cfg(unix)]
fn link_beside_the_library(soname: &str) {
    let out_dir = std::path::PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    if let Some(build) = out_dir.ancestors().find(|dir| dir.ends_with("build")) {
        // It may be there already, and an installed library does not need it.
        let _ = std::os::unix::fs::symlink(LIBRARY, build.with_file_name(soname));
    }
}
