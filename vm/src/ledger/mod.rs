//! The code cache's own record of which code stood where, and when.
//!
//! It never passes through the agent, so it is the truth that profilers are judged against.
//! Each process writes `ledger-<pid>.jsonl`: one [`Entry`] a line, in the order of time. The file
//! exists before any back end's does, so its name also tells whose files to clean up.
//!
//! Times are `CLOCK_MONOTONIC` nanoseconds. No thread runs generated code while the cache
//! changes, so a sample belongs to the state after the last entry that precedes it, with no
//! tolerance. Entries with one time are one change: code may move onto addresses that a later
//! entry of that change vacates.
//!
//! An *offset* counts bytes through a piece of code's ranges, in their order.

mod reader;
mod writer;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use reader::{find, read};
pub(crate) use writer::Ledger;

use crate::Stats;

const VERSION: u32 = 1;

/// One line of a ledger.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Entry {
    /// The first line.
    #[non_exhaustive]
    Start {
        /// The format's version.
        version: u32,
        /// The process whose ledger this is.
        pid: u32,
        /// All generated code lies at these addresses.
        cache: Range<u64>,
        /// Whether generated code keeps the witness.
        witness: bool,
    },
    /// Code was generated.
    #[non_exhaustive]
    Load {
        /// When.
        time_ns: u64,
        /// What.
        code: Code,
        /// Where.
        ranges: Vec<Range<u64>>,
    },
    /// Code left its ranges for others of the same sizes.
    #[non_exhaustive]
    Move {
        /// When.
        time_ns: u64,
        /// The [`Code::id`].
        id: u32,
        /// Where it stands now.
        ranges: Vec<Range<u64>>,
    },
    /// Code was freed.
    #[non_exhaustive]
    Free {
        /// When.
        time_ns: u64,
        /// The [`Code::id`].
        id: u32,
    },
    /// The program called `phase(name)`. A phase lasts until the next one.
    #[non_exhaustive]
    Phase {
        /// When.
        time_ns: u64,
        /// The program's name for the phase.
        name: String,
    },
    /// A call path was taken for the first time. The witness register's high 32 bits hold the
    /// path of the running code's callers, back to the nearest entry trampoline; 0 is the empty one.
    #[non_exhaustive]
    Path {
        /// Unique in the process.
        id: u32,
        /// The path without its innermost frame.
        parent: u32,
        /// The [`Code::id`] of its innermost frame.
        code: u32,
    },
    /// The last line. A ledger without it is from a process that was killed.
    #[non_exhaustive]
    End {
        /// When.
        time_ns: u64,
        /// What the cache did in all.
        stats: Stats,
    },
}

/// What is true of a piece of code wherever it stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Code {
    /// Unique in the process. While the code runs, the witness register's low 32 bits hold it.
    pub id: u32,
    /// Unique in the process, and the name that profilers are told.
    pub name: String,
    /// False for code that the program ordered to be kept from profilers.
    pub announced: bool,
    /// Offsets of the instructions at which the witness still names the code that ran before.
    pub hand_overs: Vec<Range<u32>>,
}

impl Code {
    pub(crate) fn of(code: &crate::code::Code) -> Self {
        Self {
            id: code.id,
            name: code.name.clone(),
            announced: code.announced,
            hand_overs: code.machine.hand_overs.clone(),
        }
    }
}
