//! Reads a recording file.

use std::iter;
use std::ops::Range;

use super::{
    BUILD_IDS, EVENTS, FILES, FORKS, HAS_PERIOD, HAS_REGISTER, HAS_STACK, INNER_PIDS, MAGIC,
    MAPPINGS, SAMPLES, SHARED_FILES, SUSPENDED_PIDS, SYMBOLS, THREAD_NAMES, TICKS, VERSION,
};
use crate::native::Symbol;
use crate::read::cursor::{ByteOrder, Cursor, Malformed};
use crate::read::{Damage, ReadError, check_version};
use crate::recording::{Clock, KeptFile, KeptSymbols, ThreadName, TickClock};
use crate::{Fork, Mapping, Recording, Sample, StackCopy};

const FORMAT: &str = "recording";

/// All that precedes any damage.
#[derive(Default)]
pub(crate) struct Decoded {
    /// Without its samples.
    pub(crate) recording: Recording,
    /// Where the whole samples lie, back to back, for [`decode_sample`].
    pub(crate) samples: Range<usize>,
    pub(crate) damage: Option<Damage>,
}

pub(crate) fn decode_whole(file: &[u8]) -> Result<Recording, ReadError> {
    let Decoded { mut recording, samples, damage } = decode(file)?;
    if let Some(damage) = damage {
        return Err(ReadError::damaged(FORMAT, damage));
    }
    let mut samples = Cursor::new(&file[samples], ByteOrder::Little);
    recording.samples = iter::from_fn(|| decode_sample(&mut samples).ok()).collect();
    Ok(recording.sorted())
}

pub(crate) fn decode(file: &[u8]) -> Result<Decoded, ReadError> {
    let after_magic = file.strip_prefix(MAGIC).ok_or(ReadError::wrong_kind(FORMAT, file))?;
    let mut cursor = Cursor::new(after_magic, ByteOrder::Little);
    let in_header = |why| ReadError::damaged(FORMAT, Damage::new(0, why));
    let version = cursor.u32("version").map_err(in_header)?;
    check_version(FORMAT, version, VERSION)?;
    if version < VERSION {
        return Err(ReadError::UnreleasedVersion { format: FORMAT, found: version });
    }
    let mut reader = Reader { file, cursor, decoded: Decoded::default(), item_offset: 0 };
    reader.decoded.recording.lost = reader.cursor.u64("lost count").map_err(in_header)?;
    let damage = reader.sections().and_then(|()| reader.end()).err();
    Ok(Decoded { damage: damage.map(|why| Damage::new(reader.item_offset, why)), ..reader.decoded })
}

struct Reader<'a> {
    file: &'a [u8],
    cursor: Cursor<'a>,
    decoded: Decoded,
    /// The start of what is being read.
    item_offset: usize,
}

impl Reader<'_> {
    fn begin_item(&mut self) -> usize {
        self.item_offset = self.file.len() - self.cursor.rest().len();
        self.item_offset
    }

    fn end(&mut self) -> Result<(), Malformed> {
        self.begin_item();
        if self.cursor.rest().is_empty() {
            Ok(())
        } else {
            Err(Malformed::Invalid("section's size"))
        }
    }

    fn sections(&mut self) -> Result<(), Malformed> {
        loop {
            self.begin_item();
            let (kind, size_bytes) = (self.cursor.u32("section")?, self.cursor.u64("section")?);
            let end = (self.begin_item() as u64).saturating_add(size_bytes);
            if !(SAMPLES..=SHARED_FILES).contains(&kind) {
                self.cursor.bytes(size_bytes, "section")?;
            }
            while (self.begin_item() as u64) < end {
                self.item(kind)?;
            }
            match kind {
                _ if self.item_offset as u64 > end => {
                    return Err(Malformed::Invalid("section's size"));
                }
                SAMPLES => return Ok(()),
                _ => {}
            }
        }
    }

    fn item(&mut self, kind: u32) -> Result<(), Malformed> {
        let start = self.begin_item();
        let Decoded { recording, samples, .. } = &mut self.decoded;
        let (cursor, context) = (&mut self.cursor, &mut recording.context);
        match kind {
            SAMPLES => {
                decode_sample(cursor)?;
                let first = if samples.start == samples.end { start } else { samples.start };
                *samples = first..self.file.len() - cursor.rest().len();
            }
            MAPPINGS => recording.mappings.push(mapping(cursor)?),
            FORKS => {
                let (pid, parent_pid) = (cursor.u32("fork")?, cursor.u32("fork")?);
                recording.forks.push(Fork { pid, parent_pid, time_ns: cursor.u64("fork")? });
            }
            EVENTS => context.events.push(String::from_utf8_lossy(&bytes(cursor, "event")?).into()),
            THREAD_NAMES => context.thread_names.push(thread_name(cursor)?),
            INNER_PIDS => context.inner_pids.push((cursor.u32("pid")?, cursor.u32("inner pid")?)),
            SUSPENDED_PIDS => context.suspended_pids.push(cursor.u32("pid")?),
            TICKS => context.ticks = Some(tick_clock(cursor)?),
            FILES => context.files.push(KeptFile {
                pid: cursor.u32("kept file")?,
                path: bytes(cursor, "kept file's path")?,
                contents: bytes(cursor, "kept file")?,
            }),
            SYMBOLS => context.symbols.push(symbols(cursor)?),
            SHARED_FILES => _ = context.shared_files.insert(bytes(cursor, "path")?),
            BUILD_IDS => context.add_build_id(&bytes(cursor, "path")?, &bytes(cursor, "build id")?),
            _ => return Err(Malformed::Invalid("section")),
        }
        Ok(())
    }
}

