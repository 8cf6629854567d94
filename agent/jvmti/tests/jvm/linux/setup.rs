//! What a user is told who has set something up wrongly.

use std::fs;

use jitproof_testkit::Need::Jdk;
use jitproof_testkit::{Suite, tests};

use super::java::java_with_agent;

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Jdk]; a_mistake_stops_the_jvm_and_no_back_end_does_not);
}

fn a_mistake_stops_the_jvm_and_no_back_end_does_not() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("file"), "").unwrap();
    for (options, exit_code, message) in [
        ("emit=journal,folder=x", 1, "option \"folder=x\": there is no such option"),
        ("emit=journal,dir=file/x", 1, "cannot write "),
        ("", 0, "no back end is on"),
    ] {
        let output = java_with_agent(dir.path(), options).arg("-version").output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(stderr.starts_with(&format!("jitproof-jvmti: {message}")), "{stderr}");
        assert_eq!(output.status.code(), Some(exit_code), "{stderr}");
    }
}
