//! Which code stood at which address, and when.
//!
//! Files become a `History` of placements. Replaying it cuts the plane of address and time into
//! rectangles with one owner each (`replay`), and an index finds the rectangle around a point
//! (`index`).

mod code;
mod from_jitdump;
mod from_journal;
mod from_perf_map;
mod history;
mod index;
mod later;
mod overlay;
mod replay;
mod span;
pub(crate) mod text;
mod untimed;
mod warnings;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io;
use std::ops::{Range, RangeInclusive};

pub use self::code::{InlineFrame, Resolved};
pub(crate) use self::history::Detail;
use self::history::{History, Placement};
use self::index::Index;
use self::later::Later;
pub(crate) use self::overlay::Overlay;
pub(crate) use self::span::Span;
use self::untimed::Untimed;
use self::warnings::Warnings;
use crate::formats::input::{Contents, Input};
use crate::formats::kind::Format;
use crate::formats::magic::START_BYTES;
use crate::formats::{Damage, HeaderError};

/// The generated code of any number of processes, over time.
///
/// An event takes effect at its own time, and events with equal times apply in the order in which
/// they were added. Ownership is by the byte: a load or move takes only the bytes that it covers,
/// and a move or free gives up only those that its code still holds.
///
/// The first query after adding a file builds an index, in O(n log n) for n events. Queries then
/// take O(log² n) at worst, in any order. So add every file first.
#[derive(Debug, Default)]
pub struct Timeline {
    history: History,
    indexes: Indexes,
}

/// With the address that the code has now.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    Load(u64),
    Move(u64),
    Free,
}

/// Each is by pid.
#[derive(Debug, Default)]
struct Indexes {
    owners: OnceCell<BTreeMap<u32, Index>>,
    /// The last placement to cover an address, whatever became of its code.
    covered: OnceCell<BTreeMap<u32, Overlay>>,
    untimed: OnceCell<BTreeMap<u32, Untimed>>,
    later: OnceCell<BTreeMap<u32, Later>>,
}

impl Timeline {
    /// Adds a file's bytes, and returns what in it could not be used.
    ///
    /// It may be compressed with gzip, xz or zstd; offsets are then those of the unpacked bytes.
    /// A damaged record is skipped, and a file that is cut short gives what it has. After 100
    /// warnings, one more counts the rest. An error leaves the timeline as it was.
    pub fn add_bytes(&mut self, format: Format, file: &[u8]) -> io::Result<Vec<Damage>> {
        let input = Input::of_bytes(file.into())?;
        Ok(self.add(format, &input)?.into_iter().chain(input.damage).collect())
    }

