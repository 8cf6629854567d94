//! What Intel's header and manual require of the events.

use std::collections::{HashMap, HashSet};

use super::log::{
    Event, INLINE_LOAD, LOAD, LOAD_V2, LOAD_V3, Payload, SHUTDOWN, START, UNLOAD, UPDATE,
};

const MIN_METHOD_ID: u32 = 999;
const MAX_ARCHITECTURE: u32 = 2;

/// The first event that breaks a rule, by its index, and the rule.
pub(super) fn first_violation(events: &[Event]) -> Option<(usize, &'static str)> {
    // By pid, and by how many programs the process has started.
    let mut programs: HashMap<(u32, u32), Process> = HashMap::new();
    let (mut starts, mut inlined) = (HashMap::new(), Vec::new());
    for (index, event) in events.iter().enumerate() {
        let count = starts.entry(event.pid).or_insert(0);
        let program = (event.pid, *count);
        if event.kind == START {
            *count += 1;
        } else if let Err(rule) = programs.entry(program).or_default().accept(event) {
            return Some((index, rule));
        } else if event.kind == INLINE_LOAD {
            inlined.extend(event.payload.as_ref().map(|method| (index, program, method)));
        }
    }
    // Inlined methods may come in any order, so only now is each one's parent known.
    inlined.into_iter().find_map(|(index, program, method)| {
        Some((index, programs[&program].check_nesting(method).err()?))
    })
}

#[derive(Default)]
struct Process<'a> {
    has_shut_down: bool,
    /// All that each id was ever loaded with.
    regions: HashMap<u32, Vec<&'a Payload>>,
    inlined_in: HashMap<u32, Vec<&'a Payload>>,
    inlined_ids: HashSet<u32>,
}

type Checked = Result<(), &'static str>;

fn require(holds: bool, otherwise: &'static str) -> Checked {
    holds.then_some(()).ok_or(otherwise)
}

impl<'a> Process<'a> {
    fn accept(&mut self, event: &'a Event) -> Checked {
        require(!self.has_shut_down, "it comes after the shutdown")?;
        match (event.kind, &event.payload) {
            (SHUTDOWN, payload) => {
                self.has_shut_down = true;
                require(payload.is_none(), "a shutdown must have no payload")
            }
            (LOAD | LOAD_V2 | LOAD_V3 | INLINE_LOAD, Some(method)) => {
                check_method(method)?;
                self.load(method, event.kind == INLINE_LOAD)
            }
            (UPDATE | UNLOAD, Some(part)) => {
                check_place(part)?;
                require(self.regions.contains_key(&part.id), "its method was never loaded")?;
                require(self.holds(part.id, part), "its range is not inside its method")
            }
            (LOAD..=INLINE_LOAD | LOAD_V2 | LOAD_V3, None) => Err("its payload is null"),
            _ => Err("the manual has no such event"),
        }
    }

    fn load(&mut self, method: &'a Payload, is_inlined: bool) -> Checked {
        let regions = self.regions.entry(method.id).or_default();
        if let Some(first) = regions.first() {
            let is_split = !is_inlined && !self.inlined_ids.contains(&method.id);
            require(is_split, "an inlined method must have an id of its own")?;
            let is_same_file = method.file.is_none() || method.file == first.file;
            require(is_same_file, "its source file is not that of the method's first region")?;
        }
        regions.push(method);
        if is_inlined {
            self.inlined_ids.insert(method.id);
            self.inlined_in.entry(method.parent_id).or_default().push(method);
        }
        Ok(())
    }

    fn holds(&self, id: u32, part: &Payload) -> bool {
        let part = part.addresses();
        let mut regions = self.regions.get(&id).into_iter().flatten().map(|it| it.addresses());
        regions.any(|region| region.start <= part.start && part.end <= region.end)
    }

    fn check_nesting(&self, inlined: &Payload) -> Checked {
        let mut ancestor = inlined;
        let mut seen = HashSet::from([inlined.id]);
        while self.inlined_ids.contains(&ancestor.id) {
            let regions = self.regions.get(&ancestor.parent_id);
            ancestor = regions.ok_or("its parent was never loaded")?[0];
            require(seen.insert(ancestor.id), "it is inlined in itself")?;
        }
        require(self.holds(inlined.parent_id, inlined), "its range is not inside its parent")?;
        let own = inlined.addresses();
        let others = self.inlined_in[&inlined.parent_id].iter().filter(|it| it.id != inlined.id);
        let overlaps =
            others.map(|it| it.addresses()).any(|it| it.start < own.end && own.start < it.end);
        require(!overlaps, "it overlaps another method inlined in the same parent")
    }
}

fn check_place(payload: &Payload) -> Checked {
    require(payload.id >= MIN_METHOD_ID, "its method id is below 999")?;
    require(payload.address != 0, "its address is null")?;
    require(payload.size != 0, "its size is 0")
}

fn check_method(method: &Payload) -> Checked {
    check_place(method)?;
    require(method.name.is_some(), "its name is null")?;
    require(method.lines.len() == method.line_count, "it counts lines, and their table is null")?;
    require(method.lines.is_sorted_by_key(|&(end, _)| end), "its lines' offsets do not rise")?;
    let last_end = method.lines.last().map_or(0, |&(end, _)| end);
    require(last_end <= method.size, "a line ends beyond its code")?;
    require(method.architecture <= MAX_ARCHITECTURE, "its architecture is not one of the three")
}
