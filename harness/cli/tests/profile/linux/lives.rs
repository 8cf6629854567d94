//! A JIT file names one life of one process.

use jitproof_testkit::Need::{Perf as Sampling, PidNamespace, Root, X86_64};
use jitproof_testkit::tests;

use super::*;

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Sampling, X86_64];
        each_program_of_a_process_has_its_own_lines_of_the_map,
        a_stale_map_lends_no_names_even_if_it_is_added_to,
        a_map_that_is_written_last_of_all_names_its_own_program,
    );
    tests!(suite, &[Sampling, X86_64, Root]; another_users_map_is_not_used);
    tests!(suite, &[Sampling, X86_64, PidNamespace]; perfs_recording_of_a_running_container_finds_its_map);
    tests!(suite, &[Sampling, PidNamespace]; a_time_namespace_shifts_no_name);
    tests!(suite, &[Sampling]; an_edited_source_is_shown_as_it_was, a_childs_source_is_found_from_its_own_folder);
}

/// Runs `before` in the process that becomes `mapper`, with `$map` for its map. Gives its rows of generated code.
fn mapped(before: &str, names: &str) -> Vec<String> {
    let folder = Folder::with_program("mapper", "");
    let script =
        format!("map=/tmp/perf-$$.map; echo $map >map; rm -f $map; {before} exec ./mapper {names}");
    folder.record("", Command::new("sh").args(["-c", &script]));
    let report = folder.report("jitproof.samples");
    folder.shell("rm -f $(cat map)");
    let hot = rows(&report)
        .iter()
        .filter(|it| it["jit"] == true && it["self"].as_u64() >= Some(MIN_SAMPLES_PER_TURN));
    let mut names = Vec::from_iter(hot.map(|it| {
        if it["kind"] == "named" { &it["name"] } else { &it["kind"] }.as_str().unwrap().to_owned()
    }));
    names.sort();
    names
}

fn each_program_of_a_process_has_its_own_lines_of_the_map() {
    assert_eq!(mapped("", "first second - !third"), ["first", "second", "third", "unnamed"]);
}

fn a_map_that_is_written_last_of_all_names_its_own_program() {
    assert_eq!(mapped("", "late -"), ["late", "unnamed"]);
    assert_eq!(mapped("", "first !late"), ["first", "late"]);
    assert_eq!(mapped("", "first !other"), ["first", "other"]);
}

fn a_stale_map_lends_no_names_even_if_it_is_added_to() {
    // It gets its name only when it is old.
    let stale = "echo '20000000 6 stale' >$map.new; touch -d yesterday $map.new; mv $map.new $map;";
    assert_eq!(mapped(stale, "-"), ["unnamed"]);
    assert_eq!(mapped(stale, "- fresh"), ["fresh", "unnamed"]);
}

fn another_users_map_is_not_used() {
    let planted = "echo '20000000 6 planted' >$map.new; chown 65534 $map.new; mv $map.new $map;";
    assert_eq!(mapped(planted, "-"), ["unnamed"]);
}

fn perfs_recording_of_a_running_container_finds_its_map() {
    let (folder, perf) = (Folder::with_program("mapper", ""), jitproof_testkit::Perf::new());
    // The program stays within reach as the working folder.
    let inside = "mount -t tmpfs none /tmp; exec ./mapper forever";
    let mut container = Command::new("unshare");
    container.args(["-Urpfm", "--kill-child", "sh", "-c", inside]).current_dir(&folder.0);
    let mut container = container.stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(container.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let pid = fs::read_to_string(format!("/proc/{0}/task/{0}/children", container.id())).unwrap();
    perf.record(&["-p", pid.trim()], Command::new("sleep").arg("0.5"));
    let report = folder.report(&perf.dir().join("raw.data").display().to_string());
    container.kill().and_then(|()| container.wait()).unwrap();
    assert_eq!(rows(&report)[0]["name"], "forever", "{report:#}");
}

fn a_time_namespace_shifts_no_name() {
    let mut shifted = Command::new("unshare");
    shifted.args(["-UrTf", "--monotonic=2"]);
    assert_has_every_turn(
        &Folder::recorded("", wrap(&mut shifted, &turns("--emit jitdump")))
            .report("jitproof.samples"),
    );
}

fn an_edited_source_is_shown_as_it_was() {
    let folder = Folder::new();
    fs::copy(fixture("turns.toy"), folder.path("a.toy")).unwrap();
    folder.record("", &folder.command("run a.toy --tier baseline --emit jitdump --out jit"));
    fs::write(folder.path("a.toy"), "edited\n".repeat(99)).unwrap();
    let listing = folder.run("annotate jitproof.samples --function first");
    assert!(listing.contains("a.toy:4  while n > 0 {") && !listing.contains("edited"), "{listing}");
}

fn a_childs_source_is_found_from_its_own_folder() {
    let folder = Folder::new();
    fs::create_dir(folder.path("inner")).unwrap();
    fs::copy(fixture("turns.toy"), folder.path("inner/a.toy")).unwrap();
    fs::write(folder.path("a.toy"), "another\n".repeat(99)).unwrap();
    let script = r#"cd inner; "$0" run a.toy --tier baseline --emit jitdump --out jit; true"#;
    folder.record("", Command::new("sh").args(["-c", script, JITPROOF]));
    let listing = folder.run("annotate --function first");
    assert!(
        listing.contains("a.toy:4  while n > 0 {") && !listing.contains("another"),
        "{listing}"
    );
}
