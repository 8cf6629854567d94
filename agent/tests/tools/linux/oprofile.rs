//! What reaches a library with libopagent's exports.

use jitproof_agent::{Agent, Backend, Error};
use jitproof_testkit::{Suite, output_of, tests, workload};

use super::recorder::{
    Recorder, assert_odd_names, every_event, load_odd_names, start_late_and_fork,
};
use super::support::load;
use super::support::shortage::call_with_little_memory;

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[];
        each_event_reaches_the_library,
        any_name_stays_one_name,
        no_call_aborts_for_lack_of_memory,
        agents_share_one_handle_and_count_what_is_refused,
        a_late_start_and_a_fork_announce_the_live_code,
        a_library_without_the_exports_is_explained);
    suite.workload("oprofile events", || every_event(&oprofile().unwrap()));
    suite.workload("oprofile names", || load_odd_names(&oprofile().unwrap()));
    suite.workload("oprofile late", || start_late_and_fork(Backend::Oprofile));
    suite.workload("oprofile agents", || {
        let [first, second] = [(); 2].map(|()| oprofile().unwrap());
        drop(first);
        load(&second, "refused", 0x100);
        load(&second, "taken", 0x200);
        let stats = second.stats();
        assert_eq!(stats.dropped_events, 1);
        assert!(
            stats
                .last_failure
                .unwrap()
                .to_string()
                .contains("op_write_native_code failed: No space")
        );
    });
    suite.workload("oprofile shortage", || call_with_little_memory(Backend::Oprofile));
    suite.workload("oprofile start", || print!("{}", oprofile().unwrap_err()));
}

fn oprofile() -> Result<Agent, Error> {
    Agent::builder().backend(Backend::Oprofile).build()
}

fn calls(name: &str) -> Vec<String> {
    let opagent = Recorder::build("opagent.c", "libopagent.so.1");
    opagent.run(workload(name).env("LD_LIBRARY_PATH", opagent.path.parent().unwrap()))
}

fn any_name_stays_one_name() {
    assert_odd_names(&calls("oprofile names").concat());
}

fn no_call_aborts_for_lack_of_memory() {
    assert!(calls("oprofile shortage").concat().contains("load 'norm'"));
}

fn each_event_reaches_the_library() {
    insta::assert_snapshot!("oprofile", calls("oprofile events").concat());
}

fn agents_share_one_handle_and_count_what_is_refused() {
    assert_eq!(calls("oprofile agents"), ["open\nload 'taken' 0x200+16 90..90\nclose\n"]);
}

fn a_late_start_and_a_fork_announce_the_live_code() {
    let announced = "open\nload 'early' 0x200+16 90..90\n";
    assert_eq!(calls("oprofile late"), [&format!("{announced}close\n"), announced]);
}

fn a_library_without_the_exports_is_explained() {
    let wrong = Recorder::build("collector.c", "libopagent.so.1");
    let mut program = workload("oprofile start");
    program
        .env("LD_LIBRARY_PATH", wrong.path.parent().unwrap())
        .env("RECORDER_LOG", "/dev/null");
    let message = output_of(&mut program);
    assert!(message.starts_with("the oprofile back end cannot run: "), "{message}");
    assert!(message.contains("op_open_agent") && message.contains("install OProfile"), "{message}");
}
