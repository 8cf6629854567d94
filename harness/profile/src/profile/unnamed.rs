//! Gives the frames of code that nothing announced their functions, once all have been met.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::tables::{Frame, FrameId, Function, FunctionId, Kind};
use crate::resolve::resolver::Resolver;
use crate::resolve::timeline::Span;
use crate::resolve::unannounced::{Change, FoundFunction, View, functions_in};

/// Where there are no bytes to go by, addresses that are further apart are in different regions.
const MAX_GAP_BYTES: u64 = 256;

/// The bytes of the functions that were found.
pub(super) type FoundCode = HashMap<FunctionId, Rc<FoundFunction>>;

/// Samples with the same of these met the same code.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Place {
    view: Option<View>,
    /// The next change of its page, if that may have come first; and the time of the one sample.
    doubt: Option<(Change, u64)>,
    pid: u32,
    address: u64,
}

#[derive(Default)]
pub(super) struct Unnamed {
    /// With the time of the first sample.
    frames: HashMap<Place, (FrameId, u64)>,
}

/// An index into `Finder::functions`.
type Found = Option<usize>;

impl Unnamed {
    /// `add` makes a frame, if there is none for this code yet. Narrows `span` to times at which that holds.
    pub(super) fn frame_at(
        &mut self,
        resolver: &Resolver,
        sighting @ (pid, time_ns): (u32, u64),
        address: u64,
        span: &mut Span,
        add: impl FnOnce() -> FrameId,
    ) -> FrameId {
        let (view, doubt) = resolver
            .run
            .code
            .view_at(&resolver.run.processes.lineage, sighting, address, span)
            .unzip();
        let place = Place { view, doubt: doubt.flatten().map(|it| (it, time_ns)), pid, address };
        self.frames.entry(place).or_insert_with(|| (add(), time_ns)).0
    }

    pub(super) fn pids(&self) -> Vec<u32> {
        Vec::from_iter(std::collections::BTreeSet::from_iter(self.frames.keys().map(|it| it.pid)))
    }

    pub(super) fn finish(
        self,
        resolver: &Resolver,
        frames: &mut [Frame],
        functions: &mut Vec<Function>,
    ) -> FoundCode {
        let mut met = Vec::from_iter(self.frames);
        met.sort_unstable_by_key(|&(place, _)| place);
        let mut finder = Finder {
            resolver,
            functions: Vec::new(),
            indexes: HashMap::default(),
            recent: Vec::new(),
            sweep: None,
        };
        let found = finder.find_all(&Vec::from_iter(met.iter().map(|&(place, _)| place)));

        // Of the functions that have had one entry, the first to be sampled goes first.
        let (mut by_function, mut rest) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (&(Place { pid, address, .. }, (frame, time_ns)), found) in met.iter().zip(found) {
            match found {
                Some(index) => {
                    by_function.entry(index).or_default().push((time_ns, address, frame))
                }
                None => rest.push((pid, address, frame)),
            }
        }
        let mut by_function = Vec::from_iter(by_function);
        by_function.sort_by_cached_key(|(_, met)| met.iter().min().copied());
        let (mut code, mut counts_by_name) = (FoundCode::default(), HashMap::<_, u32>::default());
        for (index, met) in by_function {
            let found = &finder.functions[index];
            let entry = found.has_sure_entry.then(|| found.entry());
            let place =
                entry.map_or_else(|| region(met.iter().map(|it| it.1)), |it| format!("{it:#x}"));
            let name =
                match counts_by_name.entry(place.clone()).and_modify(|it| *it += 1).or_insert(1) {
                    1 => format!("[unnamed {place}]"),
                    count => format!("[unnamed {place} #{count}]"),
                };
            let id = FunctionId::push(functions, Function::unnamed(name, entry));
            for (_, address, frame) in met {
                let offset = entry.and_then(|it| (address - it).try_into().ok());
                frames[frame.index()] = Frame { function: id, offset, ..frames[frame.index()] };
            }
            code.insert(id, found.clone());
        }
        rest.sort_unstable();
        for run in rest.chunk_by(|a, b| a.0 == b.0 && b.1 - a.1 <= MAX_GAP_BYTES) {
            let name = format!("[unnamed {}]", region(run.iter().map(|it| it.1)));
            let id = FunctionId::push(functions, Function::new(name, Kind::Unnamed));
            run.iter().for_each(|(.., frame)| frames[frame.index()].function = id);
        }
        code
    }
}

fn region(addresses: impl Iterator<Item = u64> + Clone) -> String {
    format!("{:#x}-{:#x}", addresses.clone().min().unwrap_or(0), addresses.max().unwrap_or(0))
}

struct Finder<'a> {
    resolver: &'a Resolver,
    functions: Vec<Rc<FoundFunction>>,
    /// By entry and shape.
    indexes: HashMap<(u64, u64), usize>,
    /// Most changes of a page leave its sampled functions as they were. Each has the view that it was last seen in.
    recent: Vec<(View, Rc<FoundFunction>)>,
    sweep: Option<(View, Range<u64>, Vec<Rc<FoundFunction>>)>,
}