    /// The code that held `address` in process `pid` at `time_ns`.
    pub fn resolve(&self, pid: u32, time_ns: u64, address: u64) -> Option<Resolved<'_>> {
        self.resolve_within(pid, time_ns, address, &mut Span::default())
    }

    pub(crate) fn new(detail: Detail) -> Self {
        let mut timeline = Self::default();
        timeline.history.detail = detail;
        timeline
    }

    /// Narrows `span` to times at which the answer is the same, as the next does.
    pub(crate) fn resolve_within(
        &self,
        pid: u32,
        time_ns: u64,
        address: u64,
        span: &mut Span,
    ) -> Option<Resolved<'_>> {
        let index =
            self.index(&self.indexes.owners, pid, |it| Index::new(replay::tenancies(it)))?;
        let tenancy = index.find(time_ns, address, span)?;
        Some(Resolved::new(self.history.code(tenancy.code), tenancy.offset_of(address)))
    }

    /// When anything, even a tombstone, was last announced at `address`.
    pub(crate) fn last_announced_ns(
        &self,
        pid: u32,
        time_ns: u64,
        address: u64,
        span: &mut Span,
    ) -> Option<u64> {
        let build = |all: &[Placement]| {
            Overlay::new(
                all.iter().enumerate().map(|(index, it)| (index, it.time_ns, it.addresses.clone())),
            )
        };
        let index = self.index(&self.indexes.covered, pid, build)?.find(time_ns, address, span)?;
        Some(self.history.placements_by_pid()[&pid][index].time_ns)
    }

    /// The first code to be announced at `address` after `time_ns`, and when that is.
    pub(crate) fn next_at(
        &self,
        pid: u32,
        time_ns: u64,
        address: u64,
    ) -> Option<(u64, Resolved<'_>)> {
        let (time_ns, code, offset) =
            self.index(&self.indexes.later, pid, Later::new)?.after(time_ns, address)?;
        Some((time_ns, Resolved::new(self.history.code(code), offset)))
    }

    /// A code for each name that `address` ever had, and whether it is the only one of that name.
    pub(crate) fn ever_at(
        &self,
        pid: u32,
        address: u64,
    ) -> impl Iterator<Item = (Resolved<'_>, bool)> {
        self.untimed(pid).into_iter().flat_map(move |it| it.at(address, &self.history))
    }

    /// The addresses around `address` that have ever had the first of its names.
    pub(crate) fn ever_around(&self, pid: u32, address: u64) -> Option<Range<u64>> {
        self.untimed(pid)?.run_around(address, &self.history)
    }

    fn untimed(&self, pid: u32) -> Option<&Untimed> {
        self.index(&self.indexes.untimed, pid, |it| Untimed::new(it, &self.history))
    }

    /// Each load, move and free of a process, with its time.
    pub(crate) fn events(&self, pid: u32) -> impl Iterator<Item = (u64, Event, Resolved<'_>)> {
        let mut newest = None;
        let placements = self.history.placements_by_pid().get(&pid).into_iter().flatten();
        placements.filter(|it| !it.is_further).filter_map(move |it| {
            let Some(id) = it.code else {
                let covered = self.resolve(pid, it.time_ns.checked_sub(1)?, it.addresses.start)?;
                return Some((it.time_ns, Event::Free, covered));
            };
            // Files number their codes as they load them.
            let is_new = newest < Some(id);
            newest = newest.max(Some(id));
            let event = match is_new {
                true => Event::Load(it.addresses.start),
                false if it.addresses.is_empty() => Event::Free,
                false => Event::Move(it.addresses.start),
            };
            Some((it.time_ns, event, Resolved::new(self.history.code(id), 0)))
        })
    }

    pub(crate) fn pids(&self) -> impl Iterator<Item = u32> {
        self.history.placements_by_pid().keys().copied()
    }

    /// From the first event to the last.
    pub(crate) fn times_ns(&self) -> Option<RangeInclusive<u64>> {
        let times = || self.history.placements_by_pid().values().flatten().map(|it| it.time_ns);
        Some(times().min()?..=times().max()?)
    }

    pub(crate) fn convert_times(&mut self, time_ns_at: impl Fn(u64) -> u64) {
        self.history.convert_times(time_ns_at);
        self.indexes = Indexes::default();
    }

    /// A map's entries get pid 0 and time 0, and the "offsets" of its damage are lines.
    pub(crate) fn add(&mut self, format: Format, file: &dyn Contents) -> io::Result<Vec<Damage>> {
        self.indexes = Indexes::default();
        let (history, mut warnings) = (&mut self.history, Warnings::default());
        let added = match format {
            Format::Jitdump => from_jitdump::add(file, history, &mut warnings),
            Format::Journal => from_journal::add(file, history, &mut warnings),
            Format::PerfMap => Ok(from_perf_map::add(file, history, &mut warnings)?),
        };
        match added {
            Ok(()) => {}
            Err(HeaderError::CutShort) => {
                let size_bytes = file.start(START_BYTES as u64).len();
                warnings.push(0, format_args!("the file ends {size_bytes} bytes into its header"));
            }
            Err(HeaderError::Refused(error)) => return Err(error.into()),
        }
        Ok(warnings.finish())
    }

    fn index<'a, T>(
        &self,
        by_pid: &'a OnceCell<BTreeMap<u32, T>>,
        pid: u32,
        build: impl Fn(&[Placement]) -> T,
    ) -> Option<&'a T> {
        let build_all =
            || self.history.placements_by_pid().iter().map(|(&pid, it)| (pid, build(it))).collect();
        by_pid.get_or_init(build_all).get(&pid)
    }
}
