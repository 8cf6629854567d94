//! The bytes that a recording kept of its processes' code.

use std::ops::Range;

use foldhash::HashMap;

use crate::formats::recording::KeptCode;
use crate::formats::unwind::InstructionSet;
use crate::resolve::lineage::Lineage;
use crate::resolve::timeline::Span;

const CHUNK_BYTES: u64 = KeptCode::CHUNK_BYTES;

/// Runs of bytes, each with its address.
pub(crate) type Pieces = Vec<(u64, Box<[u8]>)>;

/// A pid, and when it began to run its program.
type Life = (u32, u64);

#[derive(Default)]
pub(crate) struct KeptMemory {
    copies: Vec<KeptCode>,
    /// By a chunk's address: indexes into `copies`, in the order of time.
    chunks: HashMap<(Life, u64), Vec<u32>>,
    /// By a page's address, in the order of time. The first is its first copy.
    changes: HashMap<(Life, u64), Vec<Change>>,
}

/// A page changed between these two times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Change {
    pub(crate) unchanged_ns: u64,
    pub(crate) read_ns: u64,
}

/// The memory around a page, as it was read at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct View {
    life: Life,
    page: u64,
    read_ns: u64,
}

impl View {
    pub(crate) fn after(self, change: Change) -> Self {
        Self { read_ns: change.read_ns, ..self }
    }

    pub(crate) fn addresses(self) -> Range<u64> {
        KeptCode::around(self.page)
    }
}

impl KeptMemory {
    pub(crate) fn new(mut copies: Vec<KeptCode>, lineage: &Lineage) -> Self {
        copies.retain(|it| {
            let size_bytes = it.bytes.len() as u64;
            (it.address | size_bytes).is_multiple_of(CHUNK_BYTES)
                && it.address >> 63 == 0
                && it.address % KeptCode::PAGE_BYTES + size_bytes <= KeptCode::PAGE_BYTES
        });
        copies.sort_by_key(|it| it.read_ns);
        let mut memory = Self::default();
        for (copy, index) in copies.iter().zip(0..) {
            let &KeptCode { pid, unchanged_ns, read_ns, address, .. } = copy;
            let life = (pid, lineage.moment(pid, read_ns).since_ns);
            for chunk in (address..address + copy.bytes.len() as u64).step_by(CHUNK_BYTES as usize)
            {
                memory.chunks.entry((life, chunk)).or_default().push(index);
            }
            let changes = memory.changes.entry((life, page_of(address))).or_default();
            if changes.last().is_none_or(|it| it.read_ns < read_ns) {
                changes.push(Change { unchanged_ns, read_ns });
            }
        }
        Self { copies, ..memory }
    }

    pub(crate) fn instruction_set(&self) -> InstructionSet {
        match self.copies.first().is_some_and(|it| it.is_aarch64) {
            true => InstructionSet::AArch64,
            false => InstructionSet::X86_64,
        }
    }

    /// What a sample met at `address`; and the next change, if that may have preceded the sample.
    /// Narrows `span` to times at which the answer is the same.
    pub(crate) fn view_at(
        &self,
        lineage: &Lineage,
        (pid, time_ns): (u32, u64),
        address: u64,
        span: &mut Span,
    ) -> Option<(View, Option<Change>)> {
        let page = page_of(address);
        // A child that was gone before it was read had its parent's code.
        lineage.ancestry(pid, time_ns).find_map(|moment| {
            let life = (moment.pid, moment.since_ns);
            let changes = self.changes.get(&(life, page))?;
            let index =
                changes.partition_point(|it| it.read_ns <= moment.time_ns).saturating_sub(1);
            let (view, next) =
                (View { life, page, read_ns: changes[index].read_ns }, changes.get(index + 1));
            if moment.pid != pid {
                return Some((view, None));
            }
            let doubt = next.filter(|it| it.unchanged_ns < time_ns).copied();
            match doubt {
                Some(_) => span.narrow(time_ns, time_ns),
                None => span.narrow(
                    if index == 0 { 0 } else { view.read_ns },
                    next.map_or(u64::MAX, |it| it.unchanged_ns),
                ),
            }
            Some((view, doubt))
        })
    }

    /// What was kept of `addresses`.
    pub(crate) fn read(&self, view: View, addresses: Range<u64>) -> Pieces {
        let mut pieces = Vec::<(u64, Vec<u8>)>::new();
        for chunk in (addresses.start / CHUNK_BYTES * CHUNK_BYTES..addresses.end)
            .step_by(CHUNK_BYTES as usize)
        {
            let Some(indexes) = self.chunks.get(&(view.life, chunk)) else { continue };
            let read_count =
                indexes.partition_point(|&it| self.copies[it as usize].read_ns <= view.read_ns);
            let copy = &self.copies[indexes[read_count.saturating_sub(1)] as usize];
            let (start, end) = (chunk.max(addresses.start), addresses.end.min(chunk + CHUNK_BYTES));
            let bytes = &copy.bytes[(start - copy.address) as usize..(end - copy.address) as usize];
            match pieces.last_mut().filter(|(first, run)| first + run.len() as u64 == start) {
                Some((_, run)) => run.extend_from_slice(bytes),
                None => pieces.push((start, bytes.into())),
            }
        }
        pieces.into_iter().map(|(start, bytes)| (start, bytes.into())).collect()
    }
}

fn page_of(address: u64) -> u64 {
    address / KeptCode::PAGE_BYTES * KeptCode::PAGE_BYTES
}
