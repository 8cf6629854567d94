//! Choosing back ends.

use std::{env, fs, process};

use jitproof_agent::{Agent, Backend, Error};

use crate::support::{Files, in_own_process, in_own_process_with};

const fn can_be_shared_between_threads<T: Send + Sync + 'static>() {}
const _: () = can_be_shared_between_threads::<(Agent, Error)>();

#[test]
fn back_ends_are_known_by_their_names() {
    let names: Vec<_> = Backend::ALL.iter().map(Backend::to_string).collect();
    assert_eq!(names, ["perf-map", "jitdump", "journal"]);
    assert_eq!(names.iter().map(|it| it.parse().unwrap()).collect::<Vec<Backend>>(), Backend::ALL);
}

#[test]
fn the_environment_chooses_back_ends_and_their_directory() {
    let variables = [("JITPROOF_EMIT", "journal, jitdump,,journal"), ("JITPROOF_DIR", "out")];
    in_own_process_with(&variables, || {
        let mut files = Files::new();
        env::set_current_dir(&files.dir).unwrap();
        assert!(Agent::from_env().unwrap().is_enabled());
        files.dir.push("out");
        let exist: Vec<_> = Backend::ALL.iter().map(|&it| files.path(it).exists()).collect();
        assert_eq!(exist, [false, true, true]);
    });
}

#[test]
fn the_default_directory_is_the_temporary_one() {
    in_own_process_with(&[("JITPROOF_EMIT", "journal"), ("JITPROOF_DIR", "")], || {
        Agent::from_env().unwrap();
        assert!(Backend::Journal.path(&env::temp_dir(), process::id()).unwrap().exists());
    });
}

#[test]
fn an_empty_environment_gives_a_disabled_agent() {
    in_own_process(|| {
        assert!(!Agent::from_env().unwrap().is_enabled());
        assert_eq!(fs::read_dir(env::temp_dir()).unwrap().count(), 0);
    });
}

#[test]
fn an_unknown_back_end_is_refused_with_the_choices() {
    in_own_process_with(&[("JITPROOF_EMIT", "jitdump,\x1bperf")], || {
        assert_eq!(
            Agent::from_env().unwrap_err().to_string(),
            r#"unknown back end "\u{1b}perf"; the choices are perf-map, jitdump, journal"#
        );
    });
}

#[test]
fn only_unwind_rules_in_a_jitdump_need_a_gap() {
    in_own_process(|| {
        let files = Files::new();
        assert_eq!(files.agent(&[]).unwind_gap_bytes(4), 0);
        assert_eq!(files.agent(&[Backend::PerfMap, Backend::Journal]).unwind_gap_bytes(4), 0);
        let agent = files.agent(Backend::ALL);
        assert_eq!([0, 1, 4].map(|count| agent.unwind_gap_bytes(count)), [0, 113, 191]);
    });
}
