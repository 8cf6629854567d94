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
    let modules = [jit::add_to, gdb::add_to, image::add_to, killed::add_to, oprofile::add_to];
    for add_to in modules.into_iter().chain([perf::add_to, system::add_to, vtune::add_to]) {
        add_to(suite);
    }
}
