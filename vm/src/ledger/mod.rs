//! The code cache's own record of which code stood where, and when.
//!
//! It never passes through the agent, so it is the truth that profilers are judged against.
//! Each process writes `ledger-<pid>.jsonl`: one [`Entry`] a line, in the order of time. The file
//! exists before any back end's does, so its name also tells whose files to clean up.
//!
//! A forked child's ledger opens with the code, the paths and the phase that it inherited.
//!
//! Times are nanoseconds of `CLOCK_MONOTONIC`, or on Windows of `QueryPerformanceCounter`.
//! No thread runs generated code while the cache changes, so a sample belongs to the state after the last entry that precedes it, with no
//! tolerance. Entries with one time are one change: code may move onto addresses that a later
//! entry of that change vacates.
//!
//! An *offset* counts bytes through a piece of code's ranges, in their order.

mod code;
mod reader;
mod stats;
mod writer;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use code::{Code, HandOver, Holder, Inline, Line};
pub use reader::{find, read};
pub use stats::Stats;
pub(crate) use writer::Ledger;

const VERSION: u32 = 1;

/// One line of a ledger.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
pub enum Entry {
    /// The first line.
    Start {
        /// The format's version.
        version: u32,
        /// The process whose ledger this is.
        pid: u32,
        /// When, if the ledger says. The cache's memory is reserved by then.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        time_ns: Option<u64>,
        /// All generated code lies at these addresses. Before this entry's time and after that of
        /// [`Entry::End`], other code may: the process may have run another program, for one.
        cache: Range<u64>,
        /// Whether generated code keeps the witness.
        witness: bool,
    },
    /// Code was generated.
    Load {
        /// When.
        time_ns: u64,
        /// What.
        code: Code,
        /// Where.
        ranges: Vec<Range<u64>>,
    },
    /// Code left its ranges for others of the same sizes.
    Move {
        /// When.
        time_ns: u64,
        /// The [`Code::id`].
        id: u32,
        /// Where it stands now.
        ranges: Vec<Range<u64>>,
    },
    /// Code was freed.
    Free {
        /// When.
        time_ns: u64,
        /// The [`Code::id`].
        id: u32,
    },
    /// The program called `phase(name)`. A phase lasts until the next one.
    Phase {
        /// When.
        time_ns: u64,
        /// The program's name for the phase.
        name: String,
    },
    /// A call path was taken for the first time. The witness register's high 32 bits hold the
    /// path of the running code's callers, back to the nearest entry trampoline; 0 is the empty one.
    Path {
        /// Unique in the process.
        id: u32,
        /// The path without its innermost frame.
        parent: u32,
        /// The [`Code::id`] of its innermost frame.
        code: u32,
    },
    /// The last line. A ledger without it is from a process that was killed.
    End {
        /// When.
        time_ns: u64,
        /// What the cache did in all.
        stats: Stats,
        /// A [`Code::id`] with the nanoseconds of CPU time in that code. The VM writes none, but a
        /// stored ledger may have them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        cpu_ns: Vec<(u32, u64)>,
    },
}
