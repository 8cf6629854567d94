//! What each platform can run, and how it refuses the rest.

use jitproof_agent::Backend;
use jitproof_vm::ledger::Entry;
use jitproof_vm::{Feature, MemoryLayout, Program, Tier};

use crate::support::{is_under_qemu, memory_layouts, options, run_with_ledger, transcript};

const IS_LINUX: bool = cfg!(target_os = "linux");

#[test]
fn a_layout_runs_moving_code_or_is_refused_with_its_reason() {
    let required = if cfg!(target_os = "macos") {
        &[MemoryLayout::Private]
    } else if is_under_qemu() {
        &[MemoryLayout::Private, MemoryLayout::Rwx, MemoryLayout::Shared][..]
    } else {
        MemoryLayout::ALL
    };
    assert!(memory_layouts().starts_with(required), "{:?}", memory_layouts());
    let program = Program::compile("t.toy", "fn main() { move(main); print(1); }").unwrap();
    for &memory in MemoryLayout::ALL {
        let mut options = options(Tier::Baseline, "4k");
        options.memory = memory;
        if let Some(reason) = Feature::Memory(memory).why_unsupported() {
            let refusal = jitproof_vm::run(&program, options, &mut Vec::new()).unwrap_err();
            assert_eq!(refusal.to_string(), reason);
        } else {
            let (text, stats) = transcript(&program, options);
            assert_eq!((&*text, stats.moves), ("1\n", 1), "{memory}");
        }
    }
}

#[test]
fn only_linux_forks() {
    let reason = Feature::Fork.why_unsupported();
    assert_eq!(reason.is_none(), IS_LINUX);
    if let Some(reason) = reason {
        let program = Program::compile("t.toy", "fn f(x) {}\nfn main() { fork(f, 1); }").unwrap();
        let (text, _) = transcript(&program, options(Tier::Baseline, "4k"));
        assert_eq!(text, format!("t.toy:2:13: cannot fork: {reason}"));
    }
}

#[test]
fn moving_code_runs_from_images_except_on_macos() {
    let (dir, mut options) = (tempfile::tempdir().unwrap(), options(Tier::Baseline, "4k"));
    (options.emit, options.emit_dir) = (vec![Backend::Image], Some(dir.path().to_owned()));
    let source = "fn f() { move(main); move(f); print(1); } fn main() { f(); print(2); }";
    let (program, mut printed) = (Program::compile("t.toy", source).unwrap(), Vec::new());
    let outcome = jitproof_vm::run(&program, options, &mut printed).map_err(|e| e.to_string());
    assert_eq!(outcome.as_ref().err().map(String::as_str), Feature::Image.why_unsupported());
    assert_eq!(outcome.is_err(), cfg!(target_os = "macos"));
    if let Ok(outcome) = outcome {
        assert_eq!(
            (&*printed, outcome.stats.moves, outcome.dropped_events),
            (&b"1\n2\n"[..], 2, 0)
        );
        // One for the stubs, and one for each load and move.
        assert!(dir.path().read_dir().unwrap().count() >= 5);
    }
}

#[test]
fn a_run_needs_what_its_program_and_options_use() {
    let needed =
        |source, options| Feature::needed_by(&Program::compile("t.toy", source).unwrap(), options);
    let (plain, mut rich) = (options(Tier::Auto, "4k"), options(Tier::Auto, "4k"));
    let private = Feature::Memory(MemoryLayout::Private);
    assert_eq!(needed("fn fork() {} fn main() { fork(); }", &plain), [private]);
    rich.emit = vec![Backend::Image];
    assert_eq!(
        needed("fn f(x) { fork(f, x); } fn main() {}", &rich),
        [Feature::Image, private, Feature::Fork]
    );
}

#[test]
fn the_largest_cache_is_as_large_as_a_branch_reaches() {
    // The slow path of `&` on booleans is at the other end of the cache.
    let program = Program::compile("t.toy", "fn main() { let t = true; print(t & t); }").unwrap();
    assert_eq!(transcript(&program, options(Tier::Baseline, "127m")).0, "true\n");
    let larger = jitproof_vm::run(&program, options(Tier::Baseline, "128m"), &mut Vec::new());
    let refusal = "on this processor the code cache's limit is 127m, as far as a branch reaches";
    let expected = cfg!(target_arch = "aarch64").then_some(refusal);
    assert_eq!(larger.err().map(|error| error.to_string()).as_deref(), expected);
}

/// Slots, fields, arguments and shapes go past 4,096, and the code past 1 MiB.
#[test]
fn numbers_and_distances_too_large_for_one_instruction_work() {
    let list = |count, item: fn(u32) -> String| (0..count).map(item).collect::<String>();
    let (lets, sums) =
        (list(5000, |n| format!("let v{n} = {n};")), "s = s + v4999;".repeat(30_000));
    let shapes = list(4200, |n| format!("r = {{s{n}: 0}};"));
    let fields = list(5000, |n| format!("f{n}: v{n}, "));
    let (parameters, arguments) =
        (list(200, |n| format!("p{n}, ")), list(200, |n| format!("v{n}, ")));
    let source = format!(
        "fn last({parameters} r) {{ return p199 + r.f4999; }}
         fn main() {{
           let r = nil; let f = last; let s = 0; let i = 0; {shapes} {lets}
           while i < 3 {{ s = s + f({arguments} {{{fields} end: 0}}); {sums} i = i + 1; }}
           print(s);
         }}"
    );
    let program = Program::compile("t.toy", &source).unwrap();
    let (text, ledger) = run_with_ledger(&source, options(Tier::Baseline, "16m"));
    assert_eq!(text, format!("{}\n", 3 * (199 + 4999 + 30_000 * 4999)));
    assert_eq!(text, transcript(&program, options(Tier::Interp, "0")).0);
    let is_large = |entry: &Entry| matches!(entry, Entry::Load { ranges, .. } if ranges[0].end - ranges[0].start > 1 << 20);
    assert!(ledger.iter().any(is_large));
}

/// On AArch64, Cranelift puts islands of far branches into code of over 32 KiB.
#[test]
fn large_optimised_code_keeps_the_witness() {
    let calls = "s = s + f(a[0]);".repeat(400);
    let source = format!(
        "fn one(n) {{ return n; }}
         fn main() {{ let a = array(1, 1); let f = one; let s = 0; move(main); {calls} print(s); }}"
    );
    let mut options = options(Tier::Opt, "1m");
    options.witness = true;
    let (text, ledger) = run_with_ledger(&source, options);
    assert_eq!(text, "400\n");
    assert!(ledger.iter().any(|entry| matches!(entry, Entry::Load { code, ranges, .. }
        if code.name.starts_with("opt:main") && ranges[0].end - ranges[0].start > 32 << 10
            && code.hand_overs.len() > 800)));
}
