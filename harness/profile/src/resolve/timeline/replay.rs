//! Plays one process's placements against an address map, and notes who held what when.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use foldhash::HashSet;

use super::history::{CodeId, Placement, with_offsets};

/// A code held `start..end` from `first_ns` to `last_ns`, both inclusive. No two tenancies of a
/// process share an address and a time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tenancy {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) first_ns: u64,
    pub(super) last_ns: u64,
    pub(super) code: CodeId,
    /// The offset in the code of the byte at `start`.
    offset: u64,
}

impl Tenancy {
    pub(super) fn offset_of(&self, address: u64) -> u64 {
        self.offset + (address - self.start)
    }
}

/// Each range that is placed makes three tenancies at most: its own, and what it leaves of a
/// neighbour on either side.
pub(super) fn tenancies(placements: &[Placement]) -> Vec<Tenancy> {
    let mut in_time_order: Vec<_> = placements.iter().collect();
    in_time_order.sort_by_key(|placement| placement.time_ns);
    let mut memory = Memory { movable: placed_again(placements), ..Memory::default() };
    for (placement, offset) in with_offsets(in_time_order.into_iter()) {
        memory.apply(placement, offset);
    }
    memory.ended.extend(memory.current.into_values());
    memory.ended
}

/// At least each code that is placed twice. Files number their codes as they first place them.
fn placed_again(placements: &[Placement]) -> HashSet<CodeId> {
    let mut newest = None;
    let codes = placements.iter().filter_map(|placement| placement.code);
    codes
        .filter(|&code| {
            let is_old = Some(code) <= newest;
            newest = newest.max(Some(code));
            is_old
        })
        .collect()
}

#[derive(Default)]
struct Memory {
    now_ns: u64,
    /// By start address.
    current: BTreeMap<u64, Tenancy>,
    /// The codes that may be moved or freed. In most jitdumps there are none.
    movable: HashSet<CodeId>,
    /// Theirs again, so that a code finds its bytes without passing over everyone else's.
    starts_by_code: BTreeSet<(CodeId, u64)>,
    ended: Vec<Tenancy>,
}

impl Memory {
    fn apply(
        &mut self,
        &Placement { time_ns, code, ref addresses, is_further }: &Placement,
        offset: u64,
    ) {
        self.now_ns = time_ns;
        if let Some(code) = code.filter(|it| !is_further && self.movable.contains(it)) {
            self.release(code);
        }
        if !addresses.is_empty() {
            self.clear(addresses);
            if let Some(code) = code {
                self.begin(addresses.clone(), code, offset);
            }
        }
    }

    fn release(&mut self, code: CodeId) {
        while let Some(&(_, start)) = self.starts_by_code.range((code, 0)..=(code, u64::MAX)).next()
        {
            self.end(self.current[&start]);
        }
    }

    fn clear(&mut self, range: &Range<u64>) {
        while let Some((_, &old)) = self.current.range(..range.end).next_back()
            && old.end > range.start
        {
            self.end(old);
            if old.start < range.start {
                self.begin(old.start..range.start, old.code, old.offset);
            }
            if range.end < old.end {
                self.begin(range.end..old.end, old.code, old.offset_of(range.end));
            }
        }
    }

    fn begin(&mut self, Range { start, end }: Range<u64>, code: CodeId, offset: u64) {
        let tenancy =
            Tenancy { start, end, first_ns: self.now_ns, last_ns: u64::MAX, code, offset };
        self.current.insert(start, tenancy);
        if self.movable.contains(&code) {
            self.starts_by_code.insert((code, start));
        }
    }

    fn end(&mut self, tenancy: Tenancy) {
        self.current.remove(&tenancy.start);
        self.starts_by_code.remove(&(tenancy.code, tenancy.start));
        if tenancy.first_ns < self.now_ns {
            self.ended.push(Tenancy { last_ns: self.now_ns - 1, ..tenancy });
        }
    }
}
