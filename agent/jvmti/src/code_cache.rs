//! What has been announced at which addresses.
//!
//! A replay repeats events and runs beside the live ones, and stubs have no unload. So an event
//! alone does not say what to announce.

use std::collections::BTreeMap;
use std::ops::Range;

use jitproof_agent::CodeId;

use crate::jvmti::MethodId;

/// A piece of generated code.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Blob {
    pub(crate) addresses: Range<u64>,
    /// `None` for a stub or the interpreter.
    pub(crate) method: Option<MethodId>,
}

/// By start address. No two overlap, so that freeing one never covers another with a tombstone.
#[derive(Default)]
pub(crate) struct CodeCache(BTreeMap<u64, (Blob, CodeId)>);

impl CodeCache {
    pub(crate) fn is_news(&self, new: &Blob) -> bool {
        let Range { start, end } = new.addresses;
        !self.overlapping(new).any(|old| match (new.method, old.method) {
            (Some(_), _) => old == new,
            // A method's unload precedes the next live event there, so this is a stale replay.
            (None, Some(_)) => true,
            // The same stub again, or the buffer that holds it.
            (None, None) => start <= old.addresses.start && old.addresses.end <= end,
        })
    }

    /// Forgets all that lies where `new` does, and returns it to be freed.
    pub(crate) fn evict(&mut self, new: &Blob) -> Vec<CodeId> {
        let starts: Vec<_> = self.overlapping(new).map(|old| old.addresses.start).collect();
        starts.iter().filter_map(|start| Some(self.0.remove(start)?.1)).collect()
    }

    /// Call [`evict`](Self::evict) first.
    pub(crate) fn insert(&mut self, blob: Blob, id: CodeId) {
        self.0.insert(blob.addresses.start, (blob, id));
    }

    /// Forgets a method's code, unless a replay has put its successor there already.
    pub(crate) fn unload(&mut self, method: MethodId, address: u64) -> Option<CodeId> {
        self.0.get(&address).filter(|(blob, _)| blob.method == Some(method))?;
        Some(self.0.remove(&address)?.1)
    }

    fn overlapping(&self, new: &Blob) -> impl Iterator<Item = &Blob> {
        let below_end = self.0.range(..new.addresses.end).rev().map(|(_, (blob, _))| blob);
        below_end.take_while(|old| old.addresses.end > new.addresses.start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stub(addresses: Range<u64>) -> Blob {
        Blob { addresses, method: None }
    }

    fn method(id: usize, addresses: Range<u64>) -> Blob {
        Blob { addresses, method: Some(MethodId(id)) }
    }

    /// Each one's id is its address.
    fn cache() -> CodeCache {
        let mut cache = CodeCache::default();
        for blob in [stub(10..20), method(1, 20..30), stub(30..40)] {
            let id = CodeId::from_bits(blob.addresses.start);
            cache.insert(blob, id);
        }
        cache
    }

    #[test]
    fn repeats_and_enclosing_buffers_are_no_news() {
        for blob in [stub(10..20), method(1, 20..30), stub(0..20), stub(22..24)] {
            assert!(!cache().is_news(&blob), "{:?}", blob.addresses);
        }
        for blob in [stub(0..10), stub(12..14), method(2, 20..30), method(1, 20..28)] {
            assert!(cache().is_news(&blob), "{:?}", blob.addresses);
        }
    }

    #[test]
    fn a_newcomer_evicts_all_that_it_touches_and_no_neighbour() {
        assert_eq!(cache().evict(&method(2, 19..30)), [20, 10].map(CodeId::from_bits));
    }

    #[test]
    fn an_unload_frees_only_its_own_method_and_only_once() {
        let mut cache = cache();
        let freed = [2, 1, 1].map(|id| cache.unload(MethodId(id), 20));
        assert_eq!(freed, [None, Some(CodeId::from_bits(20)), None]);
    }
}
