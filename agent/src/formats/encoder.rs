//! The three formats that are a series of records, behind one type.
//!
//! Each method writes whole records, or nothing. The agent keeps no other description of a code, so
//! to announce it again, its records are read back and patched.

use std::mem;
use std::ops::Range;

use super::cursor::Cursor;
use super::jitdump::{self, Jitdump};
use super::stamp::{Context, Stamp};
use super::{journal, perf_map, text};
use crate::backend::Backend;
use crate::code::{Code, CodeId, CodeRange};
use crate::memory::{self, Fallible};

pub(crate) enum Encoder {
    PerfMap,
    Jitdump(Jitdump),
    /// With what is added to each id.
    Journal(u64),
}

impl Encoder {
    pub(crate) fn new(backend: Backend) -> Self {
        match backend {
            Backend::Jitdump => Self::Jitdump(Jitdump::default()),
            Backend::Journal => Self::Journal(0),
            _ => Self::PerfMap,
        }
    }

    pub(crate) fn magic(&self) -> &'static [u8] {
        match self {
            Self::PerfMap => &[],
            Self::Jitdump(_) => jitdump::MAGIC,
            Self::Journal(_) => journal::MAGIC,
        }
    }

    /// `parent_pid` is 0 unless the code is inherited.
    pub(crate) fn header(&self, out: &mut Cursor<'_>, at: &Stamp, parent_pid: u32) {
        match self {
            Self::PerfMap => {}
            Self::Jitdump(_) => jitdump::header(out, at),
            Self::Journal(_) => journal::header(out, at, parent_pid),
        }
    }

    pub(crate) fn header_bytes(&self) -> usize {
        let mut counted = Cursor::new(&mut []);
        self.header(&mut counted, &Stamp::default(), 0);
        counted.size_bytes()
    }

    /// For a file that someone else began, who counts from 1 as we do.
    pub(crate) fn count_from(&mut self, base: u64) {
        match self {
            Self::PerfMap => {}
            Self::Jitdump(dump) => dump.last_index = base,
            Self::Journal(id_base) => *id_base = base,
        }
    }

    /// What to [`rewind`](Self::rewind) to before an event is encoded once more.
    #[inline]
    pub(crate) fn progress(&self) -> u64 {
        if let Self::Jitdump(dump) = self { dump.last_index } else { 0 }
    }

    #[inline]
    pub(crate) fn rewind(&mut self, progress: u64) {
        if let Self::Jitdump(dump) = self {
            dump.last_index = progress;
        }
    }

    #[inline]
    pub(crate) fn load(
        &mut self,
        out: &mut Cursor<'_>,
        cx: &Context,
        id: CodeId,
        code: &Code,
    ) -> Fallible {
        match self {
            Self::PerfMap => perf_map::lines(out, code.ranges, code.name),
            Self::Jitdump(dump) => dump.load(out, cx, code)?,
            Self::Journal(id_base) => journal::load(out, cx.at, *id_base + id.0, code),
        }
        Ok(())
    }

    /// How many unwind tables of the latest event were left out of perf's mappings.
    #[inline]
    pub(crate) fn take_unmapped_tables(&mut self) -> u64 {
        if let Self::Jitdump(dump) = self { mem::take(&mut dump.unmapped_tables) } else { 0 }
    }

    pub(crate) fn free(
        &mut self,
        out: &mut Cursor<'_>,
        at: &Stamp,
        id: CodeId,
        ranges: &[Range<u64>],
    ) {
        match self {
            Self::PerfMap => {}
            Self::Jitdump(dump) => {
                ranges.iter().for_each(|it| dump.label(out, at, it, text::TOMBSTONE.to_bytes()));
            }
            Self::Journal(id_base) => {
                journal::record(out, journal::FREE, at, *id_base + id.0, |_| {})
            }
        }
    }

    /// The journal's move or update. The other formats [relocate](Self::relocate) instead.
    pub(crate) fn place(
        &self,
        out: &mut Cursor<'_>,
        at: &Stamp,
        (id, ranges): (CodeId, &[CodeRange<'_>]),
        is_move: bool,
    ) {
        if let Self::Journal(id_base) = self {
            let record_type = if is_move { journal::MOVE } else { journal::UPDATE };
            journal::record(out, record_type, at, id_base + id.0, |out| {
                journal::ranges(out, ranges)
            });
        }
    }

    /// The records of a load, with other addresses and bytes.
    pub(crate) fn relocate(&self, mut records: Vec<u8>, to: &[CodeRange<'_>]) -> Option<Vec<u8>> {
        if let Self::PerfMap = self {
            let name = perf_map::name(&records)?;
            return Cursor::collect(|out| perf_map::lines(out, to, name)).ok();
        }
        jitdump::relocate(&mut records, to).map(|()| records)
    }

    /// Makes one event's records fit to be written again.
    pub(crate) fn restamp(&mut self, records: &mut [u8], cx: &Context, id: CodeId) -> Option<()> {
        match self {
            Self::PerfMap => Some(()),
            Self::Jitdump(dump) => dump.restamp(records, cx),
            Self::Journal(id_base) => journal::restamp(records, cx.at, *id_base + id.0),
        }
    }

    /// Marks that events are missing. Two formats have no record for that, and get a name at
    /// address 0, where no code is.
    pub(crate) fn lost(&mut self, at: &Stamp, events: u64) -> Fallible<Vec<u8>> {
        memory::ensure_free(0)?;
        let name = format!("[lost {events} events]").into_bytes();
        let progress = self.progress();
        Cursor::collect(|out| match self {
            Self::PerfMap => perf_map::lines(out, &[CodeRange::new(0, &[0])], &name),
            Self::Jitdump(dump) => {
                dump.last_index = progress;
                dump.label(out, at, &(0..1), &name);
            }
            Self::Journal(_) => journal::record(out, journal::LOST, at, events, |_| {}),
        })
    }
}
