//! `gdb`: ELF objects in memory, on the list that GDB and LLDB watch.
//!
//! A debugger's time grows faster than the square of the number of objects, so one object holds a
//! run of neighbouring code. The list can only gain or lose whole objects, so any change replaces
//! one. New code takes in a neighbour that is no larger than itself, and so each function is
//! encoded only a few times while the code grows.

mod list;

use std::io;
use std::ops::Range;

use list::{List, Registration};
use object::elf::{ET_EXEC, SHT_NOBITS};
use object::write::elf::SectionHeader;

use super::emitter::Emitter;
use crate::backend::Backend;
use crate::code::{Code, CodeId};
use crate::elf::{self, Elf};
use crate::error::{Error, Stats};
use crate::live_code::LiveCode;
use crate::piece::Piece;
use crate::sorted_map::SortedMap;
use crate::{memory, sys};

/// More make fewer objects, and each change dearer.
const MAX_PIECES: usize = 64;

pub(super) struct Gdb {
    list: List,
    /// By their first address. No two interleave: of two whose sections overlap, GDB ignores one.
    objects: SortedMap<Object>,
    /// Addresses whose code is in no object.
    changed: Vec<Range<u64>>,
}

struct Object {
    end: u64,
    piece_count: usize,
    _registration: Registration,
}

impl Emitter for Gdb {
    fn add(&mut self, _: CodeId, code: &Code<'_>) -> io::Result<()> {
        for range in code.ranges {
            let mut changed = range.addresses();
            while self.withdraw(
                self.objects
                    .below(changed.end)
                    .filter(|it| it.1.end > changed.start)
                    .map(|it| it.0),
                &mut changed,
            ) {}
            if memory::push(&mut self.changed, changed.clone()).is_err() {
                self.changed.last_mut().into_iter().for_each(|last| widen(last, &changed));
            }
        }
        Ok(())
    }

    fn remove(&mut self, id: CodeId, code: &Code<'_>) -> io::Result<()> {
        self.add(id, code)
    }
}

impl Gdb {
    pub(super) fn start() -> io::Result<Self> {
        // There is always room to note one change.
        Ok(Self {
            list: List::find()?,
            objects: SortedMap::default(),
            changed: Vec::with_capacity(1),
        })
    }

    /// Unregisters the object that starts there, and widens `changed` by its addresses.
    fn withdraw(&mut self, start: Option<u64>, changed: &mut Range<u64>) -> bool {
        let addresses = start.and_then(|start| Some(start..self.objects.remove(start)?.end));
        addresses.inspect(|addresses| widen(changed, addresses)).is_some()
    }

    pub(super) fn flush(&mut self, live: &LiveCode, stats: &mut Stats) {
        self.changed.sort_unstable_by_key(|range| std::cmp::Reverse(range.start));
        while let Some(mut changed) = self.changed.pop() {
            let next_object =
                self.objects.iter_from(changed.end).next().map_or(u64::MAX, |it| it.0);
            while let Some(next) = self.changed.last().filter(|next| next.start < next_object) {
                widen(&mut changed, next);
                self.changed.pop();
            }
            if let Err(error) = self.register(&mut changed, live) {
                // The next change tries again.
                self.changed.push(changed);
                return stats.note(1, error);
            }
        }
    }

    /// On failure, `changed` is what is still in no object.
    fn register(&mut self, changed: &mut Range<u64>, live: &LiveCode) -> Result<(), Error> {
        loop {
            let count = live.pieces(changed.clone()).take(MAX_PIECES).count();
            let is_small = |it: &&(u64, Object)| it.1.piece_count <= count.min(MAX_PIECES - count);
            let is_inside = |it: &&(u64, Object)| it.1.end > changed.start;
            let below = self.objects.below(changed.end).filter(|it| is_inside(it) || is_small(it));
            let above = || self.objects.iter_from(changed.end).next().filter(is_small);
            if !self.withdraw(below.or_else(above).map(|it| it.0), changed) {
                break;
            }
        }
        loop {
            let pieces =
                memory::collect(MAX_PIECES, live.pieces(changed.clone()).take(MAX_PIECES))?;
            let (Some(first), Some(last)) = (pieces.first(), pieces.last()) else { return Ok(()) };
            memory::ensure_free(pieces.iter().map(Piece::working_bytes).sum())?;
            let object =
                object(&pieces).map_err(|cause| Error::unavailable(Backend::Gdb, cause))?;
            let (end, _registration) = (last.addresses().end, self.list.register(object));
            self.objects
                .insert(first.address, Object { end, piece_count: pieces.len(), _registration })?;
            changed.start = end;
        }
    }
}

fn widen(range: &mut Range<u64>, other: &Range<u64>) {
    *range = range.start.min(other.start)..range.end.max(other.end);
}

fn object(pieces: &[Piece<'_>]) -> io::Result<Vec<u8>> {
    let mut object = vec![0; elf::HEADERS_BYTES];
    let mut elf = Elf::new(0, object.len() as u64);
    // GDB sorts all sections after every change, so neighbours in a page share one. A wider gap may
    // hold another VM's code.
    let page_bytes = sys::page_bytes();
    let in_one_page = |low: &Piece<'_>, high: &Piece<'_>| {
        (low.addresses().end - 1) / page_bytes == high.address / page_bytes
    };
    let mut text = Vec::new();
    for neighbours in pieces.chunk_by(in_one_page) {
        let (start, end) =
            (neighbours[0].address, neighbours[neighbours.len() - 1].addresses().end);
        let header = SectionHeader { sh_type: SHT_NOBITS, ..elf::code(start, end - start) };
        text.resize(text.len() + neighbours.len(), elf.section(".text", header));
    }
    elf.unmapped_unwind(pieces);
    elf.describe(pieces, text.into_iter())?;
    let back = elf.finish(&mut object, ET_EXEC, &[])?;
    object.extend(back);
    Ok(object)
}
