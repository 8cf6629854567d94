//! Finds the tenancy around an address and a time.
//!
//! This is an interval tree on addresses. A node keeps the tenancies that cover its centre, and
//! passes the rest to its children. Those that it keeps share an address, so they cannot share a
//! time, and one binary search finds the only candidate. Each tenancy is stored once, however
//! often its addresses are reused.

use std::cell::Cell;
use std::ops::Range;

use super::replay::Tenancy;
use super::span::Span;

#[derive(Debug)]
pub(super) struct Index {
    tenancies: Vec<Tenancy>,
    /// Their `first_ns` again, so that a search by time touches few cache lines.
    first_times_ns: Vec<u64>,
    nodes: Vec<Node>,
    root: Option<usize>,
}

#[derive(Debug)]
struct Node {
    centre: u64,
    /// A run of `Index::tenancies`, sorted by time.
    covering: Range<usize>,
    /// All that they cover. Most queries are outside it, and need not look at them.
    addresses: Range<u64>,
    /// How many had begun at the last query. Samples mostly come in the order of time.
    begun: Cell<usize>,
    below: Option<usize>,
    above: Option<usize>,
}

impl Index {
    pub(super) fn new(tenancies: Vec<Tenancy>) -> Self {
        let all = 0..tenancies.len();
        let mut index =
            Self { tenancies, first_times_ns: Vec::new(), nodes: Vec::new(), root: None };
        index.root = index.build(all);
        index.first_times_ns = index.tenancies.iter().map(|tenancy| tenancy.first_ns).collect();
        index
    }

    /// The centre is the median start, so neither child gets more than half.
    fn build(&mut self, run: Range<usize>) -> Option<usize> {
        if run.is_empty() {
            return None;
        }
        let tenancies = &mut self.tenancies[run.clone()];
        let centre = tenancies.select_nth_unstable_by_key(run.len() / 2, |t| t.start).1.start;
        let below_len = move_to_front(tenancies, |tenancy| tenancy.end <= centre);
        let rest = &mut tenancies[below_len..];
        let covering_len = move_to_front(rest, |tenancy| tenancy.start <= centre);
        rest[..covering_len].sort_unstable_by_key(|tenancy| tenancy.first_ns);
        let widen = |all: Range<u64>, it: &Tenancy| all.start.min(it.start)..all.end.max(it.end);
        let addresses = rest[..covering_len].iter().fold(centre..centre, widen);

        let covering = run.start + below_len..run.start + below_len + covering_len;
        let below = self.build(run.start..covering.start);
        let above = self.build(covering.end..run.end);
        self.nodes.push(Node { centre, covering, addresses, begun: Cell::new(0), below, above });
        Some(self.nodes.len() - 1)
    }

    /// Narrows `span` to times at which the answer is the same.
    pub(super) fn find(&self, time_ns: u64, address: u64, span: &mut Span) -> Option<&Tenancy> {
        let (mut next, mut empty_span) = (self.root, Span::default());
        while let Some(node) = next.map(|index| &self.nodes[index]) {
            if node.addresses.contains(&address) {
                let times_ns = &self.first_times_ns[node.covering.clone()];
                let has_begun = |&first_ns: &u64| first_ns <= time_ns;
                let (before, after) = times_ns.split_at(node.begun.get());
                if !before.last().is_none_or(has_begun) || after.first().is_some_and(has_begun) {
                    node.begun.set(times_ns.partition_point(has_begun));
                }
                let begun = node.begun.get();
                let latest = self.tenancies[node.covering.start..][..begun].last();
                if let Some(it) = latest
                    .filter(|it| time_ns <= it.last_ns && (it.start..it.end).contains(&address))
                {
                    span.narrow(it.first_ns, it.last_ns);
                    return Some(it);
                }
                let since_ns = latest.map_or(0, |it| {
                    if time_ns > it.last_ns { it.last_ns + 1 } else { it.first_ns }
                });
                empty_span.narrow(
                    since_ns,
                    times_ns.get(begun).map_or(u64::MAX, |first_ns| first_ns - 1),
                );
            }
            next = if address < node.centre { node.below } else { node.above };
        }
        span.narrow_to(empty_span);
        None
    }
}

/// Returns how many were moved.
fn move_to_front(tenancies: &mut [Tenancy], belongs: impl Fn(&Tenancy) -> bool) -> usize {
    let mut moved = 0;
    for at in 0..tenancies.len() {
        if belongs(&tenancies[at]) {
            tenancies.swap(moved, at);
            moved += 1;
        }
    }
    moved
}
