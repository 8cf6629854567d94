//! Decides where code goes, and what makes way for it. Memory is untouched until the commit.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::layout::End;
use super::{CodeCache, Resident, ReturnSlot, block_bytes};
use crate::code::{Code, CodeId, Link, Target};

/// An eviction frees one part in this many of the cache, if it can. Each has the victims' callers
/// patched, which for a large caller costs more than compiling a few functions again.
const EVICTION_SHARE: u32 = 8;

/// Changes to the cache that take effect together. No thread may run generated code meanwhile.
pub(crate) struct Change<'c, 'a, 's> {
    pub(super) cache: &'c mut CodeCache<'a>,
    pub(super) stacks: Stacks<'c, 's>,
    /// Out of the layout and without links, but still in memory.
    pub(super) freed: BTreeSet<CodeId>,
    /// Links that now lead elsewhere, or nowhere.
    pub(super) broken_links: BTreeSet<Link>,
    /// Code whose blocks were allocated or slid.
    pub(super) placed: BTreeSet<CodeId>,
    /// Code that has one more reason to have its calls linked.
    pub(super) with_new_requests: BTreeSet<CodeId>,
    /// The links of the code that had to make room.
    pub evicted: Vec<Link>,
}

/// The threads' stacks, walked only if a decision depends on them.
pub(super) struct Stacks<'c, 's> {
    walk: &'c dyn Fn(&CodeCache<'_>) -> Vec<ReturnSlot<'s>>,
    found: OnceCell<(Vec<ReturnSlot<'s>>, BTreeSet<CodeId>)>,
}

impl<'s> Stacks<'_, 's> {
    pub(super) fn return_slots(&self, cache: &CodeCache<'_>) -> &[ReturnSlot<'s>] {
        &self.found(cache).0
    }

    fn is_running(&self, cache: &CodeCache<'_>, id: CodeId) -> bool {
        self.found(cache).1.contains(&id)
    }

    fn found(&self, cache: &CodeCache<'_>) -> &(Vec<ReturnSlot<'s>>, BTreeSet<CodeId>) {
        self.found.get_or_init(|| {
            let slots = (self.walk)(cache);
            let running = slots.iter().map(|slot| slot.code).collect();
            (slots, running)
        })
    }
}

