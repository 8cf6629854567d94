//! Version 3: sections that were written at the end of a recording, with the samples last.

use foldhash::{HashMap, HashSet};

use super::blocks::FILE_HEADER_BYTES;
use super::{
    Clock, Fork, KeptFile, KeptModule, Mapping, ProcessFacts, Recording, Sample, StackCopy,
    ThreadChange, ThreadEvent, TickClock,
};
use crate::formats::Damage;
use crate::formats::cursor::{ByteOrder, Cursor, Malformed};

// The flags of a sample.
const HAS_REGISTER: u16 = 1;
const HAS_STACK: u16 = 2;
const HAS_PERIOD: u16 = 4;

// The types of section.
const SAMPLES: u32 = 1;
const MAPPINGS: u32 = 2;
const FORKS: u32 = 3;
const EVENTS: u32 = 4;
const THREAD_NAMES: u32 = 5;
const INNER_PIDS: u32 = 6;
const TICKS: u32 = 7;
const FILES: u32 = 8;
const SYMBOLS: u32 = 9;
const BUILD_IDS: u32 = 10;
const SUSPENDED_PIDS: u32 = 11;
const SHARED_FILES: u32 = 12;

/// Gives all that precedes any damage, and the contents of its files by number.
pub(super) fn read(file: &[u8]) -> (Recording, Vec<Vec<u8>>, Option<Damage>) {
    let mut cursor = Cursor::new(&file[FILE_HEADER_BYTES as usize..], ByteOrder::Little);
    let mut reader = Reader { file_bytes: file.len(), ..Reader::default() };
    let damage = reader.sections(&mut cursor).err().map(|why| Damage::new(reader.item_offset, why));
    let Reader { mut recording, contents, build_ids, shared_paths, .. } = reader;
    recording.add_build_ids(build_ids);
    let mut files_by_path = HashMap::default();
    for Mapping { path, file, .. } in &mut recording.mappings {
        file.is_shared = shared_paths.contains(path);
        files_by_path.insert(path.clone(), file.clone());
        remove_build_mark(path);
    }
    for KeptModule { path, file, .. } in &mut recording.context.modules {
        *file = files_by_path.get(path).cloned().unwrap_or_default();
        remove_build_mark(path);
    }
    (recording, contents, damage)
}

/// A further build that was mapped from one path has ` (build ID)` after it.
fn remove_build_mark(path: &mut Vec<u8>) {
    let Some(marked) = path.strip_suffix(b")") else { return };
    let digit_count = marked.iter().rev().take_while(|it| it.is_ascii_hexdigit()).count();
    if let Some(unmarked) = marked[..marked.len() - digit_count].strip_suffix(b" (build ") {
        path.truncate(unmarked.len());
    }
}

#[derive(Default)]
struct Reader {
    file_bytes: usize,
    /// The start of what is being read.
    item_offset: usize,
    recording: Recording,
    contents: Vec<Vec<u8>>,
    build_ids: Vec<(Vec<u8>, Vec<u8>)>,
    shared_paths: HashSet<Vec<u8>>,
}

impl Reader {
    fn begin_item(&mut self, cursor: &Cursor<'_>) -> u64 {
        self.item_offset = self.file_bytes - cursor.rest().len();
        self.item_offset as u64
    }

