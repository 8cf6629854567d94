//! Each runtime's data, and then its rules for names.

use std::fs;
use std::path::Path;

use super::Value::{After, Before, IfUnset};
use super::{Name, Purpose, Runtime, Strays, Trial};

pub(crate) const RUNTIMES: &[Runtime] = &[
    NODE,
    DENO,
    BUN,
    SPIDERMONKEY,
    DOTNET,
    CPYTHON,
    PHP,
    RUBY,
    JULIA,
    ERLANG,
    TOY,
    JAVA,
    VTUNE,
    AGENT,
];

const NONE: Runtime = Runtime {
    name: "",
    programs: &[],
    variables: &[],
    files: &[],
    own_switches: &[],
    edits: &[],
    trial: None,
    strays: None,
    read_name: |_| None,
};

const fn strays(sign: &'static str) -> Option<Strays> {
    Some(Strays { sign, echo: "", is_unasked_log: None })
}

fn function(name: &str) -> Name<'_> {
    Name { function: Some(name), ..Name::default() }
}

fn tier_by_prefix<'a>(
    name: &'a str,
    tiers: &[(&str, &'static str)],
) -> Option<(&'a str, Name<'a>)> {
    tiers.iter().find_map(|&(prefix, tier)| {
        Some((name.strip_prefix(prefix)?, Name { tier: Some(tier), ..Name::default() }))
    })
}

fn without_number(text: &str, separator: char) -> Option<(&str, u32)> {
    let (rest, number) = text.rsplit_once(separator)?;
    Some((rest, number.parse().ok()?))
}

fn without_line_and_column(text: &str) -> Option<(&str, (u32, u32))> {
    let (rest, column) = without_number(text, ':')?;
    without_number(rest, ':').map(|(rest, line)| (rest, (line, column)))
}

/// Engines differ in how much they put before a JavaScript function's own name.
fn last_word(name: &str) -> &str {
    if name.ends_with(']') { name } else { name.rsplit(['.', '/', ' ']).next().unwrap_or(name) }
}

// The map is written at once, so it names the code where the buffer of the dump cannot be read.
const NODE: Runtime = Runtime {
    name: "node",
    programs: &["node", "nodejs"],
    variables: &[(
        "NODE_OPTIONS",
        Before("--perf-prof --perf-basic-prof --interpreted-frames-native-stack", " "),
    )],
    own_switches: &["--perf-prof", "--perf_prof", "--perf-basic-prof", "--perf_basic_prof"],
    edits: &[(Purpose::Announce, " --perf-basic-prof", "")],
    strays: Some(Strays { sign: "Builtin:", echo: "", is_unasked_log: Some(is_unasked_v8_log) }),
    read_name: v8_name,
    ..NONE
};

fn is_unasked_v8_log(path: &Path, pid: u32, settings: Option<&str>) -> bool {
    let asks = |word: &str| {
        let option = word.strip_prefix("--").filter(|it| !it.starts_with("log-level"));
        matches!(
            option.and_then(|it| it.split(['-', '_', '=']).next()),
            Some("log" | "logfile" | "prof")
        )
    };
    let is_always_logged =
        |line: &str| ["v8-", "new,", "delete,", "heap-"].iter().any(|it| line.starts_with(it));
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("isolate-")
        && name.ends_with(&format!("-{pid}-v8.log"))
        && match settings {
            Some(settings) => !settings.split(' ').any(asks),
            None => fs::read_to_string(path).is_ok_and(|it| it.lines().all(is_always_logged)),
        }
}

const DENO: Runtime = Runtime {
    name: "deno",
    programs: &["deno"],
    variables: &[(
        "DENO_V8_FLAGS",
        Before(
            "--perf-prof,--perf-prof-path={folder},--logfile={folder}/v8.log,--interpreted-frames-native-stack",
            ",",
        ),
    )],
    // With any of the last four, the log is the user's.
    own_switches: &["--perf-prof", "--perf_prof", "=--prof", ",--prof", "=--log", ",--log"],
    trial: Some(Trial { arguments: &["eval", "--no-config", "0"], without: &[] }),
    ..NONE
};

/// `JS:*fib /app.js:2:15`. An `o` before the mark is for code that is entered in a loop.
fn v8_name(name: &str) -> Option<Name<'_>> {
    let (kind, rest) = name.split_once(':')?;
    let stub = |tier| Some(Name { tier: Some(tier), ..Name::default() });
    match kind {
        "Builtin" | "Stub" => return stub("stub"),
        "BytecodeHandler" => return Some(Name { interprets_caller: true, ..stub("interpreter")? }),
        "RegExp" => return Some(Name { tier: Some("regular expression"), ..function(name) }),
        "JS" | "LazyCompile" | "Function" | "Script" | "Eval" => {}
        _ => return None,
    }
    let marks = [("*", "TurboFan"), ("+", "Maglev"), ("^", "Sparkplug"), ("~", "interpreter")];
    let Some((rest, tier)) = tier_by_prefix(rest.strip_prefix('o').unwrap_or(rest), &marks) else {
        let (rest, compiler) = rest.rsplit_once('-')?;
        let tier = tier_by_prefix(compiler, &[("liftoff", "Liftoff"), ("turbofan", "TurboFan")])?.1;
        return Some(Name { function: Some(without_number(rest, '-')?.0), ..tier });
    };
    let rest = rest.trim_start_matches('\'');
    let place = without_line_and_column(rest).and_then(|(rest, line_and_column)| {
        // Both the name and the path can have spaces.
        let starts_path = |word: &str| word.starts_with('/') || word.contains(':');
        let mut spaces = rest.match_indices(' ').map(|(at, _)| at);
        let at = spaces.find(|&at| rest[at + 1..].split(' ').next().is_some_and(starts_path));
        let at = at.or(rest.rfind(' '))?;
        Some((&rest[..at], Some(&rest[at + 1..]), line_and_column))
    });
    let (own, file, line_and_column) = place.unwrap_or((rest, None, (0, 0)));
    Some(Name { function: Some(last_word(own)), file, line_and_column, ..tier })
}

