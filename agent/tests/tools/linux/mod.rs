mod examples;
mod gdb;
mod image;
mod jit;
mod killed;
mod oprofile;
mod perf;
mod recorder;
#[allow(dead_code, reason = "the other test program uses the rest")]
#[path = "../../agent/support/mod.rs"]
mod support;
mod system;
mod vtune;

use jitproof_testkit::Suite;

pub(crate) fn add_to(suite: &mut Suite) {
    examples::add_to(suite);
    gdb::add_to(suite);
    image::add_to(suite);
    jit::add_to(suite);
    killed::add_to(suite);
    oprofile::add_to(suite);
    perf::add_to(suite);
    system::add_to(suite);
    vtune::add_to(suite);
}
