//! What reaches a collector through Intel's own stub.

use std::thread;

use jitproof_agent::{Agent, Backend, Builder, Code, Inline, Line};
use jitproof_testkit::{Need, Suite, output_of, tests, workload};

use super::recorder::{
    Recorder, assert_odd_names, every_event, load_odd_names, start_late_and_fork,
};
use super::support::allocator::ALLOCATIONS;
use super::support::os::at_exit;
use super::support::shortage::call_with_little_memory;
use super::support::{at, load};

const VTUNE: Need = Need::Feature("vtune", cfg!(feature = "vtune"));

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[VTUNE, Need::Cc];
        each_event_reaches_the_collector,
        any_name_stays_one_name,
        no_call_aborts_for_lack_of_memory,
        each_stretch_of_an_inlined_call_is_a_method_inside_its_caller,
        threads_and_agents_take_turns_and_end_with_one_shutdown,
        a_late_start_and_a_fork_announce_the_live_code,
        without_a_collector_the_agent_is_disabled);
    suite.workload("vtune events", || every_event(&vtune().module_name("my vm").build().unwrap()));
    suite.workload("vtune inlining", load_inlined_code);
    suite.workload("vtune threads", exit_beside_busy_threads);
    suite.workload("vtune names", || load_odd_names(&vtune().build().unwrap()));
    suite.workload("vtune late", || start_late_and_fork(Backend::Vtune));
    suite.workload("vtune shortage", || call_with_little_memory(Backend::Vtune));
    suite.workload("vtune idle", || {
        let agent = vtune().build().unwrap();
        let allocations = ALLOCATIONS.get();
        every_event(&agent);
        assert_eq!((agent.is_enabled(), ALLOCATIONS.get()), (false, allocations));
    });
}

fn vtune() -> Builder {
    Agent::builder().backend(Backend::Vtune)
}

fn calls(name: &str) -> Vec<String> {
    let collector = Recorder::build("collector.c", "collector.so");
    collector.run(workload(name).env("INTEL_JIT_PROFILER64", &collector.path))
}

fn no_call_aborts_for_lack_of_memory() {
    assert!(calls("vtune shortage").concat().contains("norm"));
}

fn any_name_stays_one_name() {
    assert_odd_names(&calls("vtune names").concat());
}

fn each_event_reaches_the_collector() {
    insta::assert_snapshot!("vtune", calls("vtune events").concat());
}

fn each_stretch_of_an_inlined_call_is_a_method_inside_its_caller() {
    let expected = "\
        load into jit: 1000 'f' 0x100+16 f.js ..6:10 ..8:11 ..16:10\n\
        inline into 1000: 1001 'a' 0x100+6 a.js ..2:20 ..4:21 ..6:22\n\
        inline into 1001: 1002 'b' 0x100+2 a.js ..2:30\n\
        inline into 1001: 1003 'c' 0x102+2 c.js ..2:40\n\
        inline into 1000: 1004 'a' 0x108+8 a.js ..8:20\n\
        inline into 1004: 1005 'b' 0x108+8 a.js ..8:31\n\
        shutdown\n";
    assert_eq!(calls("vtune inlining"), [expected]);
}

fn load_inlined_code() {
    let inlines = [
        Inline::new("a", 10).source_file("a.js"),
        Inline::new("b", 20).parent(0),
        Inline::new("c", 21).parent(0).source_file("c.js"),
    ];
    let lines = [
        Line::new(0, 30).inline(1),
        Line::new(2, 40).inline(2),
        Line::new(4, 22).inline(0),
        Line::new(6, 11),
        Line::new(8, 31).inline(1),
    ];
    let ranges = at(0x100);
    let code = Code::new("f", &ranges).source_file("f.js").lines(&lines).inlines(&inlines);
    vtune().build().unwrap().load(&code).unwrap();
}

fn threads_and_agents_take_turns_and_end_with_one_shutdown() {
    let calls = calls("vtune threads").concat();
    assert_eq!(calls.matches("shutdown").count(), 1);
    assert!(calls.ends_with("shutdown\n"));
    let loads = calls.lines().filter_map(|line| line.strip_prefix("load into jit: "));
    let ids: Vec<u32> = loads.map(|it| it.split(' ').next().unwrap().parse().unwrap()).collect();
    assert!(ids.len() >= 1600 && ids.iter().copied().eq((1000..).take(ids.len())));
}

fn exit_beside_busy_threads() {
    extern "C" fn after_shutdown() {
        let agent = vtune().standby(true).build().unwrap();
        load(&agent, "too late", 0x100);
    }
    at_exit(after_shutdown);
    let (started, has_started) = std::sync::mpsc::channel();
    for started in vec![started; 8] {
        thread::spawn(move || {
            // Dropping an agent must not end the profiling of the others.
            drop(vtune().build().unwrap());
            let agent = vtune().build().unwrap();
            for round in 1u64.. {
                agent.free(load(&agent, "busy", 0x100)).unwrap();
                if round >= 100 {
                    // Main may have stopped listening.
                    let _ = (round == 100).then(|| started.send(()));
                    thread::sleep(std::time::Duration::from_micros(200));
                }
            }
        });
    }
    assert_eq!(has_started.iter().take(8).count(), 8);
}

fn a_late_start_and_a_fork_announce_the_live_code() {
    let early = |id| format!("load into jit: {id} 'early' 0x200+16\n");
    let processes = [early(1000) + "shutdown\n", early(1001)];
    assert_eq!(calls("vtune late"), processes[..if cfg!(windows) { 1 } else { 2 }]);
}

fn without_a_collector_the_agent_is_disabled() {
    output_of(&mut workload("vtune idle"));
}
