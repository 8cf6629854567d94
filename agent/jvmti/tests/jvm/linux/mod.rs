mod announced;
mod events;
mod java;
mod perf;
mod setup;

use jitproof_testkit::Suite;

pub(crate) fn add_to(suite: &mut Suite) {
    events::add_to(suite);
    perf::add_to(suite);
    setup::add_to(suite);
}
