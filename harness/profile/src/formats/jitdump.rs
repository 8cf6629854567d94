//! perf's jitdump format: `tools/perf/Documentation/jitdump-specification.txt` in Linux.

use std::ops::Range;

use super::ReadError;
use super::cursor::{ByteOrder, Cursor, Malformed};
use super::framing::{Frame, Frames, HeaderError, Layout, could_start_with};
use super::input::Contents;
use super::magic::START_BYTES;
use super::marks::{TOMBSTONE, lost_events};
use super::unwind::{self, Machine, Rule};
use super::window::Window;

const FORMAT: &str = "jitdump";
const MAGIC: u32 = 0x4A69_5444;
pub(crate) const VERSION: u32 = 1;
pub(crate) const MIN_HEADER_BYTES: u32 = 40;
pub(crate) const PREFIX_BYTES: u32 = 16;
pub(crate) const VERSION_OFFSET: usize = 4;
pub(crate) const HEADER_SIZE_OFFSET: usize = 8;
pub(crate) const FLAGS_OFFSET: usize = 32;
const JITDUMP_FLAGS_ARCH_TIMESTAMP: u64 = 1;

pub(crate) const JIT_CODE_LOAD: u32 = 0;
pub(crate) const JIT_CODE_MOVE: u32 = 1;
pub(crate) const JIT_CODE_DEBUG_INFO: u32 = 2;
pub(crate) const JIT_CODE_CLOSE: u32 = 3;
pub(crate) const JIT_CODE_UNWINDING_INFO: u32 = 4;

/// Stands for the file name of the entry before.
const SAME_FILE: &[u8] = b"\xff";

/// As nanoseconds this is 2001 on the wall clock, and 31 years on one that starts at boot.
pub(crate) const MIN_WALL_CLOCK_NS: u64 = 1_000_000_000_000_000_000;

#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub(crate) version: u32,
    pub(crate) size_bytes: u32,
    pub(crate) pid: u32,
    /// No consumer uses it, so runtimes put it on any clock.
    pub(crate) time: u64,
    flags: u64,
    pub(crate) target: Target,
}

/// The CPU that the dump's code is for.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    order: ByteOrder,
    pub(crate) machine: Option<Machine>,
}

impl Target {
    /// There are none if the machine is not known.
    pub(crate) fn rules(
        self,
        eh_frame: &[u8],
        code: &Range<u64>,
    ) -> Result<Box<[Rule]>, Malformed> {
        let Some(machine) = self.machine else { return Ok(Box::default()) };
        unwind::from_eh_frame(eh_frame, self.order, machine, code)
    }
}

#[derive(Debug)]
pub(crate) struct Record<'a> {
    pub(crate) time_ns: u64,
    pub(crate) body: Body<'a>,
}

#[derive(Debug)]
pub(crate) enum Body<'a> {
    Load {
        pid: u32,
        code_index: u64,
        range: Range<u64>,
        name: &'a [u8],
        bytes: &'a [u8],
        padding_bytes: usize,
    },
    Move {
        pid: u32,
        code_index: u64,
        old_address: u64,
        new_range: Range<u64>,
    },
    /// The entries are sorted by address.
    DebugInfo {
        code_address: u64,
        entries: Vec<DebugEntry<'a>>,
        uses_same_file_mark: bool,
    },
    UnwindingInfo {
        eh_frame: &'a [u8],
        header_bytes: u64,
        mapped_bytes: u64,
    },
    /// CLOSE, or a type that is not known.
    Other,
}

#[derive(Debug)]
pub(crate) struct DebugEntry<'a> {
    pub(crate) address: u64,
    pub(crate) line: u32,
    pub(crate) file: &'a [u8],
}

