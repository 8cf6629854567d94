//! Which code stood at which address, and when.
//!
//! Files become a `History` of placements. Replaying it cuts the plane of address and time into
//! rectangles with one owner each (`replay`), and an index finds the rectangle around a point
//! (`index`).

mod code;
mod from_jitdump;
mod from_journal;
mod history;
mod index;
mod replay;
mod unwind;
mod warnings;

use std::collections::BTreeMap;
use std::sync::OnceLock;

pub use code::{InlineFrame, Resolved};

use self::history::History;
use self::index::Index;
use self::warnings::Warnings;
use crate::read::HeaderError;
use crate::read::unpack::{Unpacked, unpack};
use crate::{Damage, ReadError};

/// The generated code of any number of processes, over time.
///
/// An event takes effect at its own time, and events with equal times apply in the order in which
/// they were added. Ownership is by the byte: a load or move takes only the bytes that it covers,
/// and a move or free gives up only those that its code still holds.
///
/// The first query after adding a file builds an index, in O(n log n) for n events. Queries then
/// take O(log² n) at worst, in any order and from any thread. So add every file first.
#[derive(Debug, Default)]
pub struct Timeline {
    history: History,
    index_by_pid: OnceLock<BTreeMap<u32, Index>>,
}

impl Timeline {
    /// Adds the contents of a jitdump, and returns what in it could not be used.
    ///
    /// It may be compressed with gzip, xz or zstd; offsets are then those of the unpacked bytes.
    /// A damaged record is skipped, and a file that is cut short gives what it has. After 100
    /// warnings, one more counts the rest. An error leaves the timeline as it was.
    pub fn add_jitdump(&mut self, file: &[u8]) -> Result<Vec<Damage>, ReadError> {
        self.add(file, from_jitdump::add)
    }

    /// Adds the contents of a journal. Damage is treated as in [`Timeline::add_jitdump`].
    pub fn add_journal(&mut self, file: &[u8]) -> Result<Vec<Damage>, ReadError> {
        self.add(file, from_journal::add)
    }

    /// The code that held `address` in process `pid` at `time_ns` on `CLOCK_MONOTONIC`.
    pub fn resolve(&self, pid: u32, time_ns: u64, address: u64) -> Option<Resolved<'_>> {
        let index = self.index_by_pid.get_or_init(|| self.build_indexes()).get(&pid)?;
        let tenancy = index.find(time_ns, address)?;
        let offset = tenancy.offset_of(address);
        Some(Resolved::new(self.history.code(tenancy.code), offset))
    }

    fn add(
        &mut self,
        file: &[u8],
        add_records: fn(&[u8], &mut History, &mut Warnings) -> Result<(), HeaderError>,
    ) -> Result<Vec<Damage>, ReadError> {
        let Unpacked { contents: file, damage } = unpack(file)?;
        self.index_by_pid.take();
        let mut warnings = Warnings::default();
        match add_records(&file, &mut self.history, &mut warnings) {
            Ok(()) => {}
            Err(HeaderError::CutShort) => {
                warnings
                    .push(0, format_args!("the file ends {} bytes into its header", file.len()));
            }
            Err(HeaderError::Refused(error)) => return Err(error),
        }
        Ok(warnings.finish().into_iter().chain(damage).collect())
    }

    fn build_indexes(&self) -> BTreeMap<u32, Index> {
        let by_pid = self.history.placements_by_pid().iter();
        by_pid.map(|(&pid, placements)| (pid, Index::new(replay::tenancies(placements)))).collect()
    }
}
