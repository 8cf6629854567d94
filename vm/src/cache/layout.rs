//! Which bytes of the cache are whose: a free list, and sliding compaction.

use std::collections::BTreeMap;

/// Hot code grows from the low end and slow paths from the high end, so that each stays together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    Low,
    High,
}

#[derive(Clone, Copy)]
struct Block<Owner> {
    size_bytes: u32,
    end: End,
    owner: Owner,
}

pub(super) struct Layout<Owner> {
    capacity_bytes: u32,
    free_bytes: u32,
    /// By start.
    blocks: BTreeMap<u32, Block<Owner>>,
    /// The size of each hole, by start. No two holes touch.
    holes: BTreeMap<u32, u32>,
}

impl<Owner: Copy> Layout<Owner> {
    pub(super) fn new(capacity_bytes: u32) -> Self {
        let (blocks, holes) = (BTreeMap::new(), BTreeMap::new());
        let mut layout = Self { capacity_bytes, free_bytes: capacity_bytes, blocks, holes };
        layout.add_hole(0, capacity_bytes);
        layout
    }

    pub(super) fn capacity_bytes(&self) -> u32 {
        self.capacity_bytes
    }

    pub(super) fn free_bytes(&self) -> u32 {
        self.free_bytes
    }

    /// Takes the place nearest to `end` that is large enough, and returns its start.
    pub(super) fn allocate(&mut self, owner: Owner, size_bytes: u32, end: End) -> Option<u32> {
        let mut fitting = self.holes.iter().filter(|&(_, &hole_bytes)| hole_bytes >= size_bytes);
        let (&hole, &hole_bytes) = match end {
            End::Low => fitting.next(),
            End::High => fitting.next_back(),
        }?;
        let spare_bytes = hole_bytes - size_bytes;
        let (start, spare) = match end {
            End::Low => (hole, hole + size_bytes),
            End::High => (hole + spare_bytes, hole),
        };
        self.holes.remove(&hole);
        self.add_hole(spare, spare_bytes);
        self.blocks.insert(start, Block { size_bytes, end, owner });
        self.free_bytes -= size_bytes;
        Some(start)
    }

    pub(super) fn release(&mut self, mut start: u32) {
        let mut size_bytes = self.blocks.remove(&start).expect("a block starts here").size_bytes;
        self.free_bytes += size_bytes;
        size_bytes += self.holes.remove(&(start + size_bytes)).unwrap_or(0);
        if let Some((&before, &before_bytes)) = self.holes.range(..start).next_back()
            && before + before_bytes == start
        {
            (start, size_bytes) = (before, size_bytes + before_bytes);
        }
        self.add_hole(start, size_bytes);
    }

    /// Slides each block towards its end, keeping their order, so that one hole is left. Returns
    /// the owner and new start of each block that moved.
    pub(super) fn compact(&mut self) -> Vec<(Owner, u32)> {
        let old = std::mem::replace(self, Self::new(self.capacity_bytes)).blocks;
        let low = old.iter().filter(|(_, block)| block.end == End::Low);
        let high = old.iter().rev().filter(|(_, block)| block.end == End::High);
        let slide = |(&old_start, block): (&u32, &Block<Owner>)| {
            let start = self.allocate(block.owner, block.size_bytes, block.end);
            let start = start.expect("the blocks fitted before");
            (start != old_start).then_some((block.owner, start))
        };
        low.chain(high).filter_map(slide).collect()
    }

    fn add_hole(&mut self, start: u32, size_bytes: u32) {
        if size_bytes > 0 {
            self.holes.insert(start, size_bytes);
        }
    }
}
