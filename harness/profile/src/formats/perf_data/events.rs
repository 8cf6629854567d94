//! The events of a perf.data, and which of them a record is of.

use foldhash::HashMap;

use crate::formats::cursor::{ByteOrder, Cursor, Malformed};
use crate::formats::event::Event;
use crate::formats::perf_event::{Frame, Layout, PERF_SAMPLE_TIME, RegisterNumbers};
use crate::formats::recording::Clock;

/// Each gets a column, so a file cannot be let ask for millions.
const MAX_EVENTS: usize = 1024;
/// The size of `perf_event_attr` up to its `clockid`. Older versions are shorter.
const ATTRIBUTES_BYTES: usize = 96;
const CLOCK_MONOTONIC: i32 = 1;
const HARDWARE: u32 = 0;
const DUMMY: (u32, u64) = (1, 9);

#[derive(Default)]
pub(crate) struct Events {
    layouts: Vec<Layout>,
    /// Each one's name, and whether it is for one kind of core.
    names: Vec<(String, bool)>,
    /// The names with those of each kind of core joined, and each event's place among them.
    pub(super) joined_names: Vec<String>,
    joined_indexes: Vec<u16>,
    pub(super) clock: Clock,
    index_by_id: HashMap<u64, u16>,
    registers: Option<RegisterNumbers>,
}

impl Events {
    /// `attributes` starts with a `perf_event_attr`. What follows that is left in it.
    pub(super) fn add(&mut self, attributes: &mut Cursor<'_>) -> Result<(), Malformed> {
        const FIELD: &str = "event's attributes";
        if self.layouts.len() == MAX_EVENTS {
            return Err(Malformed::Invalid("number of events, which may be 1,024 at most"));
        }
        let mut start = attributes.clone();
        let (kind, size_bytes) = (start.u32(FIELD)?, start.u32(FIELD)?.max(64));
        let mut padded = attributes.bytes(size_bytes.into(), FIELD)?.to_vec();
        padded.resize(ATTRIBUTES_BYTES, 0);
        let mut fields = Cursor::new(&padded[8..], attributes.order());
        let [
            config,
            period,
            sample_type,
            read_format,
            flags,
            _,
            _,
            _,
            branch_sample_type,
            register_mask,
        ] = fields.words(10, FIELD)?.try_into().expect("ten were read");
        let (_stack_bytes, clock_id) = (fields.u32(FIELD)?, fields.i32(FIELD)?);
        // They are C bit-fields, which start at the other end on a big-endian machine.
        let flags = if fields.order() == ByteOrder::Big { flags.reverse_bits() } else { flags };
        let [has_frequency, has_trailers, has_clock_id] =
            [10, 18, 25].map(|bit| flags >> bit & 1 == 1);

        let layout = Layout {
            sample_type,
            read_format,
            branch_sample_type,
            register_mask,
            registers: None,
            has_trailers,
            period: if has_frequency { 0 } else { period },
        };
        if self.layouts.is_empty() {
            self.clock = match (layout.has(PERF_SAMPLE_TIME), has_clock_id, clock_id) {
                (true, true, CLOCK_MONOTONIC) => Clock::Monotonic,
                (true, false, _) => Clock::Perf,
                _ => Clock::Other,
            };
        }
        // The upper half of a hardware event's number says which kind of core it is for.
        let number = if kind == HARDWARE { config & 0xffff_ffff } else { config };
        let known = Event::ALL.iter().find(|event| event.perf_numbers() == (kind, number));
        let name = match known {
            Some(event) => event.name().into(),
            None if (kind, config) == DUMMY => "dummy".into(),
            None => format!("event-{kind}-{config:#x}"),
        };
        self.names.push((name, number != config));
        self.layouts.push(layout);
        self.join_kinds_of_core();
        Ok(())
    }

    /// They are those of the event that was added last.
    pub(super) fn add_ids(&mut self, mut ids: Cursor<'_>) {
        let index = self.layouts.len().saturating_sub(1) as u16;
        while let Ok(id) = ids.u64("id") {
            self.index_by_id.insert(id, index);
        }
    }

    pub(super) fn has_counted_group(&self) -> bool {
        self.layouts.iter().filter(|layout| layout.reads_group()).count() > 1
    }

    pub(super) fn has_branch_history(&self) -> bool {
        self.layouts.iter().any(Layout::has_branch_history)
    }

    /// They are perf's own, in the order of the events.
    pub(super) fn set_names(&mut self, names: Vec<String>) {
        for (known, name) in self.names.iter_mut().zip(names) {
            *known = (name, known.1);
        }
        self.join_kinds_of_core();
    }

    fn join_kinds_of_core(&mut self) {
        let mut index_by_name = HashMap::default();
        (self.joined_names, self.joined_indexes) = Default::default();
        for (name, is_for_one_kind) in &self.names {
            let next = self.joined_names.len() as u16;
            let common =
                without_kind_of_core(name).or_else(|| is_for_one_kind.then(|| name.clone()));
            let index = common.clone().map_or(next, |it| *index_by_name.entry(it).or_insert(next));
            match common.filter(|_| index != next) {
                Some(common) => self.joined_names[usize::from(index)] = common,
                None => self.joined_names.push(name.clone()),
            }
            self.joined_indexes.push(index);
        }
    }

    /// `name` is as `uname -m` has it.
    pub(super) fn set_machine(&mut self, name: &[u8]) {
        self.registers = match name {
            b"x86_64" => Some(RegisterNumbers::X86_64),
            b"aarch64" | b"arm64" => Some(RegisterNumbers::AARCH64),
            _ => None,
        };
    }

    /// A record's layout, and its event's index in `joined_names`.
    pub(super) fn of(&self, frame: &Frame<'_>) -> Result<(Layout, u16), Malformed> {
        let index = match &self.layouts[..] {
            [] => return Err(Malformed::Invalid("order of the records: no event precedes this")),
            [_] => 0,
            // Records that perf made up have no id.
            [first, ..] => {
                first.id_in(frame).and_then(|id| self.index_by_id.get(&id)).map_or(0, |&it| it)
            }
        };
        let layout = Layout { registers: self.registers, ..self.layouts[usize::from(index)] };
        Ok((layout, self.joined_indexes[usize::from(index)]))
    }
}

/// `cycles:P` for `cpu_atom/cycles/P`, and likewise for the other cores of hybrid CPUs.
pub(crate) fn without_kind_of_core(name: &str) -> Option<String> {
    let (unit, rest) = name.split_once('/')?;
    ["cpu_", "armv8_", "armv9_", "apple_"].iter().find(|it| unit.starts_with(*it))?;
    let (event, modifiers) = rest.rsplit_once('/')?;
    let event = event.split(',').next().filter(|it| !it.contains('=')).unwrap_or(event);
    Some(if modifiers.is_empty() { event.into() } else { format!("{event}:{modifiers}") })
}