fn bytes(cursor: &mut Cursor<'_>, field: &'static str) -> Result<Vec<u8>, Malformed> {
    let size_bytes = cursor.u64(field)?;
    cursor.bytes(size_bytes, field).map(<[u8]>::to_vec)
}

fn mapping(cursor: &mut Cursor<'_>) -> Result<Mapping, Malformed> {
    let pid = cursor.u32("mapping")?;
    let mut word = || cursor.u64("mapping");
    let (time_ns, addresses, file_offset) = (word()?, word()?..word()?, word()?);
    if addresses.is_empty() {
        return Err(Malformed::Invalid("mapping's addresses"));
    }
    Ok(Mapping { pid, time_ns, addresses, file_offset, path: bytes(cursor, "mapping's path")? })
}

fn thread_name(cursor: &mut Cursor<'_>) -> Result<ThreadName, Malformed> {
    const FIELD: &str = "thread's name";
    let (pid, tid, flags) = (cursor.u32(FIELD)?, cursor.u32(FIELD)?, cursor.u32(FIELD)?);
    let (time_ns, name) = (cursor.u64(FIELD)?, bytes(cursor, FIELD)?);
    Ok(ThreadName { pid, tid, time_ns, name, is_exec: flags & 1 != 0 })
}

fn tick_clock(cursor: &mut Cursor<'_>) -> Result<TickClock, Malformed> {
    let mut word = || cursor.u64("tick clock");
    let (ticks, time_ns, tick_ns) = (word()?, word()?, f64::from_bits(word()?));
    let clock = TickClock { ticks, time_ns, tick_ns, clock: Clock::Monotonic };
    (tick_ns > 0.0).then_some(clock).ok_or(Malformed::Invalid("length of a tick"))
}

fn symbols(cursor: &mut Cursor<'_>) -> Result<KeptSymbols, Malformed> {
    let (path, count) = (bytes(cursor, "symbols")?, cursor.u64("symbols")?);
    let symbols = cursor.list(count, |symbol| {
        let offsets = symbol.u64("symbols")?..symbol.u64("symbols")?;
        Ok(Symbol { offsets, name: bytes(symbol, "symbol's name")?.into() })
    })?;
    Ok(KeptSymbols { path, symbols })
}

pub(crate) fn decode_sample(cursor: &mut Cursor<'_>) -> Result<Sample, Malformed> {
    let (pid, tid) = (cursor.u32("pid")?, cursor.u32("tid")?);
    let (flags, event) = (cursor.u16("flags")?, cursor.u16("event")?);
    let caller_count = cursor.u32("caller count")?;
    let mut sample = Sample::new(pid, tid, cursor.u64("time")?, cursor.u64("address")?);
    if flags & !(HAS_REGISTER | HAS_STACK | HAS_PERIOD) != 0 {
        return Err(Malformed::Invalid("flags"));
    }
    let mut optional = |flag, field| (flags & flag != 0).then(|| cursor.u64(field)).transpose();
    (sample.event, sample.period) = (event, optional(HAS_PERIOD, "period")?.unwrap_or(0));
    sample.register = optional(HAS_REGISTER, "register")?;
    sample.callers = cursor.words(caller_count.into(), "callers")?;
    if flags & HAS_STACK != 0 {
        let mut field = || cursor.u64("stack");
        let (stack_pointer, frame_pointer, link_register) = (field()?, field()?, field()?);
        let words = field().and_then(|count| cursor.words(count, "stack"))?;
        sample.stack = Some(StackCopy { stack_pointer, frame_pointer, link_register, words });
    }
    Ok(sample)
}
