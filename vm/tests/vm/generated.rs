//! Every tier against the interpreter, on generated programs.
//!
//! `PROPTEST_CASES=100000 PROPTEST_RNG_SEED=7` runs more of them, or others.

use std::cell::Cell;
use std::env;

use jitproof_vm::{Program, Tier};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::generator::program;
use crate::support::{is_under_qemu, memory_layouts, options, transcript};

#[test]
fn tiers_agree_with_the_interpreter_while_code_moves() {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if env::var_os("PROPTEST_CASES").is_none() {
        config.cases = if is_under_qemu() { 40 } else { 150 };
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let cases = config.cases;
    let [finished, failed, moved, optimised, deoptimised] = [const { Cell::new(0) }; 5];

    let inputs = (program(), 1000..12_000_u32, any::<[bool; 2]>(), select(memory_layouts()));
    let result = TestRunner::new(config).run(&inputs, |(source, cache_bytes, switches, memory)| {
        let program = Program::compile("t.toy", &source).unwrap();
        let (expected, _) = transcript(&program, options(Tier::Interp, "0"));
        let mut moves = 0;
        for &tier in Tier::ALL.iter().filter(|&&tier| tier != Tier::Interp) {
            let mut options = options(tier, &cache_bytes.to_string());
            [options.witness, options.omit_frame_pointers] = switches;
            options.memory = memory;
            let (actual, stats) = transcript(&program, options);
            prop_assert_eq!(&actual, &expected, "in the tier {}:\n{}", tier, source);
            moves += stats.moves;
            optimised.update(|n| n + stats.optimisations as u32);
            deoptimised.update(|n| n + stats.deoptimisations as u32);
        }
        (if expected.contains("t.toy:") { &failed } else { &finished }).update(|n| n + 1);
        moved.update(|n| n + u32::from(moves > 0));
        Ok(())
    });
    result.unwrap_or_else(|error| panic!("{error}"));

    // Agreement on programs that all die at once, or never move, would prove little.
    let [finished, failed, moved] = [finished, failed, moved].map(Cell::into_inner);
    println!("of {cases} programs, {finished} finished, {failed} failed and {moved} moved code");
    let [optimised, deoptimised] = [optimised, deoptimised].map(Cell::into_inner);
    println!("{optimised} functions were optimised, and {deoptimised} deoptimised");
    assert!(deoptimised > cases / 10);
    assert!(finished > cases / 5 && failed > cases / 5 && moved > cases / 2);
}
