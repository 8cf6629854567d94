//! perf.data: `tools/perf/Documentation/perf.data-file-format.txt` in Linux.
//!
//! The `linux-perf-data` crate reserves memory by length fields, and gives nothing of a file that
//! is cut short. Tests hold this reader against perf itself. Records are left in the file's order, which is
//! not that of time.

mod events;
mod header;

use std::io::Read;
use std::ops::Range;

use foldhash::HashMap;

use self::events::Events;
pub(crate) use self::events::without_kind_of_core;
use self::header::{Description, Header};
use super::cursor::{ByteOrder, Cursor, Malformed};
use super::input::Input;
use super::perf_event::{
    Frame, HEADER_BYTES, PERF_RECORD_LOST_SAMPLES, PERF_RECORD_SAMPLE, use_user_chain,
};
use super::recording::{Clock, Recording, Sample, TickClock};
use super::unpack::unpack;
use super::window::Window;
use super::{Damage, ReadError};

const FORMAT: &str = "perf.data";

const PERF_RECORD_CALLCHAIN_DEFERRED: u32 = 22;
/// The first of the types that perf adds to the kernel's.
const PERF_RECORD_HEADER_ATTR: u32 = 64;
const PERF_RECORD_HEADER_TRACING_DATA: u32 = 66;
const PERF_RECORD_HEADER_BUILD_ID: u32 = 67;
const PERF_RECORD_AUXTRACE_INFO: u32 = 70;
const PERF_RECORD_AUXTRACE: u32 = 71;
const PERF_RECORD_TIME_CONV: u32 = 79;
const PERF_RECORD_HEADER_FEATURE: u32 = 80;
const PERF_RECORD_COMPRESSED: u32 = 81;
const PERF_RECORD_COMPRESSED2: u32 = 83;

pub(crate) fn byte_order(file: &[u8]) -> Option<ByteOrder> {
    match file.first_chunk()? {
        b"PERFILE2" => Some(ByteOrder::Little),
        b"2ELIFREP" => Some(ByteOrder::Big),
        _ => None,
    }
}

/// The samples of a file, which are parsed again for each use.
pub(crate) struct PerfSamples {
    file: Input,
    /// As far as they are sound.
    records: Range<u64>,
    /// Those that `perf record -z` compressed, likewise.
    unpacked_records: Vec<u8>,
    order: ByteOrder,
    events: Events,
    /// By their cookies.
    deferred_chains: HashMap<u64, Vec<u64>>,
}

impl PerfSamples {
    pub(crate) fn for_each(&self, mut visit: impl FnMut(&mut Sample)) {
        let mut sample = Sample::default();
        for records in
            [window_on(&self.file, &self.records), Window::new(&*self.unpacked_records, 0)]
        {
            _ = walk(records, self.order, |frame| {
                if frame.kind == PERF_RECORD_SAMPLE {
                    let cookie = read_sample(&self.events, frame, &mut sample)?;
                    if let Some(chain) = cookie.and_then(|it| self.deferred_chains.get(&it)) {
                        sample.callers.clone_from(chain);
                        use_user_chain(&mut sample);
                    }
                    visit(&mut sample);
                }
                Ok(())
            });
        }
    }
}

pub(crate) struct PerfData {
    /// Without its samples.
    pub(crate) recording: Recording,
    pub(crate) samples: PerfSamples,
    pub(crate) damage: Vec<Damage>,
    /// What it has that is not shown.
    pub(crate) unused: Vec<&'static str>,
}

/// Gives each sample to `visit`, though without any call chain that is deferred.
pub(crate) fn read(
    file: Input,
    order: ByteOrder,
    mut visit: impl FnMut(&mut Sample),
) -> Result<PerfData, ReadError> {
    let refuse = |why: &dyn std::fmt::Display| ReadError::damaged(FORMAT, Damage::new(0, why));
    let mut reader = Reader::default();
    let header =
        Header::read(&file, order, &mut reader.description.events).map_err(|why| refuse(&why))?;
    if header.is_of_folder() {
        let why = "its samples are in other files; record without `--threads`, or join them with \
                   `perf inject -i FOLDER -o FILE`";
        return Err(refuse(&why));
    }

    let (mut records, mut damage) = (header.records.clone(), Vec::new());
    let mut features = Ok(());
    if !header.is_unfinished && !header.is_cut_short {
        features = header.read_features(&file, order, &mut reader.description);
    }
    let end = records.end as usize;
    match walk(window_on(&file, &records), order, |frame| reader.read_record(frame, &mut visit)) {
        Err((offset, why)) => {
            records.end = offset as u64;
            damage.push(Damage::new(offset, format_args!("{why}; the rest is not read")));
        }
        Ok(()) if header.is_unfinished => {
            damage.push(Damage::new(end, "perf has not finished the file, or was killed"))
        }
        Ok(()) if header.is_cut_short => damage.push(Damage::new(end, "the file is cut short")),
        Ok(()) => damage.extend(features.err().map(|why| Damage::new(end, why))),
    }

    // The pieces are one zstd stream, which perf never ends. So its ending early is no damage.
    let packed = std::mem::take(&mut reader.packed);
    let mut unpacked_records = match unpack(&packed) {
        Err(ReadError::Damaged { damage, .. }) => return Err(refuse(&damage.message)),
        result => result?.contents.into_owned(),
    };
    let unpacked = Window::new(&*unpacked_records, 0);
    if let Err((sound_bytes, why)) =
        walk(unpacked, order, |frame| reader.read_record(frame, &mut visit))
    {
        unpacked_records.truncate(sound_bytes);
        let message = format_args!("{why}, {sound_bytes} bytes into the compressed records");
        damage.push(Damage::new(records.start as usize, message));
    }

    let unused = reader.unused();
    let Reader { mut recording, description, lost_samples, deferred_chains, .. } = reader;
    let Description { events, build_ids, wall_offset_ns } = description;
    recording.add_build_ids(build_ids);
    // The same loss can be reported in both ways.
    recording.lost = recording.lost.max(lost_samples);
    let context = &mut recording.context;
    (context.events, context.clock, context.wall_offset_ns) =
        (events.joined_names.clone(), events.clock, wall_offset_ns);
    let samples = PerfSamples { file, records, unpacked_records, order, events, deferred_chains };
    Ok(PerfData { recording, samples, damage, unused })
}

