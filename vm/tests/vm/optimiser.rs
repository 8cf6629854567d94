//! How functions go up a tier and come down again, and what optimised code says of itself.

use jitproof_vm::ledger::{Code, Entry};
use jitproof_vm::{Stats, Tier};

use crate::support::{options, run_everywhere, run_with_ledger};

/// Checks that every tier prints `expected`, and gives the code and the figures of one.
#[track_caller]
fn run(source: &str, tier: Tier, expected: &str) -> (Vec<Code>, Stats) {
    assert_eq!(run_everywhere(source), expected);
    let (_, ledger) = run_with_ledger(source, options(tier, "1m"));
    let Some(&Entry::End { stats, .. }) = ledger.last() else { panic!("{ledger:?}") };
    let loads = ledger.into_iter().filter_map(|entry| match entry {
        Entry::Load { code, .. } if !code.name.starts_with("stub:") => Some(code),
        _ => None,
    });
    (loads.collect(), stats)
}

/// Without their ids.
fn names<'c>(codes: &'c [Code], function: &str) -> Vec<&'c str> {
    let names = codes.iter().map(|code| code.name.split_once('#').unwrap().0);
    names.filter(|name| name.ends_with(function)).collect()
}

#[test]
fn calls_take_a_function_up_one_tier_at_a_time() {
    let source = "fn fib(n) { if n < 2 { return n; } return fib(n - 1) + fib(n - 2); }
                  fn main() { print(fib(20)); }";
    let (codes, _) = run(source, Tier::Auto, "6765\n");
    assert_eq!(names(&codes, ""), ["baseline:fib", "opt:fib"]);
}

#[test]
fn a_hot_loop_goes_on_in_optimised_code() {
    let source = "fn main() {
                    let sum = 0; let i = 0;
                    while i < 100000 { sum = sum + i; i = i + 1; if i == 50000 { move(main); } }
                    print(sum);
                  }";
    let (codes, stats) = run(source, Tier::Auto, "4999950000\n");
    assert_eq!((names(&codes, ""), stats.moves), (vec!["baseline:main", "osr:main"], 2));
}

#[test]
fn calls_are_inlined_four_deep_with_their_lines() {
    let source = "fn e(x) { return x + 1; }
                  fn d(x) { return e(x) * 3; }
                  fn c(x) { return d(x) * 5; }
                  fn b(x) { return c(x) * 7; }
                  fn a(x) { return b(x) * 9; }
                  fn main() { let f = a; print(f(1)); }";
    let (codes, _) = run(source, Tier::Opt, "1890\n");
    assert_eq!(names(&codes, ""), ["opt:main", "opt:a"]);
    let Code { inlines, lines, .. } = &codes[1];
    let tree: Vec<_> = inlines.iter().map(|i| (&*i.name, i.call_line, i.parent)).collect();
    assert_eq!(tree, [("b", 5, None), ("c", 4, Some(0)), ("d", 3, Some(1)), ("e", 2, Some(2))]);
    let mut places: Vec<_> = lines.iter().map(|line| (line.line, line.inline)).collect();
    places.sort();
    places.dedup();
    assert_eq!(places, [(1, Some(3)), (2, Some(2)), (3, Some(1)), (4, Some(0)), (5, None)]);
}

#[test]
fn each_wrong_guess_is_made_once_and_finishes_the_inlined_calls() {
    for (body, usual, unusual, last) in [
        ("return v.x;", "{x: 1}", "{y: 0, x: 2}", "2"),
        ("return v();", "one", "two", "2"),
        ("return v & v;", "1", "true", "true"),
        ("return !v;", "1", "true", "false"),
        ("return len(v);", "array(1, 0)", "\"ab\"", "2"),
    ] {
        let source = format!(
            "fn one() {{ return 1; }} fn two() {{ return 2; }}
             fn inner(v) {{ {body} }}
             fn middle(v, n) {{ let kept = n + 1; let got = inner(v); return {{got: got, n: kept}}; }}
             fn outer(v, n) {{ let kept = n * 2; let r = middle(v, n); r.n = r.n + kept; return r; }}
             fn main() {{
               let f = outer;
               f({usual}, 0);
               optimise(outer); f({usual}, 0); print(f({unusual}, 10));
               optimise(outer); f({usual}, 0); f({unusual}, 0);
             }}"
        );
        let (_, stats) = run(&source, Tier::Auto, &format!("{{got: {last}, n: 31}}\n"));
        assert_eq!((stats.optimisations, stats.deoptimisations), (2, 1), "{body}");
    }
}

#[test]
fn a_wrong_guess_under_a_deep_stack_discards_the_code_once() {
    let source = "fn even(n) { if n == 0 { return true; } return !even(n - 1); }
                  fn main() { print(even(100000)); }";
    assert_eq!(run(source, Tier::Auto, "true\n").1.deoptimisations, 1);
}

#[test]
fn a_function_that_keeps_guessing_wrong_stops_guessing() {
    let arms: String =
        (0..20).map(|n| format!("if i == {n} {{ if !a[0] {{ return; }} }}")).collect();
    let source = format!(
        "fn main() {{
           let a = array(1, true); let i = 0;
           while i < 20 {{ {arms} i = i + len(a); }}
           print(i);
         }}"
    );
    assert_eq!(run(&source, Tier::Opt, "20\n").1.deoptimisations, 4);
}

#[test]
fn an_inline_cache_has_the_line_of_its_access_wherever_that_was_inlined() {
    let source = "fn get(r) {
                    return r.x;
                  }
                  fn main() {
                    let a = array(2, {x: 1}); a[1] = {y: 0, x: 2};
                    let i = 0; while i < 2 { print(get(a[i])); i = i + 1; }
                  }";
    let (codes, _) = run(source, Tier::Opt, "1\n2\n");
    assert_eq!(names(&codes, ""), ["opt:main", "ic:get.x", "ic:get.x"]);
    for cache in &codes[1..] {
        assert_eq!((cache.lines.len(), cache.lines[0].line, cache.inlines.len()), (1, 2, 0));
    }
}

#[test]
fn a_function_too_large_to_optimise_gets_baseline_code() {
    let lets: String = (0..600).map(|n| format!("let v{n} = {n};")).collect();
    let source = format!("fn main() {{ {lets} while v0 < 9000 {{ v0 = v0 + 1; }} print(v0); }}");
    for tier in [Tier::Opt, Tier::Auto] {
        assert_eq!(names(&run(&source, tier, "9000\n").0, ""), ["baseline:main"]);
    }
}

#[test]
fn the_witness_leaves_no_trace_when_it_is_off() {
    let source = "fn f(r) { return r.x; } fn main() { let g = f; g({x: 1}); g({y: 1, x: 1}); }";
    for tier in [Tier::Baseline, Tier::Opt] {
        let measure = |witness| {
            let mut options = options(tier, "1m");
            options.witness = witness;
            let loads = run_with_ledger(source, options).1.into_iter().filter_map(|e| match e {
                Entry::Load { code, ranges, .. } if !code.name.starts_with("stub:dispatch") => {
                    Some((code.hand_overs.len(), ranges[0].end - ranges[0].start))
                }
                _ => None,
            });
            loads.collect::<Vec<_>>()
        };
        for (off, on) in measure(false).into_iter().zip(measure(true)) {
            assert!(off.0 == 0 && on.0 > 0 && off.1 < on.1, "{off:?} {on:?}");
        }
    }
}
