//! What real gdb shows of the [`jit`](super::jit) workload, and the list that it reads.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::process::Command;
use std::slice;

use jitproof_agent::{Agent, Backend, Code, CodeRange, Inline, Line};
use jitproof_testkit::Need::{self, Gdb, X86_64};
use jitproof_testkit::{Suite, gdb, output_of, tests, workload};
use object::{Object, ObjectSymbol};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::jit::STEPS;
use super::recorder::{load_odd_names, odd_names};
use super::support::{at, load, split, with_full_code};

jitproof_agent::define_gdb_symbols!();

const GDB: Need = Need::Feature("gdb", cfg!(feature = "gdb"));

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[GDB, Gdb, X86_64];
        every_stop_has_its_function_line_inlining_and_callers,
        starting_late_names_earlier_code,
        a_pending_breakpoint_is_hit,
        a_caller_shows_no_value_for_a_register_that_no_rule_describes);
    tests!(suite, &[GDB]; the_list_follows_the_live_code, every_byte_has_its_latest_owner, any_name_stays_one_symbol);
    suite.workload("gdb names", list_odd_names);
    suite.workload("gdb overlaps", overlap_at_random);
    suite.workload("gdb list", change_the_list);
}

/// Each frame of each backtrace as `function file:line`, or as much of that as gdb knows.
fn backtraces(output: &str) -> Vec<Vec<String>> {
    let frame = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        let function = words[if words[2] == "in" { 3 } else { 1 }];
        let place = words.iter().position(|&word| word == "at").map(|at| words[at + 1]);
        format!("{function} {}", place.unwrap_or_default()).trim().to_owned()
    };
    let frames = |stop: &str| stop.lines().filter(|it| it.starts_with('#')).map(frame).collect();
    output.split("backtrace:").skip(1).map(frames).collect()
}

fn assert_stops(program: &mut Command) {
    let script = format!("run\n{}", "echo backtrace:\\n\nbt 4\ncontinue\n".repeat(STEPS.len()));
    let output = gdb(&script, program.env("DEBUGGED", "1"));
    assert!(output.contains("exited normally"), "{output}");
    let stops = backtraces(&output);
    assert_eq!(stops.len(), STEPS.len());
    for (frames, n) in stops.into_iter().zip(STEPS) {
        if n == 0 {
            assert_eq!(frames[0], "??", "freed code has no name");
        } else {
            let (hot, function) = (format!("hot hot.js:{n}"), format!("f{n} f{n}.js:{n}0"));
            assert_eq!(frames[..3], [&hot, &function, "caller"], "{output}");
            assert!(frames[3].contains("call ") && frames[3].contains("jit.rs:"), "{output}");
        }
    }
}

fn every_stop_has_its_function_line_inlining_and_callers() {
    assert_stops(workload("jit").env("JITPROOF_EMIT", "gdb"));
}

fn starting_late_names_earlier_code() {
    assert_stops(workload("jit, started late").env("LATE_BACKEND", "gdb"));
}

/// Set before the code exists, and its object is replaced for later loads before it is reached.
fn a_pending_breakpoint_is_hit() {
    let script = "set breakpoint pending on\nbreak f1.js:99\nrun\ncontinue\necho backtrace:\\n\nbt 2\nkill\n";
    let output = gdb(script, workload("jit").env("JITPROOF_EMIT", "gdb").env("DEBUGGED", "1"));
    assert_eq!(backtraces(&output), [["f1 f1.js:99", "caller"]], "{output}");
}

fn a_caller_shows_no_value_for_a_register_that_no_rule_describes() {
    let script = "run\nup 3\ninfo registers rbx r12 r13 r14 r15 rbp rsp\nkill\n";
    let output = gdb(script, workload("jit").env("JITPROOF_EMIT", "gdb").env("DEBUGGED", "1"));
    let lost = output.lines().filter_map(|line| line.strip_suffix("<not saved>"));
    assert_eq!(Vec::from_iter(lost.map(str::trim)), ["rbx", "r12", "r13", "r14", "r15"], "{output}");
}

/// The symbols of each object on the list, in the order of their addresses.
fn objects() -> Vec<Vec<String>> {
    #[repr(C)]
    struct Entry(*const Entry, *const Entry, *const u8, usize);
    unsafe extern "C" {
        static mut __jit_debug_descriptor: [*const Entry; 3];
    }
    let (mut objects, mut previous) = (Vec::new(), std::ptr::null());
    // SAFETY: this is the interface's layout, and no other thread changes the list.
    let mut entry = unsafe { __jit_debug_descriptor[2] };
    // SAFETY: the same, and an entry on the list is valid.
    while let Some(&Entry(next, back, start, size_bytes)) = unsafe { entry.as_ref() } {
        assert_eq!(back, previous);
        // SAFETY: so is its object.
        let file =
            object::File::parse(unsafe { slice::from_raw_parts(start, size_bytes) }).unwrap();
        let symbols = file
            .symbols()
            .map(|it| format!("{:06x}+{} {}", it.address(), it.size(), it.name().unwrap()));
        objects.push(symbols.collect());
        (previous, entry) = (entry, next);
    }
    objects.sort();
    objects
}