/// The first address of a line table, and the last.
pub(crate) fn span_of(entries: &[DebugEntry<'_>]) -> Option<(u64, u64)> {
    Some((entries.first()?.address, entries.last()?.address))
}

impl Header {
    /// Checks only the magic number.
    pub(crate) fn read(file: &[u8]) -> Result<Self, HeaderError> {
        let order = byte_order(file).ok_or_else(|| ReadError::wrong_kind(FORMAT, file))?;
        let mut header = Cursor::new(file, order);
        header.u32("magic")?;
        let (version, size_bytes) = (header.u32("version")?, header.u32("header size")?);
        let target = Target { order, machine: Machine::from_elf_number(header.u32("machine")?) };
        let (_padding, pid, time) =
            (header.u32("padding")?, header.u32("pid")?, header.u64("time")?);
        Ok(Self { version, size_bytes, pid, time, flags: header.u64("flags")?, target })
    }

    /// The time of the record at the start of `rest`, if it has a known type and a possible size.
    pub(crate) fn time_of_first(self, rest: &[u8]) -> Option<u64> {
        let mut fields = Cursor::new(rest, self.target.order);
        let (kind, _size, time) = (fields.u32("type"), fields.u32("size"), fields.u64("time"));
        self.layout()
            .size_of_first(rest)
            .filter(|_| kind.is_ok_and(|it| it <= JIT_CODE_UNWINDING_INFO))?;
        time.ok()
    }

    pub(crate) fn layout(self) -> Layout {
        Layout { order: self.target.order, size_offset: 4, prefix_bytes: PREFIX_BYTES, is_blank }
    }

    /// Where the records really start, which the header may have wrong. `start` is the file's.
    pub(crate) fn real_size_bytes(self, start: &[u8]) -> u32 {
        const RECORDS_TRIED: usize = 16;
        let sound_records = |header_bytes: u32| {
            let frames = self.layout().frames(start.get(header_bytes as usize..)?, 0);
            let records = frames.take(RECORDS_TRIED).flat_map(|frame| parse(&frame));
            Some(records.filter(|record| !matches!(record.body, Body::Other)).count())
        };
        let is_right = self.size_bytes >= MIN_HEADER_BYTES
            && sound_records(self.size_bytes) >= sound_records(MIN_HEADER_BYTES);
        if is_right { self.size_bytes } else { MIN_HEADER_BYTES }
    }

    /// Whether times are the CPU's own ticks instead of nanoseconds.
    pub(crate) fn has_tick_times(self) -> bool {
        self.flags & JITDUMP_FLAGS_ARCH_TIMESTAMP != 0
    }

    pub(crate) fn unknown_flags(self) -> u64 {
        self.flags & !JITDUMP_FLAGS_ARCH_TIMESTAMP
    }
}

pub(super) fn byte_order(file: &[u8]) -> Option<ByteOrder> {
    if could_start_with(file, &MAGIC.to_le_bytes()) {
        Some(ByteOrder::Little)
    } else {
        could_start_with(file, &MAGIC.to_be_bytes()).then_some(ByteOrder::Big)
    }
}

/// Also gives whether the records start where the header says.
pub(crate) fn open(contents: &dyn Contents) -> Result<(Header, Frames<'_>, bool), HeaderError> {
    let mut window = Window::new(contents.reader(), 0);
    let start = window.peek(START_BYTES);
    let header = Header::read(start)?;
    let size_bytes = header.real_size_bytes(start);
    let frames = Frames::new(window, size_bytes, header.layout())?;
    Ok((header, frames, size_bytes == header.size_bytes))
}

/// Whether it is a load of code that is all zeros, as that of the agent's marks can rightly be.
fn is_blank(frame: &Frame<'_>) -> bool {
    matches!(parse(frame), Ok(Record { body: Body::Load { name, range, bytes: bytes @ [_, ..], .. }, .. })
        if name != TOMBSTONE && lost_events(&range, name).is_none() && are_blank(bytes))
}

/// Whether these stand for code whose writer did not give its bytes.
pub(crate) fn are_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

/// The record's type, which is known even if its fields cannot be read.
pub(crate) fn type_of(frame: &Frame<'_>) -> u32 {
    frame.bytes.clone().u32("type").expect("a frame holds its prefix")
}

pub(crate) fn parse<'a>(frame: &Frame<'a>) -> Result<Record<'a>, Malformed> {
    let mut fields = frame.bytes.clone();
    let (kind, _size, time_ns) = (fields.u32("type")?, fields.u32("size")?, fields.u64("time")?);
    let body = match kind {
        JIT_CODE_LOAD => parse_load(fields)?,
        JIT_CODE_MOVE => parse_move(fields)?,
        JIT_CODE_DEBUG_INFO => parse_debug_info(fields, None)?,
        JIT_CODE_UNWINDING_INFO => parse_unwinding_info(fields)?,
        _ => Body::Other,
    };
    Ok(Record { time_ns, body })
}

