//! The jitproof suite as plain text: the scenarios, and what each consumer makes of them today.
//!
//! This crate is internal to jitproof. Any release may change its items.
//!
//! `jitproof_judge::Suite::parse` reads both. `README.md` and `docs/reference/check.md` give their
//! formats.

macro_rules! embed {
    ($dir:literal, $suffix:literal, [$($name:literal),* $(,)?]) => {
        &[$(($name, include_str!(concat!("../", $dir, "/", $name, $suffix)))),*]
    };
}

/// Each scenario's name and source, in the order of the matrix.
pub const SCENARIOS: &[(&str, &str)] = embed!(
    "scenarios",
    ".toy",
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
    ".toml",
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

/// Each real runtime's name, with how to run it and what is expected of it, as TOML.
pub const RUNTIMES: &[(&str, &str)] = embed!(
    "runtimes",
    ".toml",
    [
        "node",
        "spidermonkey",
        "java",
        "dotnet",
        "dotnet-jitdump",
        "php",
        "cpython",
        "julia",
        "wasmtime"
    ]
);

/// The name and the text of each program that a runtime runs.
pub const WORKLOADS: &[(&str, &str)] = embed!(
    "runtimes",
    "",
    [
        "workload.js",
        "Workload.java",
        "Workload.cs",
        "workload.php",
        "workload.py",
        "workload.jl",
        "workload.wat"
    ]
);
