mod compilers;
mod hosts;
mod sandboxes;
mod tools;

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use jitproof_testkit::Suite;

use crate::program::shared;

pub(crate) const SYSTEM_LIBRARIES: [&str; 3] = ["-lpthread", "-ldl", "-lm"];
const SONAME: &str = "libjitproof_agent_c.so.1";

pub(crate) fn add_to(suite: &mut Suite) {
    compilers::add_to(suite);
    hosts::add_to(suite);
    sandboxes::add_to(suite);
    tools::add_to(suite);
}

/// Lets the program that `compiler` will put in `dir` find the shared library.
pub(crate) fn provide_library(compiler: &mut Command, dir: &Path) {
    // A program asks the loader for the library by its versioned name.
    symlink(shared(), dir.join(SONAME)).unwrap();
    // The old kind of path comes before Cargo's LD_LIBRARY_PATH, which may hold a stale build.
    compiler.arg("-Wl,-rpath,$ORIGIN,--disable-new-dtags");
}