fn the_list_follows_the_live_code() {
    output_of(&mut workload("gdb list"));
}

fn change_the_list() {
    let start = || Agent::builder().backend(Backend::Gdb).build().unwrap();
    let agent = start();
    let ids: Vec<_> = (0..1000).map(|n| load(&agent, "one of many", 0x10_0000 + 64 * n)).collect();
    assert_eq!(Vec::from_iter(objects().iter().map(Vec::len)), [&[64; 15][..], &[32, 8]].concat());
    agent.batch(|batch| ids.into_iter().for_each(|id| batch.free(id).unwrap()));
    assert!(objects().is_empty());

    let id = with_full_code(0x100, 0x9000, |code| agent.load(code)).unwrap();
    assert_eq!(objects(), [["000100+12 norm", "009000+8 norm"]]);
    agent.moved(id, &split(0x7ffc, 0x4200, &[0; 20])).unwrap();
    assert_eq!(objects(), [["004200+8 norm", "007ffc+12 norm"]]);
    let over = load(&agent, "over\0\n", 0x7ff4);
    assert_eq!(objects(), [[r"007ff4+16 over\x00\x0a"]]);
    agent.free(id).unwrap();

    // Time and memory follow the number of ranges, not its square.
    let scattered = Vec::from_iter((0..50_000).flat_map(|index| at(0x10_0000 + 32 * index)));
    let id = agent.load(&Code::new("scattered", &scattered)).unwrap();
    assert_eq!((objects().concat().len(), agent.stats().dropped_events), (50_001, 0));
    agent.free(id).unwrap();

    // Inlining as deep as this must not overflow the stack.
    let inlines: Vec<_> = (0..100_000u32)
        .map(|n| n.checked_sub(1).into_iter().fold(Inline::new("", n), Inline::parent))
        .collect();
    let (ranges, lines) = (at(0x300), [Line::new(3, u32::MAX).inline(99_999), Line::new(4, 0)]);
    let other_vm = start();
    other_vm.load(&Code::new("", &ranges).inlines(&inlines).lines(&lines)).unwrap();
    agent.free(over).unwrap();
    assert_eq!(objects(), [["000300+16 [unnamed]"]]);
    drop(other_vm);
    assert!(objects().is_empty());
}

fn any_name_stays_one_symbol() {
    output_of(&mut workload("gdb names"));
}

fn list_odd_names() {
    let agent = Agent::builder().backend(Backend::Gdb).build().unwrap();
    load_odd_names(&agent);
    let symbols = objects().concat();
    let names = symbols.iter().map(|symbol| symbol.split_once(' ').unwrap().1);
    assert!(names.eq(odd_names().iter().map(|(_, shown)| shown)));
}

fn every_byte_has_its_latest_owner() {
    output_of(&mut workload("gdb overlaps"));
}

/// Loads, moves and frees code of two ranges over each other.
fn overlap_at_random() {
    let agent = Agent::builder().backend(Backend::Gdb).build().unwrap();
    let mut random = TestRng::deterministic_rng(RngAlgorithm::default());
    let (mut live, mut owners) = (Vec::new(), BTreeMap::<u64, String>::new());
    for step in 0..1000 {
        let mut below = |limit: u64| random.next_u64() % limit;
        let hot = 0x8000 - 32 + below(400);
        let cold = hot + 9 + below(3);
        let ranges = [CodeRange::new(hot, &[0; 9]), CodeRange::new(cold, &[0; 4])];
        let index = below(40) as usize;
        let placed = if index < live.len() {
            let (id, name): (_, String) = live.swap_remove(index);
            owners.retain(|_, owner| *owner != name);
            if below(2) == 0 {
                agent.free(id).unwrap();
                None
            } else {
                agent.moved(id, &ranges).unwrap();
                Some((id, name))
            }
        } else {
            let name = format!("f{step}");
            Some((agent.load(&Code::new(&name, &ranges)).unwrap(), name))
        };
        if let Some((id, name)) = placed {
            let bytes = (hot..hot + 9).chain(cold..cold + 4);
            let covered = Vec::from_iter(bytes.clone().filter_map(|byte| owners.get(&byte).cloned()));
            owners.retain(|_, owner| !covered.contains(owner));
            live.retain(|(_, name)| !covered.contains(name));
            owners.extend(bytes.map(|byte| (byte, name.clone())));
            live.push((id, name));
        }

        let listed = objects().concat().into_iter().flat_map(|symbol| {
            let [start, size, name] = symbol.split(['+', ' ']).collect::<Vec<_>>()[..] else {
                panic!()
            };
            let (start, name) = (u64::from_str_radix(start, 16).unwrap(), name.to_owned());
            (start..).take(size.parse().unwrap()).map(move |byte| (byte, name.clone()))
        });
        assert_eq!(Vec::from_iter(listed), Vec::from_iter(owners.clone()), "step {step}");
    }
}