fn parse_load(mut fields: Cursor<'_>) -> Result<Body<'_>, Malformed> {
    let (pid, _tid, _vma) = (fields.u32("pid")?, fields.u32("tid")?, fields.u64("vma")?);
    let range = parse_range(&mut fields)?;
    let code_index = fields.u64("code index")?;
    let name = fields.until_nul("name")?;
    let bytes = fields.bytes(range.end - range.start, "code")?;
    Ok(Body::Load { pid, code_index, range, name, bytes, padding_bytes: fields.rest().len() })
}

fn parse_move(mut fields: Cursor<'_>) -> Result<Body<'_>, Malformed> {
    let (pid, _tid, _vma) = (fields.u32("pid")?, fields.u32("tid")?, fields.u64("vma")?);
    let old_address = fields.u64("old code address")?;
    let new_range = parse_range(&mut fields)?;
    Ok(Body::Move { pid, code_index: fields.u64("code index")?, old_address, new_range })
}

fn parse_range(fields: &mut Cursor<'_>) -> Result<Range<u64>, Malformed> {
    let (start, size) = (fields.u64("code address")?, fields.u64("code size")?);
    Ok(start..start.checked_add(size).ok_or(Malformed::Invalid("code address or size"))?)
}

/// The specification puts `.eh_frame_hdr` first. perf and the runtimes put it last.
fn parse_unwinding_info(mut fields: Cursor<'_>) -> Result<Body<'_>, Malformed> {
    let (data_bytes, header_bytes) = (fields.u64("unwind size")?, fields.u64("header size")?);
    let mapped_bytes = fields.u64("mapped size")?;
    let eh_frame_bytes =
        data_bytes.checked_sub(header_bytes).ok_or(Malformed::Invalid("header size"))?;
    let eh_frame = fields.split(data_bytes, "unwind data")?.bytes(eh_frame_bytes, "unwind data")?;
    Ok(Body::UnwindingInfo { eh_frame, header_bytes, mapped_bytes })
}

/// The address and the entries of a DEBUG_INFO, for code that its name puts in `own_file`.
///
/// V8 writes that file's name from memory that it has freed. It has the right length, and any
/// bytes, also NULs.
pub(crate) fn lines_for<'a>(
    frame: &Frame<'a>,
    own_file: Option<&'a [u8]>,
) -> Result<(u64, Vec<DebugEntry<'a>>), Malformed> {
    let parse = |garbled_file| {
        let mut fields = frame.bytes.clone();
        fields.bytes(PREFIX_BYTES.into(), "prefix")?;
        match parse_debug_info(fields, garbled_file)? {
            Body::DebugInfo { code_address, entries, .. } => Ok((code_address, entries)),
            _ => Err(Malformed::Invalid("type")),
        }
    };
    let is_name = |file: &[u8]| {
        Some(file) == own_file
            || str::from_utf8(file).is_ok_and(|it| !it.is_empty() && !it.contains(char::is_control))
    };
    match parse(None) {
        Ok(lines) if own_file.is_none() || lines.1.iter().all(|it| is_name(it.file)) => Ok(lines),
        as_written => parse(own_file).or(as_written),
    }
}

fn parse_debug_info<'a>(
    mut fields: Cursor<'a>,
    garbled_file: Option<&'a [u8]>,
) -> Result<Body<'a>, Malformed> {
    let (code_address, count) = (fields.u64("code address")?, fields.u64("line count")?);
    let (mut file, mut uses_same_file_mark) = (&[][..], false);
    let entries = fields.list(count, |entry| {
        let (address, line) = (entry.u64("line table")?, entry.u32("line table")?);
        entry.u32("line table")?;
        match garbled_file.filter(|_| !entry.rest().starts_with(b"\xff\0")) {
            Some(name) if entry.bytes(name.len() as u64 + 1, "line table")?.ends_with(&[0]) => {
                file = name
            }
            Some(_) => return Err(Malformed::Invalid("file name")),
            None => match entry.until_nul("line table")? {
                SAME_FILE => uses_same_file_mark = true,
                name => file = name,
            },
        }
        Ok(DebugEntry { address, line, file })
    })?;
    // The entries after a garbled name parse as nonsense. This is how that shows.
    if !entries.is_sorted_by_key(|entry| entry.address) {
        return Err(Malformed::Invalid("order of the line table"));
    }
    Ok(Body::DebugInfo { code_address, entries, uses_same_file_mark })
}
