//! Real perf names the functions of the examples. Cargo gives a test no other program, so they are
//! compiled into this one.

#[cfg(all(target_arch = "x86_64", feature = "cranelift"))]
#[path = "../../../examples/cranelift/jit.rs"]
mod cranelift;
#[path = "../../../examples/minimal.rs"]
mod minimal;

use jitproof_testkit::{Need, Perf, Suite, output_of, tests, workload};

use super::image::IMAGE;

const CRANELIFT: Need = Need::Feature("cranelift", cfg!(feature = "cranelift"));

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[]; minimal_without_a_back_end);
    tests!(suite, &[Need::X86_64, CRANELIFT]; cranelift_without_a_back_end);
    tests!(suite, &[Need::Perf]; minimal_with_a_jitdump);
    tests!(suite, &[Need::Perf, Need::X86_64, CRANELIFT]; cranelift_with_a_jitdump);
    tests!(suite, &[Need::X86_64, CRANELIFT]; cranelift_gives_lines_and_a_rule_for_its_return);
    tests!(suite, &[Need::Perf, IMAGE]; minimal_with_images);
    suite.workload("minimal", || minimal::main().unwrap());
    #[cfg(all(target_arch = "x86_64", feature = "cranelift"))]
    suite.workload("cranelift", || cranelift::main().unwrap());
}

fn minimal_without_a_back_end() {
    assert_eq!(output_of(&mut workload("minimal")), "");
}

fn cranelift_without_a_back_end() {
    assert_eq!(output_of(&mut workload("cranelift")), "");
}

fn minimal_with_a_jitdump() {
    assert_eq!(
        Perf::story("jitdump", &mut workload("minimal")),
        ["alpha", "beta", "alpha", "gamma"]
    );
}

fn minimal_with_images() {
    assert_eq!(Perf::story("image", &mut workload("minimal")), ["alpha", "beta", "alpha", "gamma"]);
}

fn cranelift_with_a_jitdump() {
    assert_eq!(Perf::story("jitdump", &mut workload("cranelift")), ["alpha", "beta", "gamma"]);
}

fn cranelift_gives_lines_and_a_rule_for_its_return() {
    let dir = tempfile::tempdir().unwrap();
    output_of(workload("cranelift").env("JITPROOF_EMIT", "journal").env("JITPROOF_DIR", dir.path()));
    let path = std::fs::read_dir(&dir).unwrap().next().unwrap().unwrap().path();
    let journal = super::support::journal::parse(&std::fs::read(path).unwrap());
    let load = &journal.records[0].fields;
    let rules = load.lines().filter_map(|it| it.split_once(" cfa ")?.1.split(',').next());
    assert_eq!(Vec::from_iter(rules), ["sp+8", "sp+16", "fp+16", "sp+8"], "{load}");
    let source: Vec<_> = include_str!("../../../examples/cranelift/jit.rs").lines().collect();
    let lines = load.lines().filter_map(|it| it.split_once(" line ")?.1.split(':').next());
    let lines: Vec<_> = lines.map(|it| source[it.parse::<usize>().unwrap() - 1]).collect();
    assert!(lines.len() >= 2 && lines.iter().all(|it| it.contains("set_srcloc")), "{load}");
}
