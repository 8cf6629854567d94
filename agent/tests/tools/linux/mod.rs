mod examples;
mod gdb;
mod image;
#[cfg(feature = "elf")]
mod import;
mod jit;
mod killed;
mod oprofile;
mod perf;
mod system;

use jitproof_testkit::Suite;

use crate::common::{recorder, support};

pub(crate) fn add_to(suite: &mut Suite) {
    examples::add_to(suite);
    gdb::add_to(suite);
    image::add_to(suite);
    #[cfg(feature = "elf")]
    import::add_to(suite);
    #[cfg(not(feature = "elf"))]
    suite.test("::linux::import", &[jitproof_testkit::Need::Feature("elf", false)], || unreachable!());
    jit::add_to(suite);
    killed::add_to(suite);
    oprofile::add_to(suite);
    perf::add_to(suite);
    system::add_to(suite);
}
