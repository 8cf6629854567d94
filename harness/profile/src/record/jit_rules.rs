//! The unwind rules of the code that a process has now. Code without any takes no memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use rangemap::RangeMap;

use crate::formats::unwind::{Frame, Rule, frame_at};

pub(super) enum Change {
    /// Only a journal's code has an id.
    Load { id: Option<u64>, ranges: Vec<Range<u64>>, rules: Box<[Rule]> },
    /// With no ranges, it is a free.
    Move(u64, Vec<Range<u64>>),
    /// Of the code at this address.
    MoveFrom(u64, Range<u64>),
}

#[derive(Clone)]
struct Placed {
    /// An address less this is an offset in the code.
    origin: u64,
    rules: Rc<[Rule]>,
}

impl PartialEq for Placed {
    fn eq(&self, other: &Self) -> bool {
        self.origin == other.origin && Rc::ptr_eq(&self.rules, &other.rules)
    }
}

impl Eq for Placed {}

type Ranges = Vec<Range<u64>>;

#[derive(Default)]
pub(super) struct JitRules {
    /// A forked child shares it until either changes it.
    placed: Rc<RangeMap<u64, Placed>>,
    by_id: HashMap<u64, (Rc<[Rule]>, Ranges)>,
    /// Files are read ahead of the samples. By their times, and then in the order of reading.
    waiting: BTreeMap<(u64, u64), Change>,
    change_count: u64,
    /// What is dated earlier is of another program.
    since_ns: u64,
}

impl JitRules {
    pub(super) fn inherited(&self) -> Self {
        Self { placed: self.placed.clone(), ..Self::default() }
    }

    pub(super) fn fall_back_on(&mut self, inherited: Self) {
        if self.placed.is_empty() {
            self.placed = inherited.placed;
        }
    }

    /// A time of 0 is now.
    pub(super) fn add(&mut self, time_ns: u64, change: Change) {
        self.change_count += 1;
        if time_ns == 0 || time_ns >= self.since_ns {
            self.waiting.insert((time_ns, self.change_count), change);
        }
    }

    pub(super) fn advance(&mut self, time_ns: u64) {
        while let Some(next) = self.waiting.first_entry().filter(|it| it.key().0 <= time_ns) {
            match next.remove() {
                Change::Load { id, ranges, rules } => {
                    let rules = (!rules.is_empty()).then(|| Rc::from(rules));
                    self.place(&ranges, rules.as_ref());
                    self.by_id.extend(id.zip(rules).map(|(id, rules)| (id, (rules, ranges))));
                }
                Change::Move(id, ranges) => {
                    let (rules, from) = self.by_id.remove(&id).unzip();
                    from.into_iter().flatten().for_each(|range| self.vacate(range, rules.as_ref()));
                    self.place(&ranges, rules.as_ref());
                    self.by_id.extend(
                        rules.filter(|_| !ranges.is_empty()).map(|rules| (id, (rules, ranges))),
                    );
                }
                Change::MoveFrom(address, to) => {
                    let rules = self
                        .placed
                        .get(&address)
                        .filter(|it| it.origin == address)
                        .map(|it| it.rules.clone());
                    self.vacate(address..address.saturating_add(to.end - to.start), rules.as_ref());
                    self.place(&[to], rules.as_ref());
                }
            }
        }
    }

    pub(super) fn exec(&mut self, time_ns: u64) {
        self.advance(time_ns);
        ((self.placed, self.by_id), self.since_ns) = (Default::default(), time_ns);
    }

    pub(super) fn frame_at(&self, address: u64) -> Option<Frame> {
        let placed = self.placed.get(&address)?;
        frame_at(&placed.rules, address.wrapping_sub(placed.origin))
    }

    fn place(&mut self, ranges: &[Range<u64>], rules: Option<&Rc<[Rule]>>) {
        let mut offset = 0;
        for range in ranges.iter().filter(|range| !range.is_empty()) {
            let origin = range.start.wrapping_sub(offset);
            match rules {
                Some(rules) => Rc::make_mut(&mut self.placed)
                    .insert(range.clone(), Placed { origin, rules: rules.clone() }),
                None if self.placed.overlaps(range) => {
                    Rc::make_mut(&mut self.placed).remove(range.clone())
                }
                None => {}
            }
            offset += range.end - range.start;
        }
    }

    /// Other code may have taken the place.
    fn vacate(&mut self, range: Range<u64>, rules: Option<&Rc<[Rule]>>) {
        let own = self
            .placed
            .overlapping(&range)
            .filter(|(_, it)| rules.is_some_and(|rules| Rc::ptr_eq(rules, &it.rules)));
        for range in Vec::from_iter(own.map(|(range, _)| range.clone())) {
            Rc::make_mut(&mut self.placed).remove(range);
        }
    }
}
