//! The compiler that made a code, where only the code's name tells.

const UNKNOWN: &str = "generated";

const PREFIXES: &[(&[&str], &str)] = &[
    // V8
    (&["JS:*", "LazyCompile:*", "Function:*"], "TurboFan"),
    (&["JS:+"], "Maglev"),
    (&["JS:^", "LazyCompile:^", "Function:^"], "Sparkplug"),
    (&["JS:~", "LazyCompile:~", "Function:~", "BytecodeHandler:"], "interpreter"),
    (&["Builtin:", "Stub:"], "stub"),
    (&["RegExp:", "RegExp."], "regular expression"),
    // JavaScriptCore
    (&["JSC-FTL"], "FTL"),
    (&["JSC-DFG"], "DFG"),
    (&["JSC-Baseline"], "Baseline"),
    // SpiderMonkey
    (&["Ion: "], "Ion"),
    (&["Baseline: "], "Baseline"),
    (&["BaselineIC: ", "IonIC: "], "inline cache"),
    (&["Interpreter: ", "BaselineInterpreter"], "interpreter"),
    // .NET
    (&["stub<"], "stub"),
];

/// What .NET puts in brackets after a name.
const DOTNET_TIERS: &[&str] = &[
    "MinOptJitted",
    "Optimized",
    "QuickJitted",
    "OptimizedTier1",
    "OptimizedTier1OSR",
    "InstrumentedTier",
    "InstrumentedTierOptimized",
    "PreJIT",
];

pub(super) fn of(name: &str) -> &'static str {
    if name == "Interpreter" {
        return "interpreter";
    }
    let by_prefix =
        PREFIXES.iter().find(|(prefixes, _)| prefixes.iter().any(|it| name.starts_with(it)));
    let in_brackets = || {
        let (_, tier) = name.strip_suffix(']')?.rsplit_once('[')?;
        DOTNET_TIERS.iter().copied().find(|known| *known == tier)
    };
    by_prefix.map(|&(_, tier)| tier).or_else(in_brackets).unwrap_or(UNKNOWN)
}
