//! The jitproof suite as plain text: the scenarios, and what each consumer makes of them today.
//!
//! This crate is internal to jitproof. Any release may change its items.
//!
//! `jitproof_judge::Suite::parse` reads both. `docs/scenarios.md` and `docs/verdicts.md` give their
//! formats.

macro_rules! embed {
    ($dir:literal, $extension:literal, [$($name:literal),* $(,)?]) => {
        &[$(($name, include_str!(concat!("../", $dir, "/", $name, ".", $extension)))),*]
    };
}

/// Each scenario's name and source, in the order of the matrix.
pub const SCENARIOS: &[(&str, &str)] = embed!(
    "scenarios",
    "toy",
    [
        "static",
        "reuse",
        "reuse-partial",
        "move",
        "compact",
        "free",
        "churn",
        "fresh-code",
        "identical-bytes",
        "move-record",
        "move-lines",
        "move-on-stack",
        "tier-up",
        "osr",
        "deopt",
        "inlining",
        "inlined-access",
        "inline-caches",
        "stubs",
        "out-of-line",
        "deep-recursion",
        "tiny-calls",
        "no-frame-pointers",
        "native-frames",
        "dense",
        "reshape",
        "threads",
        "fork",
        "exec",
        "memory-private",
        "memory-rwx",
        "memory-shared",
        "memory-memfd",
        "short-names",
        "awkward-names"
    ]
);

/// The name of each real tool, and of each model that is known to fail, with its expectations as
/// TOML.
pub const EXPECTATIONS: &[(&str, &str)] = embed!(
    "expectations",
    "toml",
    [
        "perf-map",
        "perf-jitdump",
        "perf-image",
        "samply-map",
        "samply",
        "hotspot-map",
        "hotspot-jitdump",
        "hotspot-image",
        "bpftrace",
        "blazesym",
        "oprofile",
        "gdb",
        "lldb",
        "vtune",
        "uprof",
        "uprof-model"
    ]
);
