//! Runs a program in each way that the VM can run it.

use jitproof_vm::ledger::{self, Entry};
use jitproof_vm::{Feature, MemoryLayout, Options, Program, Stats, Tier};

/// What the program printed, and then its error if it had one.
pub(crate) fn transcript(program: &Program, options: Options) -> (String, Stats) {
    let mut output = Vec::new();
    let outcome = jitproof_vm::run(program, options, &mut output).unwrap();
    let error = outcome.error.map(|error| error.to_string()).unwrap_or_default();
    (String::from_utf8(output).unwrap() + &error, outcome.stats)
}

pub(crate) fn options(tier: Tier, code_cache: &str) -> Options {
    Options { tier, code_cache: Some(code_cache.parse().unwrap()), ..Default::default() }
}

/// qemu takes a tenth of a second over each run, and keeps 10 MB for the addresses that it mapped.
pub(crate) fn is_under_qemu() -> bool {
    cfg!(target_arch = "aarch64") && std::env::var_os("QEMU_LD_PREFIX").is_some()
}

/// Those that this platform has. The tests in `platform` hold it to the right list.
pub(crate) fn memory_layouts() -> Vec<MemoryLayout> {
    let supported = |&layout: &_| Feature::Memory(layout).why_unsupported().is_none();
    MemoryLayout::ALL.iter().copied().filter(supported).collect()
}

/// The transcript, which must be the same in every tier, with a roomy cache or a tiny one. Under
/// qemu it is [`run_in_each_tier`].
#[track_caller]
pub(crate) fn run_everywhere(source: &str) -> String {
    run_in_ways(source, !is_under_qemu())
}

/// Each tier gets only one of the roomy ways, which the source picks.
#[track_caller]
pub(crate) fn run_in_each_tier(source: &str) -> String {
    run_in_ways(source, false)
}

#[track_caller]
fn run_in_ways(source: &str, takes_all: bool) -> String {
    let program = match Program::compile("t.toy", source) {
        Ok(program) => program,
        Err(error) => return error.to_string(),
    };
    let (expected, _) = transcript(&program, options(Tier::Interp, "0"));
    let all_ways = [
        ("1m", false, false),
        ("1m", true, true),
        ("3k", false, true),
        ("700", true, false),
        ("0", false, false),
    ];
    for (&tier, pick) in Tier::ALL.iter().filter(|&&tier| tier != Tier::Interp).zip(source.len()..)
    {
        let ways = if takes_all { &all_ways[..] } else { &all_ways[pick % 2..][..1] };
        for way @ &(code_cache, witness, omit_frame_pointers) in ways {
            let mut options = options(tier, code_cache);
            (options.witness, options.omit_frame_pointers) = (witness, omit_frame_pointers);
            let (actual, _) = transcript(&program, options);
            assert_eq!(actual, expected, "{tier}, {way:?}: {source}");
        }
    }
    expected
}

/// The transcript and the ledger of one run.
pub(crate) fn run_with_ledger(source: &str, mut options: Options) -> (String, Vec<Entry>) {
    let dir = tempfile::tempdir().unwrap();
    options.ledger_dir = Some(dir.path().to_owned());
    let (text, _) = transcript(&Program::compile("t.toy", source).unwrap(), options);
    let (_, path) = &ledger::find(dir.path()).unwrap()[0];
    (text, ledger::read(path).unwrap())
}

/// `start` is the built-in that starts a task.
#[track_caller]
pub(crate) fn assert_an_error_stops_all_tasks(start: &str) {
    let tasks = "fn spin(x) { while true {} } fn divide(x) { 1 / x; }";
    for failing in [format!("join({start}(divide, 0));"), "divide(0);".to_owned()] {
        let source = format!("{tasks} fn main() {{ {start}(spin, 0); {failing} }}");
        assert_eq!(run_everywhere(&source), "t.toy:1:47: division by zero: 1 / 0");
    }
}
