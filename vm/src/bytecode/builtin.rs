//! The names and arities of the built-in functions.

/// A function that the runtime provides. A program's own names hide these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Builtin {
    Print,
    Array,
    Length,
    CpuMicroseconds,
    Phase,
    Compile,
    CompileUnannounced,
    CompileAs,
    Optimise,
    Free,
    Move,
    Compact,
    CallBack,
    Spawn,
    Fork,
    Join,
}

const BUILTINS: &[(Builtin, &str, usize)] = &[
    (Builtin::Print, "print", 1),
    (Builtin::Array, "array", 2),
    (Builtin::Length, "len", 1),
    (Builtin::CpuMicroseconds, "cpu_us", 0),
    (Builtin::Phase, "phase", 1),
    (Builtin::Compile, "compile", 1),
    (Builtin::CompileUnannounced, "compile_unannounced", 1),
    (Builtin::CompileAs, "compile_as", 3),
    (Builtin::Optimise, "optimise", 1),
    (Builtin::Free, "free", 1),
    (Builtin::Move, "move", 1),
    (Builtin::Compact, "compact", 0),
    (Builtin::CallBack, "call_back", 2),
    (Builtin::Spawn, "spawn", 2),
    (Builtin::Fork, "fork", 2),
    (Builtin::Join, "join", 1),
];

impl Builtin {
    /// The built-in of this name, with its arity.
    pub(super) fn find(wanted: &str) -> Option<(Self, usize)> {
        let found = BUILTINS.iter().find(|&&(_, name, _)| name == wanted);
        found.map(|&(builtin, _, arity)| (builtin, arity))
    }

    pub(crate) fn name(self) -> &'static str {
        let found = BUILTINS.iter().find(|&&(builtin, ..)| builtin == self);
        found.expect("a built-in is only ever taken from the table").1
    }
}
