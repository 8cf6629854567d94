//! Finds all the names that an address ever had, for when times are missing or do not help.

use std::iter::successors;
use std::ops::Range;

use foldhash::HashMap;
use iset::IntervalMap;

use super::code::Resolved;
use super::history::{CodeId, History, Placement, with_offsets};

#[derive(Debug)]
struct Placed {
    addresses: Range<u64>,
    code: CodeId,
    /// The offset in the code of the first address.
    offset: u64,
    /// It stands for several codes of one name that overlap.
    is_joined: bool,
}

#[derive(Debug)]
pub(super) struct Untimed {
    /// Sorted by their addresses. Those of one name do not overlap, so a query meets each name once.
    placed: Vec<Placed>,
    /// The run of `placed` that has just these addresses.
    runs: IntervalMap<u64, Range<usize>>,
}

impl Untimed {
    pub(super) fn new(placements: &[Placement], history: &History) -> Self {
        let each = with_offsets(placements.iter()).filter(|(it, _)| !it.addresses.is_empty());
        let each = each.filter_map(|(it, offset)| {
            Some(Placed {
                addresses: it.addresses.clone(),
                code: it.code?,
                offset,
                is_joined: false,
            })
        });
        let mut each: Vec<_> = each.collect();
        each.sort_by_key(|it| it.addresses.start);
        let (mut placed, mut last_by_name) = (Vec::<Placed>::new(), HashMap::default());
        for next in each {
            let last = last_by_name.entry(&history.code(next.code).name).or_insert(placed.len());
            match placed.get_mut(*last).filter(|it| it.addresses.end > next.addresses.start) {
                Some(it) => {
                    (it.addresses.end, it.is_joined) =
                        (it.addresses.end.max(next.addresses.end), true)
                }
                None => {
                    *last = placed.len();
                    placed.push(next);
                }
            }
        }
        placed.sort_by_key(|it| (it.addresses.start, it.addresses.end));
        let runs = placed.chunk_by(|a, b| a.addresses == b.addresses).scan(0, |next, run| {
            *next += run.len();
            Some((run[0].addresses.clone(), *next - run.len()..*next))
        });
        Self { runs: IntervalMap::from_sorted(runs), placed }
    }

    /// The addresses around `address` that have its first name, with no gap.
    pub(super) fn run_around(&self, address: u64, history: &History) -> Option<Range<u64>> {
        let at =
            |address| self.runs.values_overlap(address).flat_map(|run| &self.placed[run.clone()]);
        let first = at(address).next()?;
        let like = |address| {
            at(address).find(|it| history.code(it.code).name == history.code(first.code).name)
        };
        let before =
            successors(Some(first), |it| like(it.addresses.start.checked_sub(1)?)).last()?;
        let after = successors(Some(first), |it| like(it.addresses.end)).last()?;
        Some(before.addresses.start..after.addresses.end)
    }

    pub(super) fn at<'a>(
        &'a self,
        address: u64,
        history: &'a History,
    ) -> impl Iterator<Item = (Resolved<'a>, bool)> {
        let placed = self.runs.values_overlap(address).flat_map(|run| &self.placed[run.clone()]);
        placed.map(move |it| {
            (
                Resolved::new(history.code(it.code), it.offset + (address - it.addresses.start)),
                !it.is_joined,
            )
        })
    }
}
