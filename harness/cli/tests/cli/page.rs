//! The file that `--html` writes. `tests/page` sees it in a browser.

use std::fs;

use crate::sandbox::{Sandbox, assert_has};

const ONE_CELL: &str = "check --scenario static --consumer builtin --level function";

#[test]
fn a_page_that_cannot_be_written_is_refused_before_the_run() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "mine");
    for path in ["absent/page.html", "bin", "file/page.html"] {
        let printed = sandbox.exits(2, &format!("{ONE_CELL} --html {path}"));
        assert!(printed.stderr.starts_with(&format!("error: cannot write to {path}: ")));
        assert_eq!((printed.stderr.lines().count(), &*printed.stdout), (1, ""));
    }
    sandbox.write("program", "fn main() {}");
    sandbox.refuses("check --program program --html ./program", "would overwrite");
}

#[test]
fn a_check_that_gives_no_report_leaves_the_path_as_it_was() {
    let sandbox = Sandbox::new();
    let old = "<!DOCTYPE html><title>jitproof: earlier</title>";
    sandbox.write("old.html", old);
    for path in ["old.html", "new.html"] {
        sandbox.refuses(&format!("check --consumer nobody --html {path}"), "unknown consumer");
    }
    assert_eq!(fs::read(sandbox.path("old.html")).unwrap(), old.as_bytes());
    assert!(!sandbox.path("new.html").exists());
}

#[test]
fn a_page_may_go_in_the_folder_that_out_makes() {
    let sandbox = Sandbox::new();
    let printed =
        sandbox.exits(0, &format!("{ONE_CELL} --out new --html new/a.html --format json"));
    assert_eq!(printed.json()["cells"][0]["verdict"], "pass");
    assert_has(&fs::read_to_string(sandbox.path("new/a.html")).unwrap(), "class=\"plot\"");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_costs_the_page_and_not_the_report() {
    let printed = Sandbox::new().exits(2, &format!("{ONE_CELL} --html /dev/full"));
    assert_has(&printed.stdout, "static pass");
    assert_has(&printed.stderr, "cannot write to /dev/full");
}

#[test]
fn a_cell_has_the_arguments_that_judge_it_again() {
    let sandbox = Sandbox::new();
    sandbox.write("-a.toy", "fn main() { let n = 0; while true { n = (n * 7 + 1) % 1000; } }");
    let check = "check --consumer builtin --level line --format json";
    let arguments = |args: &str| {
        let report = sandbox.exits(1, &format!("{check} {args}")).json();
        let words = report["cells"][0]["arguments"].as_array().unwrap().iter();
        words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    let first = arguments("--event task-clock --program=-a.toy --fault shift-lines");
    assert_eq!(first, "--program ./-a.toy --fault shift-lines --event task-clock");
    assert_eq!(arguments(&first), first);
}
