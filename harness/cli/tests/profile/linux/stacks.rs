//! `record -g` finds true callers with no frame pointers, and the kernel's time counts.

use jitproof_testkit::Need::{Mount, Perf as Sampling, X86_64};
use jitproof_testkit::tests;

use super::*;

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Sampling];
        native_stacks_are_whole_without_frame_pointers,
        a_jit_with_rules_and_no_frame_pointers_has_whole_stacks_and_the_file_no_copies,
        a_stack_that_is_too_deep_or_lacks_frame_pointers_is_marked_as_cut,
    );
    tests!(suite, &[Sampling, X86_64]; generated_code_with_no_rules_is_left_by_its_epilogue);
    tests!(suite, &[Sampling, Mount]; time_in_the_kernel_counts_whether_or_not_it_may_be_sampled);
}

/// Of the samples in `function`, at least 95% are under `outer` and not under `[cut]`.
#[track_caller]
fn assert_whole(folder: &Folder, outer: &str, function: &str) {
    let folded = folder.run("report jitproof.samples --format folded");
    let count = |is_counted: &dyn Fn(&str) -> bool| -> u64 {
        let stacks = folded.lines().filter(|it| it.contains(function) && is_counted(it));
        stacks.map(|it| it.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap()).sum()
    };
    let (all, whole) =
        (count(&|_| true), count(&|it| it.contains(outer) && !it.starts_with("[cut]")));
    assert!(all >= MIN_SAMPLES_PER_TURN && 100 * whole >= 95 * all, "{folded}");
}

fn native_stacks_are_whole_without_frame_pointers() {
    for (options, mode, function) in [
        ("", "plain", ";spin"),
        ("-static", "plain", ";spin"),
        ("-g -fno-asynchronous-unwind-tables -fno-unwind-tables", "plain", ";spin"),
        ("", "signal", "on_signal;spin"),
        ("", "vdso", "clock_gettime"),
    ] {
        let folder = Folder::with_program("work", options);
        folder.record("-g", Command::new("./work").arg(mode));
        assert_whole(&folder, "main;outer;", function);
    }
}

fn generated_code_with_no_rules_is_left_by_its_epilogue() {
    let folder = Folder::with_program("work", "");
    folder.record("-g", Command::new("./work").arg("trampoline"));
    assert_whole(&folder, "main;outer;[unnamed", ";spin");
}

fn a_jit_with_rules_and_no_frame_pointers_has_whole_stacks_and_the_file_no_copies() {
    for backend in ["journal", "jitdump"] {
        let folder = Folder::recorded(
            "-g --freq 2000",
            &turns(&format!("--emit {backend} --no-frame-pointers")),
        );
        assert_whole(&folder, ":drive", ":first");
        let samples = jitproof_profile::Recording::read_from(folder.path("jitproof.samples"))
            .unwrap()
            .samples;
        assert!(samples.iter().all(|sample| sample.stack.is_none()));
    }
}

fn a_stack_that_is_too_deep_or_lacks_frame_pointers_is_marked_as_cut() {
    let folder = Folder::with_program("work", "");
    for (option, mode) in [("-g", "deep"), ("--frame-pointers", "plain")] {
        folder.record(option, Command::new("./work").arg(mode));
        assert_mostly(&folder.report("jitproof.samples"), "[cut]", "total");
    }
}

fn time_in_the_kernel_counts_whether_or_not_it_may_be_sampled() {
    let folder = Folder::with_program("work", "");
    // In a user namespace, even root may not sample the kernel.
    for wrapper in ["env", "unshare -U"] {
        for (mode, function) in [("kernel", "[kernel]"), ("plain", "spin")] {
            folder.shell(&format!("{wrapper} {JITPROOF} record -- ./work {mode}"));
            assert_mostly(&folder.report("jitproof.samples"), function, "self");
        }
    }
}