const BUN: Runtime = Runtime {
    name: "bun",
    programs: &["bun", "bunx"],
    variables: &[
        ("BUN_JSC_useJITDump", IfUnset("1")),
        ("BUN_JSC_jitDumpDirectory", IfUnset("{folder}")),
    ],
    own_switches: &["BUN_JSC_useJITDump="],
    trial: Some(Trial {
        arguments: &["--config=/dev/null", "--eval", "0"],
        without: &["BUN_OPTIONS"],
    }),
    // `JSC-FTL: fib#C01qWQ`
    read_name: |name| {
        let (kind, rest) = name.strip_prefix("JSC-")?.split_once(": ")?;
        Some(match (kind, rest.split_once('#')) {
            ("Baseline" | "DFG" | "FTL", own) => {
                Name { tier: Some(kind), ..function(own.map_or(rest, |(own, _)| own)) }
            }
            _ => Name { tier: Some("stub"), ..Name::default() },
        })
    },
    ..NONE
};

const SPIDERMONKEY: Runtime = Runtime {
    name: "SpiderMonkey",
    programs: &["js", "pmjs", "firefox"],
    variables: &[("IONPERF", IfUnset("src")), ("PERF_SPEW_DIR", IfUnset("{folder}"))],
    read_name: spidermonkey_name,
    ..NONE
};

