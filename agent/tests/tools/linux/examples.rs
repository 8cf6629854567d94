//! Real perf names the functions of the examples. Cargo gives a test no other program, so they are
//! compiled into this one.

#[path = "../../../examples/cranelift.rs"]
mod cranelift;
#[path = "../../../examples/minimal.rs"]
mod minimal;

use jitproof_testkit::{Need, Perf, Suite, output_of, tests, workload};

use super::image::IMAGE;

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[]; both_run_without_a_back_end);
    tests!(suite, &[Need::Perf]; minimal_with_a_jitdump, cranelift_with_a_jitdump);
    tests!(suite, &[Need::Perf, IMAGE]; minimal_with_images);
    suite.workload("minimal", || minimal::main().unwrap());
    suite.workload("cranelift", || cranelift::main().unwrap());
}

fn both_run_without_a_back_end() {
    assert_eq!(["minimal", "cranelift"].map(|name| output_of(&mut workload(name))), [""; 2]);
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
