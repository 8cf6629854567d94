//! For tests that need other programs.

mod need;
mod perf;
mod suite;

use std::process::Command;
use std::{env, fs};

pub use need::Need;
pub use perf::Perf;
pub use suite::{Suite, workload};

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{command:?}: {}\n{stdout}\n{stderr}", output.status);
    stdout.into_owned()
}

/// Runs `program` under real gdb, which follows `script`, and returns what gdb printed.
#[track_caller]
pub fn gdb(script: &str, program: &Command) -> String {
    let home = tempfile::tempdir().expect("a temporary directory");
    fs::write(home.path().join("script"), script).expect("a file for the script");
    let mut gdb = Command::new("gdb");
    gdb.current_dir(&home).env("HOME", home.path()).env("DEBUGINFOD_URLS", "");
    output_of(wrap(gdb.args(["-nx", "-batch", "-x", "script", "--args"]), program))
}

/// The C compiler, with every warning an error.
pub fn c_compiler() -> Command {
    compiler("CC", "cc")
}

/// The C++ compiler, with every warning an error.
pub fn cxx_compiler() -> Command {
    compiler("CXX", "c++")
}

fn compiler(variable: &str, default: &str) -> Command {
    let line = env::var(variable).unwrap_or_default();
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or(default));
    command.args(words).args(["-Wall", "-Wextra", "-Werror"]);
    command
}

/// Makes `wrapper` run `inner`, with its arguments and environment.
pub fn wrap<'a>(wrapper: &'a mut Command, inner: &Command) -> &'a mut Command {
    for (name, value) in inner.get_envs() {
        match value {
            Some(value) => wrapper.env(name, value),
            None => wrapper.env_remove(name),
        };
    }
    wrapper.arg(inner.get_program()).args(inner.get_args())
}