/// `Ion: outer/fib (/app.js:2:15)`
fn spidermonkey_name(name: &str) -> Option<Name<'_>> {
    let tiers = [
        ("Ion: ", "Ion"),
        ("Baseline: ", "Baseline"),
        ("BaselineIC: ", "inline cache"),
        ("BaselineICFallback: ", "inline cache"),
        ("IonIC: ", "inline cache"),
        ("Interpreter: ", "interpreter"),
        ("BaselineInterpreter: ", "interpreter"),
        ("BaselineInterpreter", "interpreter"),
        ("BlinterpOp: ", "interpreter"),
        ("Trampoline: ", "stub"),
        ("VMWrapper: ", "stub"),
        ("RegExp", "regular expression"),
    ];
    let (rest, tier) = tier_by_prefix(name, &tiers)?;
    let place = rest.strip_suffix(')').and_then(without_line_and_column);
    let Some(((own, file), line_and_column)) =
        place.and_then(|(rest, at)| Some((rest.split_once(" (")?, at)))
    else {
        return Some(Name { interprets_caller: tier.tier == Some("interpreter"), ..tier });
    };
    let own = if own.ends_with(['<', '*']) { "" } else { last_word(own) };
    Some(Name { function: Some(own), file: Some(file), line_and_column, ..tier })
}

const DOTNET: Runtime = Runtime {
    name: ".NET",
    programs: &["dotnet"],
    variables: &[
        ("DOTNET_PerfMapEnabled", IfUnset("1")),
        // Without it, the dump of .NET 10 stops after two records.
        ("DOTNET_PerfMapStubGranularity", IfUnset("2")),
        ("DOTNET_PerfMapJitDumpPath", IfUnset("{folder}")),
    ],
    own_switches: &["_PerfMapEnabled="],
    // `int64 [App] Program::Fib(int32)[OptimizedTier1]`
    read_name: |name| {
        if name.starts_with("stub<") {
            return Some(Name { tier: Some("stub"), ..Name::default() });
        }
        let (method, tier) = name.strip_suffix(']')?.rsplit_once(")[")?;
        let (before, _) = method.split_once("::")?;
        let start = before.rfind("] ").map_or(0, |at| at + 2);
        Some(Name { tier: Some(tier), ..function(&name[start..=method.len()]) })
    },
    ..NONE
};

// Version 3.12 knows only the first variable, and writes a map.
const CPYTHON: Runtime = Runtime {
    name: "CPython",
    programs: &["python"],
    variables: &[("PYTHONPERFSUPPORT", IfUnset("1")), ("PYTHON_PERF_JIT_SUPPORT", IfUnset("1"))],
    own_switches: &["PYTHONPERFSUPPORT=", "PYTHON_PERF_JIT_SUPPORT=", "-X perf", "-Xperf"],
    strays: strays("py::"),
    // `py::fib:/app.py`
    read_name: |name| {
        if name == "_PyEval_EvalFrameDefault" {
            return Some(Name { interprets_caller: true, ..Name::default() });
        }
        let (own, file) = name.strip_prefix("py::")?.split_once(':')?;
        Some(Name { file: Some(file), tier: Some("interpreter"), ..function(own) })
    },
    ..NONE
};

const PHP: Runtime = Runtime {
    name: "PHP",
    programs: &["php"],
    variables: &[("PHP_INI_SCAN_DIR", After("{folder}", ":"))],
    files: &[(
        "jit.ini",
        "opcache.enable_cli=1\nopcache.jit=tracing\nopcache.jit_buffer_size=32M\nopcache.jit_debug=0x20\n\
         ; Or else a script that was just saved is not compiled.\nopcache.file_update_protection=0\n",
    )],
    own_switches: &["opcache.jit_debug"],
    edits: &[(Purpose::Silent, "jit_debug=0x20", "jit_debug=0")],
    strays: strays("JIT$$"),
    // `TRACE-7$fib$5`, or `JIT$fib`
    read_name: |name| {
        if name.starts_with("JIT$$") {
            return Some(Name { tier: Some("stub"), ..Name::default() });
        }
        let whole = name.strip_prefix("JIT$").map(|own| (own, "function"));
        let trace = || without_number(name.strip_prefix("TRACE-")?.split_once('$')?.1, '$');
        let (own, tier) = whole.or_else(|| Some((trace()?.0, "trace")))?;
        Some(Name { tier: Some(tier), ..function(own) })
    },
    ..NONE
};

