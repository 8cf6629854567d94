//! Forked processes.
//!
//! They are one test in a process of its own. qemu does not hold its own locks across a fork, so a
//! child hangs there if another test was starting a thread at that moment.
#![cfg(target_os = "linux")]

#[path = "../vm/support.rs"]
#[expect(dead_code, reason = "the other tests use the rest")]
mod support;

use std::time::Duration;

use jitproof_vm::ledger::{self, Entry};
use jitproof_vm::{Program, Repeat, Tier};

use support::{
    assert_an_error_stops_all_tasks, memory_layouts, options, run_everywhere, transcript,
};

#[test]
fn forks() {
    only_a_lone_thread_of_the_first_process_can_fork();
    a_child_has_a_heap_a_code_cache_and_a_ledger_of_its_own();
    a_child_needs_nothing_from_the_stack_that_called_the_vm();
    a_soak_ends_threads_and_children();
    an_error_in_one_process_stops_all();
    children_that_are_left_are_waited_for();
}

fn only_a_lone_thread_of_the_first_process_can_fork() {
    for (body, expected) in [
        ("spawn(f, 0); fork(f, 0);", "needs every other thread to have been joined"),
        ("fork(again, 0);", "cannot fork again"),
    ] {
        let source = format!("fn f(x) {{}} fn again(x) {{ fork(f, x); }} fn main() {{ {body} }}");
        let text = run_everywhere(&source);
        assert!(text.contains(expected), "{body}: {text}");
    }
}

fn a_child_has_a_heap_a_code_cache_and_a_ledger_of_its_own() {
    let source = r#"
        fn one() { return 1; }
        fn two() { return 2; }
        fn child(r) { let f = two; r.x = 9; free(one); print(f()); }
        fn main() {
          let r = {x: 0}; let f = one;
          phase("both"); compile(child); f();
          join(fork(child, r));
          print(f()); print(r.x);
        }"#;
    for memory in memory_layouts() {
        let dir = tempfile::tempdir().unwrap();
        let mut options = options(Tier::Baseline, "4k");
        (options.memory, options.ledger_dir) = (memory, Some(dir.path().to_owned()));
        let (text, _) = transcript(&Program::compile("t.toy", source).unwrap(), options);
        assert_eq!(text, "2\n1\n0\n", "{memory}");

        let found = ledger::find(dir.path()).unwrap();
        let (_, path) = found.iter().find(|(pid, _)| *pid != std::process::id()).unwrap();
        let childs = ledger::read(path).unwrap();
        let loaded = |name| {
            childs.iter().any(|e| matches!(e, Entry::Load { code, .. } if code.name.contains(name)))
        };
        assert!(loaded(":one#") && loaded(":two#"), "{childs:?}");
        assert!(matches!(
            (&childs[1], childs.last()),
            (Entry::Phase { .. }, Some(Entry::End { .. }))
        ));
    }
}

/// When a child's large thread ends, the C library unmaps the stacks of the parent's other threads.
fn a_child_needs_nothing_from_the_stack_that_called_the_vm() {
    let source = "fn say(x) { print(x); }
                  fn child(x) { join(spawn(say, x)); say(x + 1); }
                  fn main() { fork(child, 1); }";
    let caller = std::thread::spawn(|| run_everywhere(source));
    assert_eq!(caller.join().unwrap(), "1\n2\n");
}

fn a_soak_ends_threads_and_children() {
    let source = "fn spin(x) { while true {} } fn main() { fork(spin, 0); spawn(spin, 0); }";
    let mut options = options(Tier::Baseline, "4k");
    options.repeat = Repeat::Soak(Duration::from_millis(20));
    assert_eq!(transcript(&Program::compile("t.toy", source).unwrap(), options).0, "");
}

fn an_error_in_one_process_stops_all() {
    assert_an_error_stops_all_tasks("fork");
}

fn children_that_are_left_are_waited_for() {
    assert_eq!(run_everywhere("fn say(x) { print(x); } fn main() { fork(say, 5); }"), "5\n");
}
