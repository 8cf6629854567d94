//! Compiles a program against the libraries, in a directory of its own.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use jitproof_testkit::{Need, c_compiler, cxx_compiler, output_of};
use tempfile::TempDir;

use crate::source;

#[allow(dead_code, reason = "the agent's tests use the rest")]
#[path = "../../../tests/agent/support/journal.rs"]
pub(crate) mod journal;

pub(crate) const GDB: Need = Need::Feature("gdb", cfg!(feature = "gdb"));
pub(crate) const SONAME: &str = "libjitproof_agent_c.so.1";

/// Cargo builds the libraries beside the test program.
fn built(name: &str) -> PathBuf {
    env::current_exe().unwrap().with_file_name(name)
}

pub(crate) fn shared() -> PathBuf {
    built("libjitproof_agent_c.so")
}

pub(crate) fn archive() -> PathBuf {
    built("libjitproof_agent_c.a")
}

pub(crate) struct Program(TempDir);

impl Program {
    /// Everything in `link` follows the source file.
    pub(crate) fn build(compiler: &mut Command, file: &str, link: &[&Path]) -> Self {
        let program = Self(tempfile::tempdir().unwrap());
        // A program asks the loader for the library by its versioned name.
        symlink(shared(), program.dir().join(SONAME)).unwrap();
        // The old kind of path comes before Cargo's LD_LIBRARY_PATH, which may hold a stale build.
        compiler.arg("-Wl,-rpath,$ORIGIN,--disable-new-dtags");
        compiler.args(["-pedantic", "-O2", "-o"]).arg(program.dir().join("program"));
        output_of(compiler.arg(source(file)).args(["-x", "none"]).args(link));
        program
    }

    fn with(mut compiler: Command, file: &str, library: &Path) -> Self {
        let system = ["-lpthread", "-ldl", "-lm"].map(Path::new);
        Self::build(
            compiler.arg("-I").arg(source("include")),
            file,
            &[&[library], &system[..]].concat(),
        )
    }

    pub(crate) fn c(file: &str, library: &Path) -> Self {
        let mut compiler = c_compiler();
        compiler.arg("-std=c99");
        Self::with(compiler, file, library)
    }

    pub(crate) fn cxx(file: &str, library: &Path) -> Self {
        let mut compiler = cxx_compiler();
        compiler.args(["-std=c++11", "-x", "c++"]);
        Self::with(compiler, file, library)
    }

    pub(crate) fn dir(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn command(&self, backends: &str) -> Command {
        let mut command = Command::new(self.dir().join("program"));
        command
            .env("JITPROOF_EMIT", backends)
            .env("JITPROOF_DIR", self.dir())
            .env_remove("JITPROOF_LINES");
        command
    }

    pub(crate) fn file(&self, extension: &str) -> Vec<u8> {
        let mut paths = fs::read_dir(self.dir()).unwrap().map(|entry| entry.unwrap().path());
        fs::read(paths.find(|path| path.extension().is_some_and(|it| it == extension)).unwrap())
            .unwrap()
    }

    pub(crate) fn assert_runs_minimal(&self, command: &mut Command) {
        output_of(command);
        let journal = journal::parse(&self.file("journal"));
        assert_eq!(journal.events(), ["load 1", "load 2", "move 1", "free 2", "load 3"]);
    }
}
