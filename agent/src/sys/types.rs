//! What all systems have in common.

#![allow(dead_code, reason = "no system uses all of it")]

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

/// Locks are on bytes that no file has, so they stop no reader even where they are mandatory.
pub(super) const IN_USE_BYTE: i64 = i64::MAX - 1;
pub(super) const TURN_BYTE: i64 = i64::MAX - 3;

static IS_UNHANDLED_FORK: AtomicBool = AtomicBool::new(false);

/// Whether this is a child that still has its parent's files. A call meets that only if a signal
/// handler has interrupted it and forked.
#[inline]
pub(crate) fn is_unhandled_fork() -> bool {
    IS_UNHANDLED_FORK.load(Ordering::Relaxed)
}

pub(crate) fn set_unhandled_fork(is_unhandled: bool) {
    IS_UNHANDLED_FORK.store(is_unhandled, Ordering::Relaxed);
}

/// Device and inode.
pub(crate) type Identity = (u64, u64);

pub(crate) struct FileState {
    pub(crate) identity: Identity,
    pub(crate) kind: FileKind,
    pub(crate) size_bytes: u64,
    pub(crate) modified: SystemTime,
    pub(crate) is_deleted: bool,
    /// Only Unix has it.
    pub(super) user_id: u32,
}

#[derive(PartialEq)]
pub(crate) enum FileKind {
    File,
    SymbolicLink,
    Other,
}

/// The kind of an ETW event. All have version 0, channel 0 and level 4.
#[derive(Clone, Copy)]
pub(crate) struct TraceEvent {
    pub(crate) id: u16,
    pub(crate) task: u16,
    pub(crate) opcode: u8,
    pub(crate) keyword: u64,
}

/// Where ETW events go.
pub(crate) trait TraceSink: Sync {
    /// Whether a trace wants the event.
    fn is_enabled(&self, event: TraceEvent) -> bool;

    fn write(&self, event: TraceEvent, payload: &[u8]) -> io::Result<()>;
}

/// Each can also be read. A log is written only at its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Opening {
    New,
    Existing,
    NewLog,
    ExistingLog,
}

impl Opening {
    pub(super) fn is_new(self) -> bool {
        matches!(self, Self::New | Self::NewLog)
    }

    pub(super) fn is_log(self) -> bool {
        matches!(self, Self::NewLog | Self::ExistingLog)
    }
}

/// How another library has a file open. The later is the worse to share it with.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Writer {
    Appends,
    Overwrites,
}

/// Whole pages of a VM's code, over which a file with the same contents may be mapped.
pub(crate) struct CodeMemory<'a>(&'a [u8]);

impl<'a> CodeMemory<'a> {
    /// # Safety
    ///
    /// `pages` are whole pages, and meet the conditions of [`Agent::publish`](crate::Agent::publish).
    #[allow(unsafe_code)]
    pub(crate) unsafe fn new(pages: &'a [u8]) -> Self {
        Self(pages)
    }

    pub(crate) fn addresses(&self) -> std::ops::Range<u64> {
        let pointers = self.0.as_ptr_range();
        pointers.start.addr() as u64..pointers.end.addr() as u64
    }

    pub(crate) fn bytes(&self, addresses: &std::ops::Range<u64>) -> &'a [u8] {
        let base = self.addresses().start;
        &self.0[(addresses.start - base) as usize..(addresses.end - base) as usize]
    }
}
