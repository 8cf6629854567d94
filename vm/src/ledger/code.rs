//! What the ledger knows of a piece of code.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// What is true of a piece of code wherever it stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code {
    /// Unique in the process. While the code runs, the witness register's low 32 bits hold it.
    pub id: u32,
    /// The name that profilers are told. It is unique in the process, unless the program chose it.
    pub name: String,
    /// False for code that the program ordered to be kept from profilers.
    pub announced: bool,
    /// The instructions at which the witness still names the code that ran before.
    pub hand_overs: Vec<HandOver>,
    /// By rising offset, each holding until the next. Trampolines and wrappers have none.
    pub lines: Vec<Line>,
    /// The inlined calls. A parent precedes its children.
    pub inlines: Vec<Inline>,
    /// The offsets at which the frame pointer is not this code's.
    pub frameless: Vec<Range<u32>>,
}

/// Instructions that run under other code's witness.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HandOver {
    /// Where they are.
    pub offsets: Range<u32>,
    /// Whose witness the register holds there.
    pub holder: Holder,
}

/// Whose witness the register holds at a [`HandOver`]. That tells how to read the stack from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    /// The caller's. The stack is the running code, the witness's code, and the witness's path.
    Caller,
    /// That of an inline cache which jumped here. The stack is the running code and the path.
    Sibling,
    /// That of code which has just returned. The stack is the path, which ends in the running code.
    Callee,
    /// Nobody's: these are the edges of the entry trampoline, which is the whole stack.
    Host,
}

/// The source line of the code from one offset on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    /// Where it starts.
    pub offset: u32,
    /// The line in the innermost function, from 1.
    pub line: u32,
    /// That function, as an index into [`Code::inlines`], unless it is the code's own.
    pub inline: Option<u32>,
}

/// A call whose callee's body was compiled into the caller.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inline {
    /// The callee's name in the source.
    pub name: String,
    /// The line of the call.
    pub call_line: u32,
    /// The caller, as an index into [`Code::inlines`], unless it is the code's own function.
    pub parent: Option<u32>,
}
