//! The conformance suite: each cell of the matrix is a test, such as `reuse::perf-map::function`.
//!
//! A consumer that cannot run here is ignored, unless a glob in `JITPROOF_REQUIRE` (separated by
//! commas) names it: then it fails. `JITPROOF_RESULTS` names a folder for `jitproof merge`.

mod availability;
mod bug_reports;
mod cells;
mod consumer_files;
mod data;
mod deferred;
mod models;
mod results;
mod sensitivity;
mod verify;
mod wrong;

use std::process::ExitCode;

use libtest_mimic::Arguments;

use availability::Availability;

fn main() -> ExitCode {
    jitproof_judge::enter_if_child();
    let args = Arguments::from_args();
    let availability = match Availability::find(&args) {
        Ok(availability) => availability,
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::from(2);
        }
    };
    let mut trials = data::trials();
    trials.extend(cells::trials(&availability, &args));
    trials.extend(deferred::trials(&availability));
    trials.extend(results::trials());
    trials.extend(sensitivity::trials(&availability));
    trials.extend(consumer_files::trials(&availability));
    trials.extend(bug_reports::trials(&availability));
    trials.extend(models::trials(&availability));
    trials.extend(verify::trials());
    trials.extend(wrong::trials(&availability));
    libtest_mimic::run(&args, trials).exit_code()
}
