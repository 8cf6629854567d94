//! Threads.

use crate::support::{assert_an_error_stops_all_tasks, run_everywhere};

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
fn an_error_in_one_thread_stops_all() {
    assert_an_error_stops_all_tasks("spawn");
}

#[test]
fn threads_that_are_left_are_waited_for() {
    assert_eq!(run_everywhere("fn say(x) { print(x); } fn main() { spawn(say, 5); }"), "5\n");
}

/// qemu keeps megabytes for each stack that was ever mapped, so this would take it 20 GB.
#[cfg(not(all(target_os = "linux", target_arch = "aarch64")))]
#[test]
fn a_thread_that_allocates_little_uses_up_little() {
    use jitproof_vm::{Program, Tier};

    use crate::support::{options, transcript};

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
        ("while true { spawn(f, 0); }", "at most 64"),
    ] {
        let source = format!("fn f(x) {{}} fn main() {{ {body} }}");
        let text = run_everywhere(&source);
        assert!(text.contains(expected), "{body}: {text}");
    }
}

#[test]
fn native_code_calls_generated_code_back_while_that_moves() {
    let source = "
        fn down(n) { if n == 0 { compact(); move(down); return 0; } return n + call_back(down, n - 1); }
        fn main() { print(down(20)); }";
    assert_eq!(run_everywhere(source), "210\n");
}
