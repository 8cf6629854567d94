//! The code cache: generated code is placed, evicted, moved and freed here, and nowhere else.
//!
//! Code changes only inside a [`Change`], which first rearranges the [`Layout`] on paper and then
//! commits: it writes the bytes, patches calls and return addresses, and records the ledger.

mod change;
mod commit;
mod function_tables;
mod layout;
mod memory;
mod probe;
mod stack_walk;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::ops::Range;
use std::sync::Arc;

use jitproof_agent::DllMemory;
use rangemap::RangeMap;

pub(crate) use change::Change;
use function_tables::FunctionTables;
use layout::Layout;
pub(crate) use memory::Memory;
pub(crate) use probe::SECOND_VIEW_IS_IGNORED;
pub(crate) use stack_walk::ReturnSlot;

use crate::Stats;
use crate::arch::Architecture;
use crate::code::{Code, CodeId, Link, MachineCode};
use crate::ledger::Ledger;
use crate::sys::FunctionTable;

/// Every part of every piece of code starts at a multiple of this.
const ALIGNMENT_BYTES: u32 = 16;

pub(crate) struct CodeCache<'a> {
    architecture: &'static dyn Architecture,
    ledger: &'a Ledger,
    /// They point into the memory, so they are dropped before it.
    function_tables: FunctionTables<FunctionTable>,
    /// Why the system refused a table. The change was made all the same.
    table_failure: Option<io::Error>,
    memory: Memory,
    layout: Layout<(CodeId, usize)>,
    /// In the order of age.
    residents: BTreeMap<CodeId, Resident>,
    /// The code that last stood at each address.
    last_owners: RangeMap<u64, CodeId>,
    links: HashMap<Link, CodeId>,
    /// The code that has a relocation to each link.
    dependents: HashMap<Link, BTreeSet<CodeId>>,
    /// Code that has lost its link, and is freed once no frame returns to it.
    retired: BTreeSet<CodeId>,
    stats: Stats,
}

struct Resident {
    code: Arc<Code>,
    /// The room that each part takes, with its padding.
    block_bytes: Vec<u32>,
    /// Where the layout has each part.
    block_starts: Vec<u32>,
    /// Where each part stands in memory: behind the layout during a change, and empty before the
    /// first commit.
    ranges: Vec<Range<u64>>,
    /// Links whose code has been loaded, while this code's calls still go to their fallbacks. Each
    /// entry is one reason to patch it, so a link can be here several times.
    unlinked: Vec<Link>,
}

impl Resident {
    fn address_of(&self, offset: u32) -> u64 {
        let mut parts = self.code.machine.parts().zip(&self.ranges);
        let (part, range) =
            parts.find(|(part, _)| part.contains(&offset)).expect("within the code");
        range.start + u64::from(offset - part.start)
    }

    /// Where each part stands in memory, with its unwind info.
    fn footprints(&self) -> impl Iterator<Item = Range<u64>> {
        let machine = &self.code.machine;
        let parts = machine.parts().zip(&self.ranges);
        parts.map(|(part, range)| {
            range.start..range.start + u64::from(machine.footprint_bytes(part))
        })
    }

    fn offset_of(&self, address: u64) -> Option<u32> {
        let mut parts = self.code.machine.parts().zip(&self.ranges);
        let (part, range) = parts.find(|(_, range)| range.contains(&address))?;
        Some(part.start + (address - range.start) as u32)
    }
}

/// What a change did to one piece of code. A change lists frees, moves, loads and then patches.
#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub kind: EventKind,
    pub code: Arc<Code>,
    /// The address and bytes of each part afterwards; none after a free.
    pub parts: Vec<(u64, Vec<u8>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EventKind {
    Free,
    Move,
    Load,
    Patch,
}

impl<'a> CodeCache<'a> {
    /// The cache uses the first `capacity_bytes` of `memory`.
    pub(crate) fn new(
        architecture: &'static dyn Architecture,
        ledger: &'a Ledger,
        memory: Memory,
        capacity_bytes: u32,
    ) -> Self {
        Self {
            architecture,
            ledger,
            function_tables: FunctionTables::new(FunctionTable::register),
            table_failure: None,
            memory,
            layout: Layout::new(capacity_bytes / ALIGNMENT_BYTES * ALIGNMENT_BYTES),
            residents: BTreeMap::new(),
            last_owners: RangeMap::new(),
            links: HashMap::new(),
            dependents: HashMap::new(),
            retired: BTreeSet::new(),
            stats: Stats::default(),
        }
    }

    /// The code that has this role now.
    pub(crate) fn linked(&self, link: Link) -> Option<&Code> {
        self.links.get(&link).map(|id| &*self.residents[id].code)
    }

    /// Code that has not been freed.
    pub(crate) fn code(&self, id: CodeId) -> Arc<Code> {
        Arc::clone(&self.residents[&id].code)
    }

    /// The address of this offset in the code that has this role now.
    pub(crate) fn address(&self, link: Link, offset: u32) -> Option<u64> {
        self.links.get(&link).map(|id| self.residents[id].address_of(offset))
    }

    /// The code that has a relocation to `link`, and whether each is up to date with it.
    fn callers(&self, link: Link) -> impl Iterator<Item = (CodeId, bool)> {
        let ids = self.dependents.get(&link).into_iter().flatten();
        ids.map(move |&id| (id, !self.residents[&id].unlinked.contains(&link)))
    }

    /// The cache's pages, if they are private and never writable while this borrow lasts.
    pub(crate) fn private_pages(&self) -> Option<&[u8]> {
        self.memory.private_pages()
    }

    pub(crate) fn dll(&self) -> Option<&DllMemory> {
        self.memory.dll()
    }

    /// Fails if a change has left code without its function table.
    pub(crate) fn check_function_tables(&mut self) -> io::Result<()> {
        self.table_failure.take().map_or(Ok(()), Err)
    }

    pub(crate) fn stats(&self) -> Stats {
        self.stats
    }
}

/// The room that each part of `code` takes when `gap_bytes` are left free after it.
pub(crate) fn block_bytes(code: &MachineCode, gap_bytes: u32) -> impl Iterator<Item = u32> {
    code.parts()
        .map(move |part| (code.footprint_bytes(part) + gap_bytes).next_multiple_of(ALIGNMENT_BYTES))
}
