//! How a forked child reports to its parent: in lines of JSON.

use std::io::{self, Write};
use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use crate::lock::lock;
use crate::sys::Channel;

/// A process's ties to its parent and children.
#[derive(Default)]
pub(crate) struct Family {
    pub(super) parent: OnceLock<Mutex<Channel>>,
    pub dropped_events: AtomicU64,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Print(String),
    Mistake { line: u32, column: u32, message: String },
    Failed(String),
    End { dropped_events: u64 },
}

impl Family {
    /// `None` in a process that was not forked.
    pub(super) fn tell_parent(&self, message: impl FnOnce() -> Message) -> Option<io::Result<()>> {
        let parent = self.parent.get()?;
        let line = serde_json::to_string(&message()).map_err(io::Error::from);
        Some(line.and_then(|line| lock(parent).write_all((line + "\n").as_bytes())))
    }
}
