//! A native file is the one that was mapped, with all that can be known of it.

use jitproof_testkit::Need::{Binutils, Perf as Sampling, Program};
use jitproof_testkit::tests;

use super::*;

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Sampling];
        lines_inlined_calls_and_source_are_kept_as_they_were,
        a_library_that_is_deleted_or_in_a_memfd_is_named,
        two_programs_with_no_build_ids_at_one_path_keep_their_own_names,
        perfs_recording_gets_no_names_from_a_later_program_with_no_build_id,
        stripped_code_does_not_get_the_name_of_a_label_before_it,
        a_stub_is_named_by_what_it_calls,
    );
    tests!(suite, &[Sampling, Binutils, Program("xz")]; stripped_symbols_are_found_wherever_they_were_put);
}

fn lines_inlined_calls_and_source_are_kept_as_they_were() {
    let folder = Folder::new();
    fs::copy(fixture("work.c"), folder.path("work.c")).unwrap();
    output_of(
        c_compiler()
            .args("-O2 -g -gz -fno-ipa-icf work.c -o work".split(' '))
            .current_dir(&folder.0),
    );
    folder.record("", &Command::new("./work"));
    fs::write(folder.path("work.c"), "edited\n".repeat(200)).unwrap();
    let listing = folder.run("annotate jitproof.samples");
    assert!(
        listing.contains("(inlined count)  for (volatile int left") && !listing.contains("edited"),
        "{listing}"
    );

    fs::remove_file(folder.path("work")).unwrap();
    let source = fs::read_to_string(fixture("work.c")).unwrap();
    let line = source.lines().position(|it| it.contains("the hot line")).unwrap() + 1;
    let report = folder.report("jitproof.samples --by line --inline");
    assert_eq!(
        (&rows(&report)[0]["function"], &rows(&report)[0]["line"]),
        (&"count".into(), &line.into())
    );
    assert_mostly(&report, "spin", "total");
}

fn stripped_symbols_are_found_wherever_they_were_put() {
    let split = "objcopy --only-keep-debug work symbols; strip work";
    for (options, script) in [
        ("", "objcopy --add-gnu-debuglink=symbols work"),
        (
            "-Wl,--build-id=none",
            "mkdir .debug; mv symbols .debug; objcopy --add-gnu-debuglink=.debug/symbols work",
        ),
        ("", "xz symbols; objcopy --add-section .gnu_debugdata=symbols.xz work"),
    ] {
        let folder = Folder::with_program("work", options);
        folder.shell(&format!("{split}; {script}"));
        folder.record("", &Command::new("./work"));
        assert_mostly(&folder.report("jitproof.samples"), "spin", "self");
    }
}

fn a_library_that_is_deleted_or_in_a_memfd_is_named() {
    for (mode, id) in
        [("deleted", "sha1"), ("deleted", "none"), ("memfd", "sha1"), ("memfd", "none")]
    {
        let folder = Folder::with_program("work", "");
        folder.compile("work", &format!("-shared -fPIC -Wl,--build-id={id} -o library.so"));
        folder.record("", Command::new("./work").arg(mode));
        assert!(
            sum(&folder.report("jitproof.samples"), "exported", "self") >= MIN_SAMPLES_PER_TURN,
            "{mode} {id}"
        );
    }
}

fn two_builds(folder: &Folder) {
    for name in ["one", "two"] {
        folder.compile("work", &format!("-DSPIN=spin_{name} -Wl,--build-id=none -o {name}"));
    }
}

fn two_programs_with_no_build_ids_at_one_path_keep_their_own_names() {
    let folder = Folder::new();
    two_builds(&folder);
    folder.record(
        "",
        Command::new("sh")
            .args(["-c", "cp one work; ./work; rm work; cp two work; ./work; rm work"]),
    );
    let report = folder.report("jitproof.samples");
    assert!(
        ["spin_one", "spin_two"].iter().all(|it| sum(&report, it, "self") >= MIN_SAMPLES_PER_TURN),
        "{report:#}"
    );
}

fn perfs_recording_gets_no_names_from_a_later_program_with_no_build_id() {
    let (folder, perf) = (Folder::new(), jitproof_testkit::Perf::new());
    two_builds(&folder);
    perf.record(&[], &Command::new(folder.path("one")));
    let data = perf.dir().join("raw.data").display().to_string();
    assert_mostly(&folder.report(&data), "spin_one", "self");
    folder.shell("cp two one");
    assert_mostly(&folder.report(&data), "[one]", "self");
}

fn stripped_code_does_not_get_the_name_of_a_label_before_it() {
    let folder = Folder::with_program("work", "-rdynamic -s -fno-toplevel-reorder");
    folder.record("", &Command::new("./work"));
    assert_mostly(&folder.report("jitproof.samples"), "[work]", "self");
}

fn a_stub_is_named_by_what_it_calls() {
    for options in ["-Wl,-z,lazy", "-Wl,-z,now"] {
        let folder = Folder::with_program("work", options);
        folder.record("--freq 20000", Command::new("./work").arg("stubs"));
        // Some processors never stop in a stub, but the call names it all the same.
        let listing = folder.run("annotate jitproof.samples --function outer");
        let report = folder.report("jitproof.samples");
        assert_eq!(sum(&report, "[work]", "self"), 0, "{report:#}");
        assert!(listing.contains("pthread_testcancel@plt"), "{listing}");
    }
}
