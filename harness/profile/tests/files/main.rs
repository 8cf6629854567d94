//! The readers, the timeline and lint, on bytes assembled here.

mod assemble;
mod jitdump;
mod journal;
mod lint;
mod model;
mod packing;
mod profile;
mod recording;
mod unwind;

use jitproof_profile::Timeline;
use proptest::test_runner::{Config, RngSeed};

/// The process that the assembled files are of, unless they say otherwise.
const PID: u32 = 4242;

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// `name+offset`, or `-` for no code.
fn place(timeline: &Timeline, time_ns: u64, address: u64) -> String {
    match timeline.resolve(PID, time_ns, address) {
        Some(code) => format!("{}+{}", code.name().escape_ascii(), code.offset()),
        None => "-".into(),
    }
}

/// `file:line`, with `?` for what is not known.
fn source(timeline: &Timeline, time_ns: u64, address: u64) -> String {
    let code = timeline.resolve(PID, time_ns, address).unwrap();
    let line = code.line().map_or("?".into(), |line| line.to_string());
    format!("{}:{line}", code.source_file().unwrap_or(b"?").escape_ascii())
}

fn folded(profile: &jitproof_profile::Profile) -> String {
    let mut lines = Vec::new();
    jitproof_profile::view::folded(profile, &mut lines).unwrap();
    String::from_utf8(lines).unwrap()
}
