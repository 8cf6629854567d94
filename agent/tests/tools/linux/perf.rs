//! What real perf makes of the [`jit`](super::jit) workload, sample by sample.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use jitproof_testkit::Need::{Binutils, Perf as Sampling, X86_64};
use jitproof_testkit::{Perf, Suite, tests, workload};

use super::image::IMAGE;
use super::jit::STEPS;

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Sampling, X86_64];
        a_jitdump_that_starts_late_names_earlier_code,
        unwind_rules_cost_packed_code_no_name,
        a_child_that_never_calls_the_agent_has_its_inherited_code_named,
        a_late_load_gets_its_own_samples_and_none_of_its_predecessors);
    tests!(suite, &[Sampling, X86_64, Binutils]; a_jitdump_shows_the_listing);
    tests!(suite, &[Sampling, X86_64, IMAGE];
        images_are_named_by_plain_perf, images_that_start_late_name_earlier_code, images_unwind);
    tests!(suite, &[Sampling, X86_64, Binutils, IMAGE]; images_have_lines, images_show_the_listing);
}

/// A sample in one of the functions.
struct Sample {
    /// The function that was running.
    n: u64,
    /// Its lines of `perf script`, each as words.
    lines: Vec<Vec<String>>,
}

impl Sample {
    fn has(&self, word: &str) -> bool {
        self.lines.iter().flatten().any(|it| it == word)
    }
}

fn jit(backend: &str) -> Command {
    let mut command = workload("jit");
    command.env("JITPROOF_EMIT", backend);
    command
}

/// Records `program`, injects if it wrote a jitdump, and returns the samples of every step.
fn samples(perf: &mut Perf, options: &[&str], program: &Command, fields: &str) -> Vec<Sample> {
    let printed = perf.record(&[options, &["--user-regs=si,ip"]].concat(), program);
    let hex = |word: &str| u64::from_str_radix(word.trim_start_matches("0x"), 16).unwrap();
    let cache: Vec<_> = printed.split_whitespace().skip(1).map(hex).collect();
    let mut names = fs::read_dir(perf.dir()).unwrap().map(|entry| entry.unwrap().file_name());
    if names.any(|name| name.to_string_lossy().ends_with(".dump")) {
        perf.inject();
    }
    let script = perf.read(&["script", "--no-inline", "-F", &format!("event,uregs,ip,{fields}")]);

    let (mut samples, mut steps) = (Vec::new(), BTreeSet::new());
    for text in script.split("cpu-clock:u:").skip(1) {
        let register =
            |name| hex(text.split_whitespace().find_map(|it| it.strip_prefix(name)).unwrap());
        // Past the caller, which is the first 16 bytes.
        if (cache[0] + 16..cache[1]).contains(&register("IP:")) {
            steps.insert(register("SI:") / 256);
            let words = |line: &str| line.split_whitespace().map(str::to_owned).collect();
            let lines = text.trim().lines().map(words).collect();
            samples.push(Sample { n: register("SI:") % 256, lines });
        }
    }
    assert_eq!(steps.len(), STEPS.len(), "only steps {steps:?} were sampled");
    samples
}

fn assert_named(program: &Command, unannounced: &str) -> Perf {
    let mut perf = Perf::new();
    for sample in samples(&mut perf, &[], program, "sym") {
        let name = if sample.n == 0 { unannounced.into() } else { format!("f{}", sample.n) };
        assert_eq!(sample.lines[0][1], name);
    }
    perf
}

fn images_are_named_by_plain_perf() {
    let perf = assert_named(&jit("image"), "[unknown]");
    for entry in fs::read_dir(perf.dir()).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(name.ends_with(".so") || ["raw.data", ".debug"].contains(&&*name), "{name}");
    }
}

fn images_that_start_late_name_earlier_code() {
    assert_named(workload("jit, started late").env("LATE_BACKEND", "image"), "[unknown]");
}

fn a_jitdump_that_starts_late_names_earlier_code() {
    assert_named(workload("jit, started late").env("LATE_BACKEND", "jitdump"), "[freed]");
}

fn unwind_rules_cost_packed_code_no_name() {
    assert_named(workload("jit, packed").env("JITPROOF_EMIT", "jitdump"), "f0");
}

fn a_child_that_never_calls_the_agent_has_its_inherited_code_named() {
    let perf = assert_named(workload("jit, packed and forked").env("JITPROOF_EMIT", "jitdump"), "f0");
    let names = fs::read_dir(perf.dir()).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().ends_with(".dump")).count(), 1);
}

fn a_late_load_gets_its_own_samples_and_none_of_its_predecessors() {
    assert_named(workload("jit, announced late").env("JITPROOF_EMIT", "jitdump"), "f0");
}

fn images_unwind() {
    // Few and short stacks, which the buffer can keep up with.
    let options = ["--call-graph", "dwarf,512", "--user-callchains", "-F", "1000"];
    for sample in samples(&mut Perf::new(), &options, &jit("image"), "sym") {
        let frames: Vec<_> = sample.lines.iter().filter_map(|words| words.get(1)).collect();
        if sample.n != 0 {
            assert_eq!(frames[..2], [&format!("f{}", sample.n), "caller"], "{frames:?}");
            assert!(frames[2].contains("Jit") && frames[2].contains("call"), "{frames:?}");
        }
    }
}

/// Every function has samples in its loop, and `in_loop` holds for each of them.
fn assert_lines(perf: &mut Perf, program: &Command, in_loop: impl Fn(&Perf, &Sample) -> bool) {
    let samples = samples(perf, &[], program, "sym,symoff,srcline");
    let is_in_loop =
        |it: &&Sample| [4, 5, 8].iter().any(|at| it.has(&format!("f{}+{at:#x}", it.n)));
    let functions = samples.iter().filter(is_in_loop).map(|sample| {
        assert!(in_loop(perf, sample), "{:?}", sample.lines);
        sample.n
    });
    assert_eq!(Vec::from_iter(functions.collect::<BTreeSet<_>>()), [1, 2, 3, 4, 5]);
}

fn images_have_lines() {
    assert_lines(&mut Perf::new(), &jit("image"), |_, it| it.has(&format!("hot.js:{}", it.n)));
}

fn assert_shows_the_listing(backend: &str) {
    let mut perf = Perf::new();
    assert_lines(&mut perf, jit(backend).env("JITPROOF_LINES", "ir"), |perf, sample| {
        let (file, line) = sample.lines[1][0].split_once(':').unwrap();
        let listing = fs::read_to_string(perf.dir().join(file)).unwrap();
        listing.lines().nth(line.parse::<usize>().unwrap() - 1)
            == Some(&format!("loop{}", sample.n))
    });
    let annotated = perf.read(&["annotate", "--stdio", "-s", "f4"]);
    let position = |text| annotated.find(text).unwrap_or_else(|| panic!("no {text}:\n{annotated}"));
    assert!(
        ["enter", "sub ", "loop4", "dec ", "leave", "ret"].map(position).is_sorted(),
        "{annotated}"
    );
}

fn a_jitdump_shows_the_listing() {
    assert_shows_the_listing("jitdump");
}

fn images_show_the_listing() {
    assert_shows_the_listing("image");
}
