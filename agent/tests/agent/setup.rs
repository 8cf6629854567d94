//! Choosing back ends.

use std::{env, fs, process};

use jitproof_agent::{Agent, Backend, Error};

use crate::support::{FILE_BACKENDS, Files, in_own_process, in_own_process_with};

const fn can_be_shared_between_threads<T: Send + Sync + 'static>() {}
const _: () = can_be_shared_between_threads::<(Agent, Error)>();

#[test]
fn back_ends_are_known_by_their_names() {
    let names: Vec<_> = Backend::ALL.iter().map(Backend::to_string).collect();
    assert_eq!(
        names,
        ["perf-map", "jitdump", "journal", "vtune", "gdb", "image", "oprofile", "etw"]
    );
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
        let exist: Vec<_> = FILE_BACKENDS.iter().map(|&it| files.path(it).exists()).collect();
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
fn a_typing_mistake_stops_neither_the_vm_nor_the_other_back_ends() {
    in_own_process_with(&[("JITPROOF_EMIT", "JitDump,\x1bperf")], || {
        let agent = Agent::from_env().unwrap();
        assert!(Backend::Jitdump.path(&env::temp_dir(), process::id()).unwrap().exists());
        assert_eq!(
            agent.stats().last_failure.unwrap().to_string(),
            r#"unknown back end "\u{1b}perf"; the choices are perf-map, jitdump, journal, vtune, gdb, image, oprofile, etw"#
        );
    });
}

#[test]
fn a_back_end_of_another_system_says_which() {
    let (backend, needs) = match cfg!(windows) {
        true => (Backend::Oprofile, "Linux on x86-64 or AArch64"),
        false => (Backend::Etw, "Windows on x86-64"),
    };
    let refusal = Agent::builder().backend(backend).build().unwrap_err();
    assert_eq!(refusal.to_string(), format!("the {backend} back end needs {needs}"));
}

#[test]
#[cfg(not(target_os = "macos"))]
fn a_back_end_starts_exactly_when_its_feature_is_on() {
    in_own_process(|| {
        let features = [cfg!(feature = "vtune"), cfg!(feature = "gdb"), cfg!(feature = "image")];
        for (backend, is_on) in
            [Backend::Vtune, Backend::Gdb, Backend::Image].into_iter().zip(features)
        {
            let refusal = Files::new().builder(&[backend]).build().err().map(|it| it.to_string());
            let reason = format!("jitproof-agent was built without its `{backend}` feature");
            assert_eq!(
                refusal,
                (!is_on).then(|| format!("the {backend} back end cannot run: {reason}"))
            );
        }
    });
}

#[test]
fn only_unwind_rules_in_a_jitdump_need_a_gap() {
    in_own_process(|| {
        let files = Files::new();
        assert_eq!(files.agent(&[]).unwind_gap_bytes(4), 0);
        assert_eq!(files.agent(&[Backend::PerfMap, Backend::Journal]).unwind_gap_bytes(4), 0);
        let agent = files.agent(FILE_BACKENDS);
        assert_eq!([0, 1, 4].map(|count| agent.unwind_gap_bytes(count)), [0, 113, 191]);
    });
}
