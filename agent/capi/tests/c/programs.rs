//! Programs that are compiled against the libraries, and run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use jitproof_testkit::Need::{self, Cxx, Gdb, Perf as Sampling, PkgConfig};
use jitproof_testkit::{Perf, Suite, c_compiler, cxx_compiler, gdb, output_of, tests};
use tempfile::TempDir;

use crate::source;

#[allow(dead_code, reason = "the agent's tests use the rest")]
#[path = "../../../tests/agent/support/journal.rs"]
mod journal;

const IMAGE: Need = Need::Feature("image", cfg!(feature = "image"));
const GDB: Need = Need::Feature("gdb", cfg!(feature = "gdb"));
const STORY: [&str; 4] = ["alpha", "beta", "alpha", "gamma"];

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[];
        minimal_runs_as_c,
        every_field_reaches_the_journal,
        every_misuse_gets_a_status_and_a_message,
        two_copies_of_the_library_share_the_files);
    tests!(suite, &[Cxx]; minimal_runs_as_cxx);
    tests!(suite, &[Sampling]; perf_names_minimal_as_c_from_a_jitdump);
    tests!(suite, &[Sampling, Cxx, IMAGE]; perf_names_minimal_as_cxx_from_images);
    tests!(suite, &[Gdb, GDB]; gdb_stops_in_minimal_with_either_library);
    tests!(suite, &[GDB]; the_libraries_leave_the_gdb_symbols_to_the_program);
    tests!(suite, &[PkgConfig]; pkg_config_finds_the_installed_libraries);
}

/// Cargo builds the libraries beside the test program.
fn built(name: &str) -> PathBuf {
    env::current_exe().unwrap().with_file_name(name)
}

fn shared() -> PathBuf {
    built("libjitproof_agent_c.so")
}

fn archive() -> PathBuf {
    built("libjitproof_agent_c.a")
}

struct Program(TempDir);

impl Program {
    /// Everything in `link` follows the source file.
    fn build(compiler: &mut Command, file: &str, link: &[&Path]) -> Self {
        let program = Self(tempfile::tempdir().unwrap());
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

    fn c(file: &str, library: &Path) -> Self {
        let mut compiler = c_compiler();
        compiler.arg("-std=c99");
        Self::with(compiler, file, library)
    }

    fn cxx(file: &str, library: &Path) -> Self {
        let mut compiler = cxx_compiler();
        compiler.args(["-std=c++11", "-x", "c++"]);
        Self::with(compiler, file, library)
    }

    fn dir(&self) -> &Path {
        self.0.path()
    }

    fn command(&self, backends: &str) -> Command {
        let mut command = Command::new(self.dir().join("program"));
        command
            .env("JITPROOF_EMIT", backends)
            .env("JITPROOF_DIR", self.dir())
            .env_remove("JITPROOF_LINES");
        command
    }

    fn file(&self, extension: &str) -> Vec<u8> {
        let mut paths = fs::read_dir(self.dir()).unwrap().map(|entry| entry.unwrap().path());
        fs::read(paths.find(|path| path.extension().is_some_and(|it| it == extension)).unwrap())
            .unwrap()
    }

    fn assert_runs_minimal(&self, command: &mut Command) {
        output_of(command);
        let journal = journal::parse(&self.file("journal"));
        assert_eq!(journal.events(), ["load 1", "load 2", "move 1", "free 2", "load 3"]);
    }
}

fn minimal_runs_as_c() {
    let program = Program::c("examples/minimal.c", &archive());
    program.assert_runs_minimal(&mut program.command("journal"));
}

fn minimal_runs_as_cxx() {
    let program = Program::cxx("examples/minimal.c", &shared());
    program.assert_runs_minimal(&mut program.command("journal"));
}

fn perf_names_minimal_as_c_from_a_jitdump() {
    let program = Program::c("examples/minimal.c", &shared());
    assert_eq!(Perf::story("jitdump", &mut program.command("")), STORY);
}

fn perf_names_minimal_as_cxx_from_images() {
    let program = Program::cxx("examples/minimal.c", &archive());
    assert_eq!(Perf::story("image", &mut program.command("")), STORY);
}

fn gdb_stops_in_minimal_with_either_library() {
    for library in [shared(), archive()] {
        let program = Program::c("examples/minimal.c", &library);
        // With its file, as the C library has a `gamma` too.
        let script = "set breakpoint pending on\nbreak minimal.c:gamma\nrun\nbt\nkill\n";
        let output = gdb(script, &program.command("gdb"));
        let frames: Vec<_> = output.lines().filter(|line| line.starts_with('#')).collect();
        assert!(frames[0].contains("gamma () at ") && frames[0].contains("minimal.c:"), "{output}");
        assert!(frames.last().unwrap().contains(" in main "), "{output}");
    }
}

fn the_libraries_leave_the_gdb_symbols_to_the_program() {
    for library in [shared(), archive()] {
        let program = Program::c("tests/c/fixtures/full.c", &library);
        let output = program.command("gdb").output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            !output.status.success() && message.contains("JITPROOF_DEFINE_GDB_SYMBOLS"),
            "{message}"
        );
    }
}

fn pkg_config_finds_the_installed_libraries() {
    let prefix = tempfile::tempdir().unwrap();
    let lib = prefix.path().join("lib");
    output_of(
        Command::new("sh")
            .arg(source("install.sh"))
            .arg(prefix.path())
            .arg(shared().parent().unwrap()),
    );
    for linkage in [&[][..], &["--static"]] {
        let mut pkg_config = Command::new("pkg-config");
        pkg_config.env("PKG_CONFIG_PATH", lib.join("pkgconfig")).args(linkage);
        let flags = output_of(pkg_config.args(["--cflags", "--libs", "jitproof"]));
        let flags: Vec<_> = flags.split_whitespace().map(Path::new).collect();
        let program = Program::build(&mut c_compiler(), "examples/minimal.c", &flags);
        program.assert_runs_minimal(program.command("journal").env("LD_LIBRARY_PATH", &lib));
        if linkage.is_empty() {
            // The linker takes the archive only if there is nothing else.
            fs::remove_file(lib.join("libjitproof_agent_c.so")).unwrap();
        }
    }
}

fn every_field_reaches_the_journal() {
    let program = Program::c("tests/c/fixtures/full.c", &shared());
    output_of(&mut program.command(""));
    insta::assert_snapshot!("journal", journal::parse(&program.file("journal")).text());
    assert_eq!(program.file("ir"), b"v0 = imul v1, v1\n");
}

fn every_misuse_gets_a_status_and_a_message() {
    let program = Program::c("tests/c/fixtures/misuse.c", &shared());
    insta::assert_snapshot!("misuse", output_of(&mut program.command("journal")));
    assert_eq!(journal::parse(&program.file("journal")).events(), ["load 1", "load 2", "free 2"]);
}

fn two_copies_of_the_library_share_the_files() {
    let program = Program::c("tests/c/fixtures/two_copies.c", Path::new("-ldl"));
    let copy = program.dir().join("copy.so");
    fs::copy(shared(), &copy).unwrap();
    output_of(program.command("jitdump,journal").arg(shared()).arg(copy));

    let journal = journal::parse(&program.file("journal"));
    assert_eq!((journal.records.len(), BTreeSet::from_iter(journal.events()).len()), (4, 4));
    // A header, and four loads of one size with the code's index at byte 48.
    let dump = program.file("dump");
    let indexes = dump[40..].chunks((dump.len() - 40) / 4).map(|load| &load[48..56]);
    assert_eq!((dump.len(), BTreeSet::from_iter(indexes).len()), (40 + 4 * (56 + 3 + 1), 4));
}
