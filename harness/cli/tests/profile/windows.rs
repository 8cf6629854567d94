//! The VM and two JITs in C, sampled by suspending their threads.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use jitproof_profile::Recording;
use jitproof_testkit::Need::Cc;
use jitproof_testkit::{Suite, c_compiler, output_of, tests};

use crate::folder::{Folder, JITPROOF, assert_shares, fixture, sum};

/// The shortest turn is about a quarter of a run, and so holds a whole one of this many parts.
const PARTS: u64 = 10;
const ENOUGH_SAMPLES_PER_PART: u64 = 20;
const MIN_SAMPLES_PER_TURN: u64 = 10;
const LIBRARY: &str = "jitproof_agent_c.dll";

/// Two functions take turns at one address, the second in another thread.
const TURNS: &str = "\
fn first(n) { while n > 0 { n = n - 1; } }
fn second(n) { while n > 0 { n = n - 1; } }
fn drive(f) {
  compile(f);
  let until = cpu_us() + 200000 * LENGTH;
  while cpu_us() < until { f(200000); }
  free(f);
}
fn main() { drive(first); join(spawn(drive, second)); }
";

pub(crate) fn add_to(suite: &mut Suite) {
    tests!(suite, &[];
        the_vm_is_named_with_its_stacks_and_annotated,
        a_running_process_is_recorded_and_left_running,
        a_duration_ends_the_commands_descendants,
        lint_finds_the_holes_of_unannounced_code,
        a_command_that_fails_is_a_finding_and_one_that_cannot_start_saves_nothing,
    );
    tests!(suite, &[Cc];
        with_the_agent_the_c_example_has_its_functions_named,
        with_no_agent_packed_functions_have_a_row_each_and_are_disassembled,
    );
}

/// The sampler's rate follows the machine's load, also within a run. So `record` is given ever
/// greater lengths until every part of the run has samples. Their names play no part in that.
fn with_enough_samples(record: impl Fn(u32) -> Folder) -> Folder {
    let has_enough = |folder: &Folder| {
        let samples = Recording::read_from(folder.path("jitproof.samples")).unwrap().samples;
        let [first, .., last] = &samples[..] else { return false };
        let (mut counts, span_ns) = ([0; PARTS as usize], last.time_ns - first.time_ns + 1);
        for sample in &samples {
            counts[((sample.time_ns - first.time_ns) * PARTS / span_ns) as usize] += 1;
        }
        // The program starts in the first, and may mostly wait there.
        counts[1..].iter().all(|&count| count >= ENOUGH_SAMPLES_PER_PART)
    };
    [1, 4, 16, 64].into_iter().map(record).find(has_enough).expect("too few samples")
}

fn record_toy(source: &str, backend: &str) -> Folder {
    with_enough_samples(|length| {
        let folder = Folder::new();
        fs::write(folder.path("a.toy"), source.replace("LENGTH", &length.to_string())).unwrap();
        let vm = folder.command(&format!("run a.toy --tier baseline --emit {backend} --out jit"));
        folder.record("-g", &vm);
        folder
    })
}

fn the_vm_is_named_with_its_stacks_and_annotated() {
    for backend in ["journal", "jitdump"] {
        let folder = record_toy(TURNS, backend);
        fs::remove_dir_all(folder.path("jit")).unwrap();
        let report = folder.report("jitproof.samples");
        let [first, second] = [":first", ":second"].map(|name| sum(&report, name, "self"));
        assert!(first.min(second) >= MIN_SAMPLES_PER_TURN, "{report:#}");
        assert_eq!([sum(&report, "[unnamed", "self"), sum(&report, "[ambiguous", "self")], [0, 0]);
        assert!(sum(&report, ":drive", "total") > first.max(second), "{report:#}");
        assert!(sum(&report, "jitproof_vm::", "total") > first.max(second), "{report:#}");

        assert!(sum(&report, "[cut]", "total") < first.min(second), "{report:#}");

        let listing = folder.run("annotate jitproof.samples --function second");
        assert!(listing.contains("; a.toy:2  fn second(n)"), "{listing}");
    }
}