const RUBY: Runtime = Runtime {
    name: "Ruby",
    programs: &["ruby"],
    variables: &[("RUBYOPT", Before("--yjit --yjit-perf", " "))],
    // Two JITs at once are an error.
    own_switches: &[
        "--yjit-perf",
        "--zjit",
        "--rjit",
        "--mjit",
        "-yjit-disable",
        "disable-yjit",
        "disable=yjit",
    ],
    edits: &[(Purpose::Silent, " --yjit-perf", "")],
    trial: Some(Trial { arguments: &["--disable-gems", "-e", ""], without: &[] }),
    strays: strays("[JIT] "),
    // `[JIT] fib@/app.rb:2`
    read_name: |name| {
        let (rest, line) = without_number(name.strip_prefix("[JIT] ")?, ':')?;
        let (own, file) = rest.split_once('@')?;
        let (file, tier) = (Some(file), Some("YJIT"));
        Some(Name { file, line_and_column: (line, 0), tier, ..function(own) })
    },
    ..NONE
};

const JULIA: Runtime = Runtime {
    name: "Julia",
    programs: &["julia"],
    variables: &[("ENABLE_JITPROFILING", IfUnset("1")), ("JITDUMPDIR", IfUnset("{folder}"))],
    own_switches: &["ENABLE_JITPROFILING="],
    // `julia_fib_18`
    read_name: |name| Some(function(without_number(name.strip_prefix("julia_")?, '_')?.0)),
    ..NONE
};

const ERLANG: Runtime = Runtime {
    name: "Erlang",
    programs: &["erl", "escript", "beam.smp"],
    variables: &[("ERL_AFLAGS", Before("+JPperf true", " "))],
    own_switches: &["JPperf"],
    trial: Some(Trial {
        arguments: &["-boot", "no_dot_erlang", "-noinput", "-eval", "halt()."],
        without: &["ERL_FLAGS", "ERL_ZFLAGS"],
    }),
    strays: Some(Strays { sign: "global::", echo: "-JPperf true", is_unasked_log: None }),
    // `lists:map/2`
    read_name: |name| name.strip_suffix("-CodeInfoPrologue").map(function),
    ..NONE
};

/// Our own VM, which has `--emit` for this.
const TOY: Runtime = Runtime {
    // `baseline:fib#12`
    read_name: |name| {
        let (tier, own) = without_number(name, '#')?.0.split_once(':')?;
        ["baseline", "opt", "osr"]
            .contains(&tier)
            .then(|| Name { tier: Some(tier), ..function(own) })
    },
    ..NONE
};

const JAVA: Runtime = Runtime {
    name: "Java",
    programs: &["java"],
    variables: &[(
        "JAVA_TOOL_OPTIONS",
        Before(
            "-agentpath:{library}=emit=journal,dir={folder}/java -XX:+PreserveFramePointer \
             -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
            " ",
        ),
    )],
    own_switches: &["jitproof_jvmti", "jitproof_collector.so=", "perf-jvmti"],
    edits: &[(Purpose::Announce, "emit=journal", "emit=jitdump")],
    // `java.lang.String.indexOf(int)`. The agent states the tier.
    read_name: |name| {
        if name == "Interpreter" {
            return Some(Name { tier: Some("interpreter"), ..Name::default() });
        }
        let (method, _) = name.strip_suffix(')')?.split_once('(')?;
        let is_java = method.contains('.') && !method.contains([' ', ':']);
        is_java.then(|| Name { shows_inlined: true, ..function(name) })
    },
    ..NONE
};

const VTUNE: Runtime = Runtime {
    name: "VTune's JIT API",
    variables: &[("INTEL_JIT_PROFILER64", IfUnset("{library}"))],
    ..NONE
};

pub(super) const AGENT: Runtime = Runtime {
    name: "jitproof's agent",
    variables: &[("JITPROOF_EMIT", IfUnset("jitdump")), ("JITPROOF_DIR", IfUnset("{folder}"))],
    own_switches: &["JITPROOF_EMIT="],
    ..NONE
};
