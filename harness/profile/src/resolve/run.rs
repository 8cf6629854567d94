//! A recording of either format, opened for reading: its processes, and passes over its samples.

use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::path::Path;

use foldhash::HashMap;

use super::processes::Processes;
use super::unannounced::KeptMemory;
use crate::formats::event::Event;
use crate::formats::file::{FileError, modified_ns, owner_and_inode};
use crate::formats::input::{Contents, Input};
use crate::formats::perf_data::{self, PerfData, PerfSamples};
use crate::formats::recording::{self, Bulk, Recording, Sample};
use crate::formats::{Damage, ReadError};

pub(crate) struct Run {
    /// Without its samples.
    pub(crate) recording: Recording,
    pub(crate) processes: Processes,
    pub(crate) code: KeptMemory,
    /// By `Sample::event`.
    pub(crate) events: Vec<EventTotals>,
    /// From the first sample to the last.
    pub(crate) times_ns: RangeInclusive<u64>,
    last_mapping_ns: u64,
    pub(crate) has_stack_copies: bool,
    /// All that precedes it is kept.
    pub(crate) damage: Vec<Damage>,
    /// What it has that is not shown.
    pub(crate) unused: Vec<&'static str>,
    /// When its file was last written, on the wall clock; and whose that is.
    pub(crate) file: Option<(u64, u32)>,
    samples: Samples,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct EventTotals {
    pub(crate) name: String,
    pub(crate) is_clock: bool,
    pub(crate) samples: u64,
    /// The sum of the samples' periods.
    pub(crate) period: u64,
}

enum Samples {
    Own(Bulk),
    Perf(PerfSamples),
}

/// What the first pass over the samples finds.
#[derive(Default)]
struct Survey {
    events: Vec<EventTotals>,
    first_ns_by_pid: HashMap<u32, u64>,
    last_ns: u64,
    has_stack_copies: bool,
}

impl Survey {
    fn add(&mut self, sample: &Sample) {
        let index = usize::from(sample.event);
        if self.events.len() <= index {
            self.events.resize(index + 1, EventTotals::default());
        }
        self.events[index].samples += 1;
        self.events[index].period = self.events[index].period.saturating_add(sample.period);
        let first_ns = self.first_ns_by_pid.entry(sample.pid).or_insert(u64::MAX);
        (*first_ns, self.last_ns) =
            (sample.time_ns.min(*first_ns), sample.time_ns.max(self.last_ns));
        self.has_stack_copies |= sample.stack.is_some();
    }
}

impl Run {
    /// `-` is standard input.
    pub(crate) fn open(path: &Path) -> Result<Self, FileError> {
        let open = || match path.to_str() {
            Some("-") => Self::read(Input::of_stream(io::stdin())?, None),
            _ if path.is_dir() => Err(io::Error::other("it is a folder, not a recording")),
            _ => {
                let file = File::open(path)?;
                let metadata = Some(file.metadata()?).filter(|it| it.is_file());
                Self::read(
                    Input::of(file)?,
                    metadata.map(|it| (modified_ns(&it), owner_and_inode(&it).0)),
                )
            }
        };
        let advise = |error: io::Error| match error.get_ref().and_then(|it| it.downcast_ref()) {
            Some(ReadError::WrongKind { .. }) => io::Error::new(
                error.kind(),
                format!("{error}; make one with `jitproof record` or `perf record -k mono`"),
            ),
            _ => error,
        };
        open().map_err(advise).map_err(FileError::at(path))
    }

    /// The time of its last sample or mapping. Short threads can end before their first sample.
    pub(crate) fn last_seen_ns(&self) -> u64 {
        self.last_mapping_ns.max(*self.times_ns.end())
    }

    fn read(mut input: Input, file: Option<(u64, u32)>) -> io::Result<Self> {
        let (packing_damage, mut survey) = (input.damage.take(), Survey::default());
        let visit = |sample: &mut Sample| survey.add(sample);
        let (recording, samples, mut damage, unused) = match perf_data::byte_order(&input.start(8))
        {
            Some(order) => {
                let PerfData { recording, samples, damage, unused } =
                    perf_data::read(input, order, visit)?;
                (recording, Samples::Perf(samples), damage, unused)
            }
            None => {
                let (recording, bulk, damage) = recording::open(input, visit)?;
                (recording, Samples::Own(bulk), Vec::from_iter(damage), Vec::new())
            }
        };
        damage.extend(packing_damage);
        let mut recording = recording.sorted();
        let Survey { mut events, first_ns_by_pid, last_ns, has_stack_copies } = survey;
        let names = &recording.context.events;
        events.resize(events.len().max(names.len()).max(1), EventTotals::default());
        for (index, event) in events.iter_mut().enumerate() {
            event.name = names.get(index).map_or("samples", String::as_str).into();
            event.is_clock =
                EventTotals::without_modifiers(&event.name).parse().is_ok_and(Event::is_clock);
        }
        let first_ns = first_ns_by_pid.values().copied().min().unwrap_or(0);
        let wall_offset_ns = recording.context.wall_offset_ns;
        let changed_by_ns = |mapped_ns: u64| match wall_offset_ns {
            Some(offset_ns) => {
                offset_ns.saturating_add(if mapped_ns == 0 { first_ns } else { mapped_ns })
            }
            None => file.map_or(u64::MAX, |(modified_ns, _)| modified_ns),
        };
        let processes = Processes::new(&mut recording, first_ns_by_pid, changed_by_ns);
        let code = KeptMemory::new(std::mem::take(&mut recording.context.code), &processes.lineage);
        let times_ns = first_ns..=last_ns;
        let last_mapping_ns = recording.mappings.iter().map(|it| it.time_ns).max().unwrap_or(0);
        Ok(Self {
            recording,
            processes,
            code,
            events,
            times_ns,
            last_mapping_ns,
            has_stack_copies,
            damage,
            unused,
            file,
            samples,
        })
    }

    /// Not in the order of time. What `visit` does to a sample is forgotten.
    pub(crate) fn for_each_sample(&self, visit: impl FnMut(&mut Sample)) {
        match &self.samples {
            Samples::Own(bulk) => bulk.for_each_sample(visit),
            Samples::Perf(samples) => samples.for_each(visit),
        }
    }

    /// Those of a file that the recording kept.
    pub(crate) fn contents(&self, number: u32) -> Box<dyn Contents + '_> {
        match &self.samples {
            Samples::Own(bulk) => bulk.contents(number),
            Samples::Perf(_) => Box::new(&[][..]),
        }
    }

    pub(crate) fn contents_bytes(&self, number: u32) -> u64 {
        if let Samples::Own(bulk) = &self.samples { bulk.contents_bytes(number) } else { 0 }
    }

    /// `None` unless the recording says how its clock stands to the wall clock.
    pub(crate) fn wall_ns(&self, time_ns: u64) -> Option<u64> {
        Some(self.recording.context.wall_offset_ns?.saturating_add(time_ns))
    }

    /// Takes the recording's file to have been written just after its last sample.
    pub(crate) fn estimated_wall_ns(&self, time_ns: u64) -> Option<u64> {
        Some(self.file?.0.saturating_sub(self.times_ns.end().saturating_sub(time_ns)))
    }
}

impl EventTotals {
    /// perf writes `cycles:u` or `cycles/period=9/`.
    pub(crate) fn without_modifiers(name: &str) -> &str {
        name.split([':', '/']).next().unwrap_or(name)
    }
}