fn a_running_process_is_recorded_and_left_running() {
    let folder = Folder::new();
    let source = "fn spin(n) { while n > 0 { n = n - 1; } }
                  fn main() { print(1); while true { spin(100000); } }";
    fs::write(folder.path("a.toy"), source).unwrap();
    let mut vm = folder.command("run a.toy --tier baseline --emit journal --out jit");
    let mut vm = vm.stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(vm.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let recorded = folder.command(&format!("record --pid {} --duration 3", vm.id())).output();
    let has_exited = vm.try_wait().unwrap().is_some();
    vm.kill().and_then(|()| vm.wait()).unwrap();
    assert!(recorded.as_ref().unwrap().status.success() && !has_exited, "{recorded:?}");
    fs::remove_dir_all(folder.path("jit")).unwrap();
    assert!(sum(&folder.report("jitproof.samples"), ":spin", "self") > 0);
}

fn a_duration_ends_the_commands_descendants() {
    let folder = Folder::new();
    fs::write(
        folder.path("a.toy"),
        "fn main() { print(1); while cpu_us() < 60000000 { } print(2); }",
    )
    .unwrap();
    // This waits for a VM that is left, since that has the pipe too.
    let output = folder
        .command("record --duration 5 -- cmd /c")
        .args([JITPROOF, "run", "a.toy"])
        .output()
        .unwrap();
    assert!(output.status.success() && output.stdout.trim_ascii() == b"1", "{output:?}");
}

fn lint_finds_the_holes_of_unannounced_code() {
    for (compile, code) in [("compile(f)", 0), ("compile_unannounced(f)", 1)] {
        let folder = record_toy(&TURNS.replace("compile(f)", compile), "jitdump");
        let files = fs::read_dir(folder.path("jit")).unwrap().map(|entry| entry.unwrap().path());
        let dumps = files.filter(|path| path.extension().is_some_and(|it| it == "dump"));
        let mut lint = folder.command("lint --recording jitproof.samples");
        let output = lint.args(dumps).output().unwrap();
        let has_holes = String::from_utf8_lossy(&output.stdout).contains("error hole");
        assert_eq!((output.status.code(), has_holes), (Some(code), code == 1), "{output:?}");
    }
}

fn a_command_that_fails_is_a_finding_and_one_that_cannot_start_saves_nothing() {
    let folder = Folder::new();
    for (command, code, message) in
        [("absent", 2, "run `absent`"), ("cmd /c exit 3", 1, "the command failed (exit code: 3)")]
    {
        let output = folder.command(&format!("record -- {command}")).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
        assert_eq!(output.status.code(), Some(code));
        assert_eq!(folder.path("jitproof.samples").exists(), code == 1);
    }
}

/// With `image` alone the profiler is told nothing, and goes by the DLLs' symbols.
fn with_the_agent_the_c_example_has_its_functions_named() {
    let (built, capi) =
        (Folder::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../../agent/capi"));
    // Cargo builds the library beside the test program.
    fs::copy(env::current_exe().unwrap().with_file_name(LIBRARY), built.path(LIBRARY)).unwrap();
    let mut compiler = c_compiler();
    compiler.arg("-I").arg(capi.join("include")).arg(capi.join("examples/minimal.c"));
    output_of(compiler.arg(built.path(LIBRARY)).arg("-o").arg(built.path("minimal.exe")));

    for backend in ["image", "jitdump", "journal"] {
        let folder = with_enough_samples(|seconds| {
            let mut example = Command::new(built.path("minimal.exe"));
            example.env("JITPROOF_EMIT", backend).env("JITPROOF_DIR", "jit");
            Folder::recorded("-g", example.arg(seconds.to_string()))
        });
        fs::remove_dir_all(folder.path("jit")).unwrap();
        let report = folder.report("jitproof.samples");
        for name in ["alpha", "beta", "gamma"] {
            assert!(sum(&report, name, "self") >= MIN_SAMPLES_PER_TURN, "{backend}: {report:#}");
        }
        assert_eq!([sum(&report, "[unnamed", "self"), sum(&report, "[ambiguous", "self")], [0, 0]);
        assert!(sum(&report, "main", "total") > sum(&report, "alpha", "self"), "{report:#}");
        if backend != "image" {
            let listing = folder.run("annotate jitproof.samples --function gamma");
            assert!(listing.contains("dec rcx") && listing.contains("minimal.c:"), "{listing}");
        }
    }
}

fn with_no_agent_packed_functions_have_a_row_each_and_are_disassembled() {
    let built = Folder::new();
    output_of(c_compiler().arg(fixture("packed.c")).arg("-o").arg(built.path("jit.exe")));
    let record = |seconds: u32| {
        Folder::recorded("", Command::new(built.path("jit.exe")).arg(seconds.to_string()))
    };
    // With fewer, chance alone could move a share by 5 points.
    let has_enough = |it: &Folder| sum(&it.report(""), "[unnamed", "self") >= 2000;
    let folder = [4, 16, 64].into_iter().map(record).find(has_enough).expect("too few samples");
    let printed = fs::read_to_string(folder.path("windows")).unwrap();
    let entries = Vec::from_iter(printed.lines().map(|it| &it[2..]));
    assert_shares(&folder.report(""), [0, 1, 2].map(|it| entries[it]), "self");
    let listing = folder.run(&format!("annotate --function {}", entries[1]));
    assert!(listing.contains("mov ecx, 0x493e0") && !listing.contains("0x927c0"), "{listing}");
}