impl<'c, 'a, 's> Change<'c, 'a, 's> {
    pub(crate) fn begin(
        cache: &'c mut CodeCache<'a>,
        walk: &'c dyn Fn(&CodeCache<'_>) -> Vec<ReturnSlot<'s>>,
    ) -> Self {
        let mut change = Self {
            cache,
            stacks: Stacks { walk, found: OnceCell::new() },
            freed: BTreeSet::new(),
            broken_links: BTreeSet::new(),
            placed: BTreeSet::new(),
            with_new_requests: BTreeSet::new(),
            evicted: Vec::new(),
        };
        for id in change.cache.retired.clone() {
            change.free_if_idle(id);
        }
        change
    }

    pub(crate) fn cache(&self) -> &CodeCache<'a> {
        self.cache
    }

    pub(crate) fn broken_links(&self) -> Vec<Link> {
        self.broken_links.iter().copied().collect()
    }

    /// Places `code` under its link, which must be vacant, with `gap_bytes` free after each part.
    /// Evicts and compacts as needed. If it cannot fit even so, nothing changes.
    #[must_use]
    pub(crate) fn load(&mut self, code: &Arc<Code>, gap_bytes: u32) -> bool {
        let block_bytes: Vec<_> = block_bytes(&code.machine, gap_bytes).collect();
        if !self.make_room(block_bytes.iter().sum()) {
            return false;
        }
        let block_starts = self.allocate(code.id, &block_bytes).unwrap_or_else(|| {
            self.compact();
            self.allocate(code.id, &block_bytes).expect("compaction leaves one hole, large enough")
        });
        for link in links_from(code) {
            self.cache.dependents.entry(link).or_default().insert(code.id);
        }
        let previous = self.cache.links.insert(code.link, code.id);
        assert!(previous.is_none(), "{:?} is taken", code.link);
        self.placed.insert(code.id);
        let (code, ranges) = (Arc::clone(code), Vec::new());
        let resident = Resident { code, block_bytes, block_starts, ranges, unlinked: Vec::new() };
        self.cache.residents.insert(resident.code.id, resident);
        true
    }

    /// Notes the need in each caller that does not reach the code of `link` yet. True if there is one.
    pub(crate) fn request_linking(&mut self, link: Link) -> bool {
        let callers = self.cache.callers(link).filter(|&(_, linked)| !linked);
        let waiting: Vec<_> = callers.map(|(id, _)| id).collect();
        waiting.iter().for_each(|&id| self.request_link(id, link));
        !waiting.is_empty()
    }

    pub(super) fn request_link(&mut self, caller: CodeId, link: Link) {
        self.resident(caller).unlinked.push(link);
        self.with_new_requests.insert(caller);
    }

    /// Takes the link from its code, which is freed as soon as no frame returns to it.
    pub(crate) fn retire(&mut self, link: Link) {
        if let Some(id) = self.cache.links.remove(&link) {
            self.broken_links.insert(link);
            self.cache.retired.insert(id);
            self.free_if_idle(id);
        }
    }

    pub(crate) fn discard_optimised(&mut self, link: Link) {
        self.cache.stats.deoptimisations += 1;
        self.retire(link);
    }

    /// Moves code to a place clear of its present one, if there is such a place.
    pub(crate) fn relocate(&mut self, link: Link) {
        let Some(&id) = self.cache.links.get(&link) else { return };
        let block_bytes = self.cache.residents[&id].block_bytes.clone();
        if let Some(block_starts) = self.allocate(id, &block_bytes) {
            self.release(id);
            self.resident(id).block_starts = block_starts;
            self.placed.insert(id);
        }
    }

    /// Closes every hole. Stubs were loaded first and are never freed, so they stay put.
    pub(crate) fn compact(&mut self) {
        for ((id, part), start) in self.cache.layout.compact() {
            self.resident(id).block_starts[part] = start;
            self.placed.insert(id);
        }
    }

    /// The links of all code but stubs, oldest first.
    pub(crate) fn movable(&self) -> impl Iterator<Item = Link> {
        let residents = self.cache.residents.iter();
        residents
            .filter(|&(id, resident)| self.cache.links.get(&resident.code.link) == Some(id))
            .map(|(_, resident)| resident.code.link)
            .filter(|link| !matches!(link, Link::Stub(_)))
    }

    pub(crate) fn is_running(&self, link: Link) -> bool {
        self.cache.links.get(&link).is_some_and(|&id| self.stacks.is_running(self.cache, id))
    }

    /// Evicts the oldest idle code until `needed_bytes` are free, if that is possible at all.
    fn make_room(&mut self, needed_bytes: u32) -> bool {
        let mut free_bytes = self.cache.layout.free_bytes();
        if free_bytes >= needed_bytes {
            return true;
        }
        let wanted_bytes = needed_bytes.max(self.cache.layout.capacity_bytes() / EVICTION_SHARE);
        let mut idle = self.movable().filter(|&link| !self.is_running(link));
        let mut victims = Vec::new();
        while free_bytes < wanted_bytes
            && let Some(link) = idle.next()
        {
            free_bytes +=
                self.cache.residents[&self.cache.links[&link]].block_bytes.iter().sum::<u32>();
            victims.push(link);
        }
        drop(idle);
        if free_bytes < needed_bytes {
            return false;
        }
        for &link in &victims {
            self.retire(link);
        }
        self.evicted.append(&mut victims);
        true
    }

    fn free_if_idle(&mut self, id: CodeId) {
        if self.stacks.is_running(self.cache, id) || !self.cache.retired.remove(&id) {
            return;
        }
        self.release(id);
        self.freed.insert(id);
        for link in links_from(&Arc::clone(&self.cache.residents[&id].code)) {
            let Some(dependents) = self.cache.dependents.get_mut(&link) else { continue };
            dependents.remove(&id);
            if dependents.is_empty() {
                self.cache.dependents.remove(&link);
                // Nothing but a relocation leads to an inline cache.
                if let Link::FieldCache { .. } = link {
                    self.retire(link);
                }
            }
        }
    }

    /// All of the blocks, or none.
    fn allocate(&mut self, id: CodeId, block_bytes: &[u32]) -> Option<Vec<u32>> {
        let layout = &mut self.cache.layout;
        let wanted = block_bytes.iter().zip([End::Low, End::High]).enumerate();
        let starts: Vec<_> = wanted
            .map_while(|(part, (&bytes, end))| layout.allocate((id, part), bytes, end))
            .collect();
        if starts.len() == block_bytes.len() {
            return Some(starts);
        }
        starts.into_iter().for_each(|start| layout.release(start));
        None
    }

    fn release(&mut self, id: CodeId) {
        for &start in &self.cache.residents[&id].block_starts {
            self.cache.layout.release(start);
        }
    }

    pub(super) fn resident(&mut self, id: CodeId) -> &mut Resident {
        self.cache.residents.get_mut(&id).expect("the id is a resident's")
    }
}

fn links_from(code: &Code) -> impl Iterator<Item = Link> {
    code.machine.relocations.iter().filter_map(|relocation| match relocation.target {
        Target::Link(Link::Stub(_)) | Target::Own { .. } => None,
        Target::Link(link) => Some(link),
    })
}
