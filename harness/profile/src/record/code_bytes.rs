//! Keeps the bytes of sampled code that has none announced, and again whenever they change.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::mem;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use rangemap::RangeSet;

use super::output::Output;
use super::sys::{self, ReadMemory, Watch, Watched};
use crate::formats::recording::KeptCode;

const PAGE_BYTES: u64 = KeptCode::PAGE_BYTES;
const CHUNK_BYTES: usize = KeptCode::CHUNK_BYTES as usize;
const CHUNKS_IN_PAGE: usize = PAGE_BYTES as usize / CHUNK_BYTES;
/// So many pages of a process are watched closely, for so long after their last sample.
const MAX_HOT_PAGES: usize = 8;
const HOT_NS: u64 = 100_000_000;
/// A page that has changed at so many looks in a row has data in it.
const MAX_RESTLESS_LOOKS: u8 = 64;

#[derive(Default)]
pub(super) struct CodeBytes {
    read_memory: Option<ReadMemory>,
    pages: HashMap<u64, Page>,
    /// Those that have been sampled since they were read.
    due: BTreeSet<u64>,
    /// With the times of their last samples, the latest last.
    hot: Vec<(u64, u64)>,
}

#[derive(Default)]
struct Page {
    hashes: [u64; CHUNKS_IN_PAGE],
    /// 0 if it never was.
    read_ns: u64,
    has_neighbours: bool,
    restless_looks: u8,
}

impl CodeBytes {
    pub(super) fn note(&mut self, address: u64, time_ns: u64, is_hot: bool) {
        let start = address / PAGE_BYTES * PAGE_BYTES;
        let page = self.pages.get(&start);
        if page.is_none_or(|it| it.read_ns < time_ns || !it.has_neighbours) {
            self.due.insert(start);
        }
        if is_hot && page.is_none_or(|it| it.restless_looks < MAX_RESTLESS_LOOKS) {
            self.hot.retain(|it| it.0 != start);
            self.hot.push((start, time_ns));
            self.hot.drain(..self.hot.len().saturating_sub(MAX_HOT_PAGES));
        }
    }

    /// Reads the pages that are due or hot. Returns whether any is hot: the sooner a change is
    /// seen, the fewer samples could be of either code.
    pub(super) fn read(
        &mut self,
        (pid, process): (u32, &Watched),
        generated: &RangeSet<u64>,
        output: &mut Output<'_>,
    ) -> bool {
        if self.due.is_empty() && self.hot.is_empty() {
            return false;
        }
        let (mut starts, now_ns) = (mem::take(&mut self.due), sys::now_ns());
        self.hot.retain(|&(_, sampled_ns)| now_ns < sampled_ns + HOT_NS);
        starts.extend(self.hot.iter().map(|it| it.0));
        if self.read_memory.is_none() {
            self.read_memory = process.memory();
        }
        for start in starts {
            let Some(has_changed) = self.read_page(pid, start, now_ns, output) else { continue };
            let page = self.pages.get_mut(&start).expect("it was just read");
            page.restless_looks =
                if has_changed { page.restless_looks.saturating_add(1) } else { 0 };
            if !mem::replace(&mut page.has_neighbours, true) || has_changed {
                let others = KeptCode::around(start).step_by(PAGE_BYTES as usize);
                for other in others.filter(|it| *it != start && generated.contains(it)) {
                    self.read_page(pid, other, now_ns, output);
                }
            }
        }
        !self.hot.is_empty()
    }

    /// Gives whether it has changed.
    fn read_page(
        &mut self,
        pid: u32,
        start: u64,
        now_ns: u64,
        output: &mut Output<'_>,
    ) -> Option<bool> {
        if self.pages.get(&start).is_some_and(|it| it.read_ns == now_ns) {
            return Some(false);
        }
        let mut words = [0; PAGE_BYTES as usize / 8];
        (output.has_room_for_code() && self.read_memory.as_ref()?(start, &mut words))
            .then_some(())?;
        let (page, bytes) =
            (self.pages.entry(start).or_default(), bytemuck::cast_slice::<_, u8>(&words));
        let hash = |index: usize| {
            FixedState::default().hash_one(&bytes[index * CHUNK_BYTES..][..CHUNK_BYTES])
        };
        let (old, unchanged_ns) = (
            mem::replace(&mut page.hashes, std::array::from_fn(hash)),
            mem::replace(&mut page.read_ns, now_ns),
        );
        let changed = Vec::from_iter(
            (0..CHUNKS_IN_PAGE).filter(|&it| unchanged_ns == 0 || old[it] != page.hashes[it]),
        );
        for run in changed.chunk_by(|a, b| a + 1 == *b) {
            output.add_code(KeptCode {
                pid,
                is_aarch64: cfg!(target_arch = "aarch64"),
                unchanged_ns,
                read_ns: now_ns,
                address: start + (run[0] * CHUNK_BYTES) as u64,
                bytes: bytes[run[0] * CHUNK_BYTES..][..run.len() * CHUNK_BYTES].into(),
            });
        }
        Some(!changed.is_empty())
    }
}