impl Finder<'_> {
    const MAX_RECENT: usize = 32;
    const MAX_SWEEP_BYTES: u64 = 1 << 20;
    /// A function that comes this near to an end of what was swept may go on past it.
    const EDGE_BYTES: u64 = 64;

    /// `places` are sorted.
    fn find_all(&mut self, places: &[Place]) -> Vec<Found> {
        let (mut found, mut sure, mut doubts) = (Vec::new(), HashSet::default(), Vec::new());
        for group in places
            .chunk_by(|a, b| (a.view, a.doubt.map(|it| it.0)) == (b.view, b.doubt.map(|it| it.0)))
        {
            let (Place { view, doubt, .. }, first) = (group[0], found.len());
            found.extend(group.iter().map(|it| self.find(view?, it.address)));
            match view.zip(doubt) {
                None => sure.extend(
                    group.iter().zip(&found[first..]).map(|(it, &found)| (found, it.address)),
                ),
                Some((view, (change, _))) => {
                    let later = Vec::from_iter(
                        group.iter().map(|it| self.find(view.after(change), it.address)),
                    );
                    doubts.push((first, group, change, later));
                }
            }
        }
        for (first, group, change, later) in doubts {
            let earlier = &mut found[first..][..group.len()];
            let fit =
                |found: Found, it: &Place| (found.is_some(), sure.contains(&(found, it.address)));
            let leanings = Vec::from_iter(group.iter().zip(earlier.iter().zip(&later)).map(
                |(it, (&old, &new))| {
                    (it.doubt.map_or(0, |it| it.1), fit(new, it).cmp(&fit(old, it)))
                },
            ));
            let changed_ns = self.time_of(change, group[0], &leanings);
            for ((old, new), (time_ns, _)) in earlier.iter_mut().zip(later).zip(leanings) {
                *old = if time_ns >= changed_ns { new.or(*old) } else { old.or(new) };
            }
        }
        found
    }

    /// When a page most likely changed. Each leaning is the time of a sample, and whether its address
    /// fits the new code better than the old.
    fn time_of(&self, change: Change, place: Place, leanings: &[(u64, std::cmp::Ordering)]) -> u64 {
        let first_new_ns =
            leanings.iter().find(|it| it.1.is_gt()).map_or(change.read_ns, |it| it.0);
        let is_old = |it: &&(u64, std::cmp::Ordering)| it.1.is_lt() && it.0 < first_new_ns;
        let last_old_ns = leanings.iter().rfind(is_old).map_or(change.unchanged_ns, |it| it.0);
        // Code that is not writable and executable at once is mapped anew just after each change.
        let memory = self.resolver.run.processes.memory_at(
            place.pid,
            first_new_ns,
            place.address,
            &mut Span::default(),
        );
        let mapped_ns = memory.map(|it| it.mapped_ns).filter(|&it| it > last_old_ns);
        mapped_ns.unwrap_or(last_old_ns.midpoint(first_new_ns.saturating_add(1)))
    }

    fn find(&mut self, view: View, address: u64) -> Found {
        let memory = &self.resolver.run.code;
        let is_there = |(seen, it): &&mut (View, Rc<FoundFunction>)| {
            let is_same = |piece @ (start, bytes): &(u64, Box<[u8]>)| {
                memory.read(view, *start..start + bytes.len() as u64).first() == Some(piece)
            };
            it.has_place(address) && (*seen == view || it.pieces.iter().all(is_same))
        };
        let function = match self.recent.iter_mut().rfind(is_there) {
            Some((seen, function)) => {
                *seen = view;
                function.clone()
            }
            None => {
                let function = self.whole_function(view, address)?;
                self.recent.drain(..self.recent.len().saturating_sub(Self::MAX_RECENT));
                self.recent.push((view, function.clone()));
                function
            }
        };
        Some(*self.indexes.entry((function.entry(), function.shape)).or_insert_with(|| {
            self.functions.push(function);
            self.functions.len() - 1
        }))
    }

    fn whole_function(&mut self, view: View, address: u64) -> Option<Rc<FoundFunction>> {
        let mut swept = view.addresses();
        loop {
            let function =
                self.sweep(view, &swept).iter().find(|it| it.has_place(address))?.clone();
            let size_bytes = swept.end - swept.start;
            let is_cut = function.entry() < swept.start + Self::EDGE_BYTES
                || function.end() + Self::EDGE_BYTES > swept.end;
            if !is_cut || size_bytes >= Self::MAX_SWEEP_BYTES {
                return Some(function);
            }
            swept = swept.start.saturating_sub(size_bytes)..swept.end + size_bytes;
        }
    }

    fn sweep(&mut self, view: View, addresses: &Range<u64>) -> &[Rc<FoundFunction>] {
        self.sweep.take_if(|it| (it.0, &it.1) != (view, addresses));
        let memory = &self.resolver.run.code;
        let sweep = || {
            let functions =
                memory.read(view, addresses.clone()).into_iter().flat_map(|(start, bytes)| {
                    functions_in(memory.instruction_set(), start, &bytes, start > addresses.start)
                });
            (view, addresses.clone(), functions.map(Rc::new).collect())
        };
        &self.sweep.get_or_insert_with(sweep).2
    }
}