fn window_on<'a>(file: &'a Input, records: &Range<u64>) -> Window<'a> {
    Window::new(
        file.starting_at(records.start).take(records.end - records.start),
        records.start as usize,
    )
}

/// An error has the offset of the damage. Zeros at the end are none.
fn walk(
    mut records: Window<'_>,
    order: ByteOrder,
    mut visit: impl FnMut(&Frame<'_>) -> Result<(), Malformed>,
) -> Result<(), (usize, Malformed)> {
    let mut read_one = |rest: &[u8]| {
        let frame = Frame::take(&mut Cursor::new(rest, order))?;
        // Some of perf's own records are followed by data that their size leaves out.
        let extra_bytes = match frame.kind {
            PERF_RECORD_HEADER_TRACING_DATA => frame.body.clone().u32("size")?.into(),
            PERF_RECORD_AUXTRACE => frame.body.clone().u64("size")?,
            _ => 0,
        };
        visit(&frame)
            .map(|()| (usize::from(HEADER_BYTES) + frame.body.rest().len(), extra_bytes as usize))
    };
    loop {
        let offset = records.offset();
        match read_one(records.peek(u16::MAX.into())) {
            Ok((size_bytes, extra_bytes)) => {
                records.pass(size_bytes);
                if extra_bytes > 0 && records.pass_with(extra_bytes, |_| {}) < extra_bytes {
                    return Err((offset, Malformed::CutShort("trace data")));
                }
            }
            Err(_) if records.pass_rest().1 && records.error.is_none() => return Ok(()),
            Err(why) => return Err((offset, why)),
        }
    }
}

fn read_sample(
    events: &Events,
    frame: &Frame<'_>,
    sample: &mut Sample,
) -> Result<Option<u64>, Malformed> {
    let (layout, event) = events.of(frame)?;
    sample.event = event;
    layout.read_sample(frame, sample)
}

#[derive(Default)]
struct Reader {
    recording: Recording,
    description: Description,
    lost_samples: u64,
    deferred_chains: HashMap<u64, Vec<u64>>,
    has_trace: bool,
    packed: Vec<u8>,
    /// Kept for its allocations.
    sample: Sample,
}

impl Reader {
    fn read_record(
        &mut self,
        frame: &Frame<'_>,
        visit: impl FnOnce(&mut Sample),
    ) -> Result<(), Malformed> {
        let (mut body, events) = (frame.body.clone(), &mut self.description.events);
        match frame.kind {
            PERF_RECORD_SAMPLE => {
                read_sample(events, frame, &mut self.sample)?;
                visit(&mut self.sample);
            }
            PERF_RECORD_LOST_SAMPLES => {
                self.lost_samples = self.lost_samples.saturating_add(body.u64("lost count")?)
            }
            PERF_RECORD_CALLCHAIN_DEFERRED => {
                let (cookie, count) = (body.u64("cookie")?, body.u64("call chain")?);
                self.deferred_chains.insert(cookie, body.words(count, "call chain")?);
            }
            ..PERF_RECORD_HEADER_ATTR => {
                events.of(frame)?.0.add_record(frame, &mut self.recording)?
            }
            PERF_RECORD_HEADER_ATTR => {
                events.add(&mut body)?;
                events.add_ids(body);
            }
            PERF_RECORD_HEADER_BUILD_ID => self.description.read_build_id(frame)?,
            PERF_RECORD_HEADER_FEATURE => {
                self.description.read_feature(body.u64("feature")?, body)?
            }
            PERF_RECORD_AUXTRACE_INFO | PERF_RECORD_AUXTRACE => self.has_trace = true,
            PERF_RECORD_TIME_CONV => {
                let mut word = || body.u64("clock conversion");
                let (shift, multiplier, time_ns) = (word()?, word()?, word()?);
                let tick_ns = multiplier as f64 / (shift as f64).exp2();
                let clock = TickClock { ticks: 0, time_ns, tick_ns, clock: Clock::Perf };
                self.recording.context.ticks = (tick_ns > 0.0).then_some(clock);
            }
            PERF_RECORD_COMPRESSED => self.packed.extend(body.rest()),
            PERF_RECORD_COMPRESSED2 => {
                let size_bytes = body.u64("compressed size")?;
                self.packed.extend(body.bytes(size_bytes, "compressed records")?);
            }
            _ => {}
        }
        Ok(())
    }

    fn unused(&self) -> Vec<&'static str> {
        let events = &self.description.events;
        let all = [
            (
                events.has_counted_group(),
                "of a group of events, only the leader is shown; record without `:S` to see each",
            ),
            (
                events.has_branch_history(),
                "its branch stacks are not used, but only the addresses that were sampled",
            ),
            (
                self.has_trace,
                "its trace data is not used; `perf inject --itrace` makes samples of it",
            ),
        ];
        all.into_iter().filter(|&(is_there, _)| is_there).map(|(_, why)| why).collect()
    }
}
