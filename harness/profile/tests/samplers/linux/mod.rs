#![allow(unsafe_code)]

mod perf;
mod timer;
mod workload;

use std::{env, process};

use jitproof_profile::{Event, PerfSampler, SamplerConfig, SamplerError};
use jitproof_testkit::target_command;
use libtest_mimic::{Completion, Trial};

const RUN_HERE: &str = "JITPROOF_PROFILE_TEST";

/// Why a test cannot run on this machine, if it cannot.
type Obstacle = fn() -> Option<String>;

macro_rules! tests {
    ($($module:ident::$test:ident unless $obstacle:ident,)*) => {
        [$((concat!(stringify!($module), "::", stringify!($test)), $module::$test as fn(), $obstacle as Obstacle)),*]
    };
}

/// In a process that was started for one test, this runs that test and exits.
pub(crate) fn trials() -> Vec<Trial> {
    let tests = tests![
        perf::earlier_threads_later_threads_and_forks_are_sampled unless refused,
        perf::nothing_is_captured_unasked_and_too_high_a_rate_is_lowered unless refused,
        perf::mappings_and_forks_are_recorded_with_their_times unless refused,
        perf::samples_that_find_the_ring_full_are_counted unless refused,
        perf::a_missing_process_is_named unless refused,
        perf::a_hardware_event_points_to_cpu_clock unless not_lacking_a_pmu,
        perf::a_seccomp_filter_is_a_refusal_that_the_timer_survives unless no_seccomp,
        timer::followed_threads_are_sampled_and_no_others unless never,
        timer::a_forked_child_has_a_recording_of_its_own unless never,
        timer::the_highest_rate_spares_progress_errno_and_system_calls unless never,
        timer::deep_stacks_are_cut_at_the_limit unless never,
        timer::what_it_cannot_do_is_an_error unless never,
    ];
    if let Ok(wanted) = env::var(RUN_HERE) {
        tests.iter().find(|test| test.0 == wanted).expect("no such test").1();
        process::exit(0);
    }
    let trial = |(name, _, obstacle): (&'static str, fn(), Obstacle)| {
        Trial::ignorable_test(name, move || {
            if let Some(reason) = obstacle() {
                return Ok(Completion::ignored_with(reason));
            }
            let output = target_command(env::current_exe()?).env(RUN_HERE, name).output()?;
            match output.status.success() {
                true => Ok(Completion::Completed),
                false => {
                    Err(format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr))
                        .into())
                }
            }
        })
    };
    tests.map(trial).into()
}

fn never() -> Option<String> {
    None
}

fn refused() -> Option<String> {
    let error = PerfSampler::probe(Event::CpuClock).err()?;
    matches!(error, SamplerError::Refused { .. }).then(|| error.to_string())
}

fn not_lacking_a_pmu() -> Option<String> {
    refused().or(PerfSampler::probe(Event::Cycles).is_ok().then(|| "this machine has a PMU".into()))
}

fn no_seccomp() -> Option<String> {
    // SAFETY: this request takes no pointer and changes nothing.
    (unsafe { libc::prctl(libc::PR_GET_SECCOMP) } < 0).then(|| "seccomp is not available".into())
}

fn capturing_everything() -> SamplerConfig {
    SamplerConfig { capture_register: true, capture_callers: true, stack_bytes: 256, ..Default::default() }
}
