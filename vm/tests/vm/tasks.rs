//! Threads and forked processes.

use std::time::Duration;

use jitproof_vm::ledger::{self, Entry};
use jitproof_vm::{MemoryLayout, Program, Repeat, Tier};

use crate::support::{options, run_everywhere, transcript};

#[test]
fn threads_compile_run_and_compact_at_once() {
    let source = "
        fn fib(n) { if n < 2 { return n; } return fib(n - 1) + fib(n - 2); }
        fn get(r) { return r.x; }
        fn work(seed) {
          let sum = 0; let i = 0;
          while i < 60 {
            sum = sum + fib(12) + get({x: seed}) + get({y: 0, x: i});
            if i % 4 == 0 { move(fib); move(work); } else if i % 4 == 1 { free(get); }
            else if i % 4 == 2 { compile(fib); } else { compact(); }
            if i % 20 == 0 { optimise(fib); }
            i = i + 1;
          }
          return sum;
        }
        fn main() {
          let a = spawn(work, 1); let b = spawn(work, 2); let c = spawn(work, 3);
          print(work(0) + join(a) + join(b) + join(c));
        }";
    let expected = 4 * (60 * 144 + (0..60).sum::<i32>()) + 60 * (1 + 2 + 3);
    assert_eq!(run_everywhere(source), format!("{expected}\n"));
}

#[test]
fn a_thread_that_spins_sees_a_store_and_stops_for_a_move() {
    let source = "
        fn wait(flag) { flag.seen = true; while flag.go == false {} return 7; }
        fn main() {
          let flag = {seen: false, go: false};
          let waiter = spawn(wait, flag);
          while flag.seen == false {}
          move(wait);
          flag.go = true;
          print(join(waiter));
        }";
    assert_eq!(run_everywhere(source), "7\n");
}

#[test]
fn an_error_in_one_task_stops_all() {
    for start in ["spawn", "fork"] {
        let tasks = "fn spin(x) { while true {} } fn divide(x) { 1 / x; }";
        let in_task =
            format!("{tasks} fn main() {{ {start}(spin, 0); join({start}(divide, 0)); }}");
        assert_eq!(run_everywhere(&in_task), "t.toy:1:47: division by zero: 1 / 0");
        let in_main = format!("{tasks} fn main() {{ {start}(spin, 0); divide(0); }}");
        assert_eq!(run_everywhere(&in_main), "t.toy:1:47: division by zero: 1 / 0");
    }
}

#[test]
fn tasks_that_are_left_are_waited_for() {
    for start in ["spawn", "fork"] {
        let source = format!("fn say(x) {{ print(x); }} fn main() {{ {start}(say, 5); }}");
        assert_eq!(run_everywhere(&source), "5\n");
    }
}

#[test]
fn a_thread_that_allocates_little_uses_up_little() {
    let source = "fn f(x) { return {a: x}; }
                  fn main() { let i = 0; while i < 4200 { i = join(spawn(f, i)).a + 1; } print(i); }";
    let program = Program::compile("t.toy", source).unwrap();
    assert_eq!(transcript(&program, options(Tier::Interp, "0")).0, "4200\n");
}

#[test]
fn misuse_is_an_error_in_the_program() {
    for (body, expected) in [
        ("join(1);", "did not start 1"),
        ("let t = spawn(f, 0); join(t); join(t);", "joined it already"),
        ("spawn(main, 0);", "`main` takes 0 arguments, not 1"),
        ("spawn(f, 0); fork(f, 0);", "needs every other thread to have been joined"),
        ("fork(again, 0);", "cannot fork again"),
        ("while true { spawn(f, 0); }", "at most 64"),
    ] {
        let source = format!("fn f(x) {{}} fn again(x) {{ fork(f, x); }} fn main() {{ {body} }}");
        let text = run_everywhere(&source);
        assert!(text.contains(expected), "{body}: {text}");
    }
}

#[test]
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
    for &memory in MemoryLayout::ALL {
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
#[test]
fn a_child_needs_nothing_from_the_stack_that_called_the_vm() {
    let source = "fn say(x) { print(x); }
                  fn child(x) { join(spawn(say, x)); say(x + 1); }
                  fn main() { fork(child, 1); }";
    let caller = std::thread::spawn(|| run_everywhere(source));
    assert_eq!(caller.join().unwrap(), "1\n2\n");
}

#[test]
fn a_soak_ends_threads_and_children() {
    let source = "fn spin(x) { while true {} } fn main() { fork(spin, 0); spawn(spin, 0); }";
    let mut options = options(Tier::Baseline, "4k");
    options.repeat = Repeat::Soak(Duration::from_millis(20));
    assert_eq!(transcript(&Program::compile("t.toy", source).unwrap(), options).0, "");
}
