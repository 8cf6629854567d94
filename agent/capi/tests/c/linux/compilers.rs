//! What users of LLVM, CMake and C++20 need.

use std::fs;
use std::path::Path;
use std::process::Command;

use jitproof_testkit::Need::{self, Binutils, Cc, Cxx, Perf as Sampling, X86_64};
use jitproof_testkit::{Perf, Suite, cxx_compiler, output_of, tests};

use crate::program::{MINIMAL, Program, journal, shared};
use crate::source;

const LLVM_CONFIG: &str = "llvm-config-14";

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Cxx, Sampling, Binutils, Need::Program(LLVM_CONFIG)]; perf_shows_the_names_and_lines_of_orc);
    tests!(suite, &[Cc, X86_64]; an_eh_frame_becomes_rules_and_bad_data_a_status);
    tests!(suite, &[Cc, Need::Native, Need::Program("cmake"), Need::Program("make")]; cmake_finds_the_installed_libraries);
    tests!(suite, &[Cxx]; the_header_and_the_manuals_snippets_are_clean_in_cxx20);
}

fn perf_shows_the_names_and_lines_of_orc() {
    let example = fs::read_to_string(source("examples/orc.cpp")).unwrap();
    let glue = example.split("// The glue ").nth(1).unwrap();
    // Its first line is the comment, and one more registers it.
    assert!(glue.lines().count() < 20, "{glue}");

    let llvm = |options: &[&str]| output_of(Command::new(LLVM_CONFIG).args(options));
    let (flags, library, mut compiler) = (llvm(&["--ldflags", "--libs"]), shared(), cxx_compiler());
    compiler.args(["-std=c++17", "-isystem", llvm(&["--includedir"]).trim(), "-I"]).arg(source("include"));
    // Optimising would double the time.
    let link: Vec<_> = flags.split_whitespace().chain(["-O0"]).map(Path::new).chain([&*library]).collect();
    let program = Program::build(&mut compiler, "examples/orc.cpp", &link);

    let mut perf = Perf::new();
    perf.record(&[], program.command("jitdump,journal").arg(source("examples/orc.ll")));
    perf.inject();
    let report = perf.read(&["report", "--stdio", "-q", "--sort", "sym,srcline", "--dsos", &jitted(&perf)]);
    let hottest: Vec<_> = report.split_whitespace().skip(2).take(2).collect();
    assert_eq!(hottest, ["spin", "count.toy:3"], "{report}");

    let mut paths = fs::read_dir(perf.dir()).unwrap().map(|it| it.unwrap().path());
    let path = paths.find(|it| it.extension().is_some_and(|it| it == "journal")).unwrap();
    let journal = journal::parse(&fs::read(path).unwrap());
    assert_eq!(journal.events(), ["load 1", "load 2", "free 1", "free 2"]);
    let inline = r#"inline "count_down" in "/src/count.toy", parent -1, called from line 12"#;
    let [spin, run] = [0, 1].map(|index| &journal.records[index].fields);
    assert!(spin.contains(inline) && run.contains("\"run\"") && run.contains(" cfa "), "{spin}{run}");
}

/// The files that `perf inject` has made. perf is slow to find lines in any other.
fn jitted(perf: &Perf) -> String {
    let names = fs::read_dir(perf.dir()).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    Vec::from_iter(names.filter(|name| name.starts_with("jitted-"))).join(",")
}

fn an_eh_frame_becomes_rules_and_bad_data_a_status() {
    let program = Program::c("tests/c/fixtures/eh_frame.c", &shared());
    assert_eq!(output_of(&mut program.command("")), "0 0 0 0 0 0");
    assert_eq!(output_of(&mut program.command("journal")), "0 2 1 2 1 0");
    let text = journal::parse(&program.file("journal")).text();
    assert!(text.contains("+1 cfa sp+16, flags 1, fp -16,"), "{text}");
}

fn cmake_finds_the_installed_libraries() {
    let dir = tempfile::tempdir().unwrap();
    let [installed, moved, build] = ["installed", "moved", "build"].map(|it| dir.path().join(it));
    output_of(Command::new("sh").arg(source("install.sh")).arg(&installed).arg(shared().parent().unwrap()));
    fs::rename(installed, &moved).unwrap();
    let project = format!(
        r#"cmake_minimum_required(VERSION 3.13)
        project(vm C)
        find_package(jitproof 99 QUIET)
        if(jitproof_FOUND)
          message(FATAL_ERROR "any version is accepted")
        endif()
        find_package(jitproof {} REQUIRED)
        foreach(library jitproof static)
          add_executable(with-${{library}} "{}")
          target_link_libraries(with-${{library}} jitproof::${{library}})
        endforeach()"#,
        env!("CARGO_PKG_VERSION"),
        source(MINIMAL).display()
    );
    fs::write(dir.path().join("CMakeLists.txt"), project).unwrap();
    output_of(Command::new("cmake").env("CMAKE_PREFIX_PATH", &moved).arg("-S").arg(dir.path()).arg("-B").arg(&build));
    output_of(Command::new("cmake").arg("--build").arg(&build));
    for name in ["with-jitproof", "with-static"] {
        let (mut program, files) = (Command::new(build.join(name)), tempfile::tempdir().unwrap());
        program.env_clear().env("JITPROOF_EMIT", "journal").env("JITPROOF_DIR", files.path());
        output_of(program.arg("0"));
        let path = fs::read_dir(&files).unwrap().next().unwrap().unwrap().path();
        assert_eq!(journal::parse(&fs::read(path).unwrap()).events().len(), 5);
        // The static one must do without it.
        _ = fs::remove_dir_all(&moved);
    }
}

fn the_header_and_the_manuals_snippets_are_clean_in_cxx20() {
    let mut text = String::from("#include <jitproof.h>\n#include <stdio.h>\nJITPROOF_DEFINE_GDB_SYMBOLS;\n");
    let manual = fs::read_to_string(source("../../agent/capi/README.md")).unwrap();
    let snippets = manual.split("```c\n").skip(1).map(|it| it.split("```").next().unwrap());
    text += "void snippets(const void *start, size_t size) {\n";
    text.extend(snippets);
    assert!(text.contains("jitproof_load("));
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("snippets.cpp"), text + "}\n").unwrap();
    let mut compiler = cxx_compiler();
    compiler.args(["-std=c++20", "-Wpedantic", "-fsyntax-only", "-x", "c++", "-I"]).arg(source("include"));
    output_of(compiler.arg(dir.path().join("snippets.cpp")).arg(source(MINIMAL)));
}