    fn sections(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Malformed> {
        self.recording.lost = cursor.u64("lost count")?;
        loop {
            self.begin_item(cursor);
            let (kind, size_bytes) = (cursor.u32("section")?, cursor.u64("section")?);
            let end = self.begin_item(cursor).saturating_add(size_bytes);
            if !(SAMPLES..=SHARED_FILES).contains(&kind) {
                cursor.bytes(size_bytes, "section")?;
            }
            while self.begin_item(cursor) < end {
                self.item(cursor, kind)?;
            }
            if self.item_offset as u64 > end || kind == SAMPLES && !cursor.rest().is_empty() {
                return Err(Malformed::Invalid("section's size"));
            } else if kind == SAMPLES {
                return Ok(());
            }
        }
    }

    fn item(&mut self, cursor: &mut Cursor<'_>, kind: u32) -> Result<(), Malformed> {
        let Recording { samples, mappings, forks, context, .. } = &mut self.recording;
        match kind {
            SAMPLES => samples.push(sample(cursor)?),
            MAPPINGS => mappings.push(mapping(cursor)?),
            FORKS => {
                let (pid, parent_pid) = (cursor.u32("fork")?, cursor.u32("fork")?);
                forks.push(Fork { pid, parent_pid, time_ns: cursor.u64("fork")? });
            }
            EVENTS => context.events.push(String::from_utf8_lossy(&bytes(cursor, "event")?).into()),
            THREAD_NAMES => context.threads.push(thread_name(cursor)?),
            INNER_PIDS => {
                let (pid, inner_pid) = (cursor.u32("pid")?, cursor.u32("inner pid")?);
                context.processes.push(ProcessFacts { pid, inner_pid, ..Default::default() });
            }
            SUSPENDED_PIDS => context.suspended_pids.push(cursor.u32("pid")?),
            TICKS => context.ticks = Some(tick_clock(cursor)?),
            FILES => {
                let (pid, path) = (cursor.u32("kept file")?, bytes(cursor, "kept file's path")?);
                let is_source = path.ends_with(b".bytecode") || path.ends_with(b".ir");
                let contents = self.contents.len() as u32;
                self.contents.push(bytes(cursor, "kept file")?);
                context.files.push(KeptFile { pid, life_ns: None, path, is_source, contents });
            }
            SYMBOLS => context.modules.push(symbols(cursor)?),
            SHARED_FILES => _ = self.shared_paths.insert(bytes(cursor, "path")?),
            BUILD_IDS => self.build_ids.push((bytes(cursor, "path")?, bytes(cursor, "build id")?)),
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
    let path = bytes(cursor, "mapping's path")?;
    Ok(Mapping { pid, time_ns, addresses, file_offset, path, ..Default::default() })
}

fn thread_name(cursor: &mut Cursor<'_>) -> Result<ThreadEvent, Malformed> {
    const FIELD: &str = "thread's name";
    let (pid, tid, flags) = (cursor.u32(FIELD)?, cursor.u32(FIELD)?, cursor.u32(FIELD)?);
    let (time_ns, name) = (cursor.u64(FIELD)?, bytes(cursor, FIELD)?);
    let change = if flags & 1 == 0 { ThreadChange::Named(name) } else { ThreadChange::Exec(name) };
    Ok(ThreadEvent { pid, tid, time_ns, change })
}

fn tick_clock(cursor: &mut Cursor<'_>) -> Result<TickClock, Malformed> {
    let mut word = || cursor.u64("tick clock");
    let (ticks, time_ns, tick_ns) = (word()?, word()?, f64::from_bits(word()?));
    let clock = TickClock { ticks, time_ns, tick_ns, clock: Clock::Monotonic };
    (tick_ns > 0.0).then_some(clock).ok_or(Malformed::Invalid("length of a tick"))
}

fn symbols(cursor: &mut Cursor<'_>) -> Result<KeptModule, Malformed> {
    let (path, count) = (bytes(cursor, "symbols")?, cursor.u64("symbols")?);
    let symbols = cursor.list(count, |symbol| {
        let offsets = symbol.u64("symbols")?..symbol.u64("symbols")?;
        Ok((offsets, bytes(symbol, "symbol's name")?))
    })?;
    Ok(KeptModule { path, symbols, ..Default::default() })
}

fn sample(cursor: &mut Cursor<'_>) -> Result<Sample, Malformed> {
    let (pid, tid) = (cursor.u32("pid")?, cursor.u32("tid")?);
    let (flags, event) = (cursor.u16("flags")?, cursor.u16("event")?);
    let caller_count = cursor.u32("caller count")?;
    let mut sample = Sample::new(pid, tid, cursor.u64("time")?, cursor.u64("address")?);
    if flags & !(HAS_REGISTER | HAS_STACK | HAS_PERIOD) != 0 {
        return Err(Malformed::Invalid("flags"));
    }
    let mut optional = |flag, field| (flags & flag != 0).then(|| cursor.u64(field)).transpose();
    (sample.event, sample.period) = (event, optional(HAS_PERIOD, "period")?.unwrap_or(0));
    sample.is_in_kernel = sample.address >> 63 == 1;
    sample.register = optional(HAS_REGISTER, "register")?;
    sample.callers = cursor.words(caller_count.into(), "callers")?;
    if flags & HAS_STACK != 0 {
        let mut field = || cursor.u64("stack");
        let (stack_pointer, frame_pointer, link_register) = (field()?, field()?, field()?);
        let words = field().and_then(|count| cursor.words(count, "stack"))?;
        sample.stack = Some(StackCopy {
            stack_pointer,
            frame_pointer,
            link_register,
            words,
            ..Default::default()
        });
    }
    Ok(sample)
}
