//! The agent's journal, as `agent/JOURNAL.md` describes it.

use std::ops::Range;

use super::cursor::{ByteOrder, Cursor, Malformed};
use super::framing::{Frame, Frames, HeaderError, Layout, could_start_with};
use super::input::Contents;
use super::magic::JOURNAL as MAGIC;
use super::unwind::{self, Base, Machine, Rule};
use super::window::Window;
use super::{Damage, ReadError, check_version};

const FORMAT: &str = "journal";
const VERSION: u32 = 1;
const MIN_HEADER_BYTES: u32 = 40;
const HEADER_SIZE_OFFSET: usize = 12;
const CLOCK_OFFSET: usize = 24;
const CLOCK_MONOTONIC: u32 = 1;
pub(crate) const LAYOUT: Layout =
    Layout { order: ByteOrder::Little, size_offset: 0, prefix_bytes: 24, is_blank: |_| false };

const LOAD: u32 = 1;
const MOVE: u32 = 2;
const UPDATE: u32 = 3;
const FREE: u32 = 4;
const LOST: u32 = 5;

const NO_INDEX: u32 = u32::MAX;
const KINDS: [&str; 5] = ["", "stub", "inline cache", "out-of-line path", "interpreter"];
const HAS_SAVED_FP: u8 = 1;
const HAS_RETURN_ADDRESS: u8 = 2;

#[derive(Debug)]
pub(crate) struct Record<'a> {
    pub(crate) time_ns: u64,
    pub(crate) pid: u32,
    pub(crate) body: Body<'a>,
}

#[derive(Debug)]
pub(crate) enum Body<'a> {
    Load(Load<'a>),
    Move { code_id: u64, pieces: Pieces<'a> },
    Update { code_id: u64, pieces: Pieces<'a> },
    Free { code_id: u64 },
    Lost { events: u64 },
    Unknown,
}

/// Its lines and rules are in order and inside the code, and every index in it is valid.
#[derive(Debug)]
pub(crate) struct Load<'a> {
    pub(crate) code_id: u64,
    pub(crate) name: &'a [u8],
    /// Without a tier, the kind of code if that is not a function.
    pub(crate) tier: &'a [u8],
    pub(crate) source_file: &'a [u8],
    pub(crate) pieces: Pieces<'a>,
    pub(crate) lines: Vec<Line>,
    pub(crate) inlines: Vec<Inline<'a>>,
    pub(crate) listings: Vec<Listing<'a>>,
    pub(crate) unwind: Vec<Rule>,
}

/// A code's ranges, and the bytes of each.
#[derive(Debug)]
pub(crate) struct Pieces<'a> {
    pub(crate) ranges: Vec<Range<u64>>,
    pub(crate) bytes: Vec<&'a [u8]>,
}

#[derive(Debug)]
pub(crate) struct Listing<'a> {
    pub(crate) is_bytecode: bool,
    pub(crate) text: &'a [u8],
    /// As the file has them, unchecked.
    pub(crate) lines: Vec<Line>,
}

#[derive(Debug)]
pub(crate) struct Line {
    pub(crate) offset: u32,
    pub(crate) line: u32,
    pub(crate) inline: Option<u32>,
}

#[derive(Debug)]
pub(crate) struct Inline<'a> {
    pub(crate) parent: Option<u32>,
    pub(crate) call_line: u32,
    pub(crate) name: &'a [u8],
    pub(crate) source_file: &'a [u8],
}

#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub(crate) size_bytes: u32,
    pub(crate) pid: u32,
    pub(crate) machine: Option<Machine>,
    pub(crate) time_ns: u64,
}

pub(crate) fn open(contents: &dyn Contents) -> Result<(Header, Frames<'_>), HeaderError> {
    let mut window = Window::new(contents.reader(), 0);
    let header = read_header(window.peek(MIN_HEADER_BYTES as usize))?;
    Ok((header, Frames::new(window, header.size_bytes, LAYOUT)?))
}

pub(crate) fn read_header(file: &[u8]) -> Result<Header, HeaderError> {
    if !could_start_with(file, MAGIC) {
        return Err(ReadError::wrong_kind(FORMAT, file).into());
    }
    let refuse = |offset, why| Err(ReadError::damaged(FORMAT, Damage::new(offset, why)).into());
    let mut header = Cursor::new(file, LAYOUT.order);
    header.u64("magic")?;
    check_version(FORMAT, header.u32("version")?, VERSION)?;
    let header_bytes = header.u32("header size")?;
    if header_bytes < MIN_HEADER_BYTES {
        let why = format!("the header size is {header_bytes}, under {MIN_HEADER_BYTES}");
        return refuse(HEADER_SIZE_OFFSET, why);
    }
    let (pid, machine, clock) = (header.u32("pid")?, header.u32("machine")?, header.u32("clock")?);
    if clock != CLOCK_MONOTONIC {
        return refuse(CLOCK_OFFSET, format!("clock {clock} is not known"));
    }
    let (_parent_pid, time_ns) = (header.u32("parent's pid")?, header.u64("time")?);
    let machine = Machine::from_elf_number(machine);
    Ok(Header { size_bytes: header_bytes, pid, machine, time_ns })
}

pub(crate) fn parse<'a>(
    frame: &Frame<'a>,
    machine: Option<Machine>,
) -> Result<Record<'a>, Malformed> {
    let fields = &mut frame.bytes.clone();
    let (_size, kind, time_ns) = (fields.u32("size")?, fields.u32("type")?, fields.u64("time")?);
    let (pid, _tid) = (fields.u32("pid")?, fields.u32("tid")?);
    let body = match kind {
        LOAD => Body::Load(parse_load(fields, machine)?),
        MOVE => Body::Move { code_id: fields.u64("code id")?, pieces: parse_pieces(fields)? },
        UPDATE => Body::Update { code_id: fields.u64("code id")?, pieces: parse_pieces(fields)? },
        FREE => Body::Free { code_id: fields.u64("code id")? },
        LOST => Body::Lost { events: fields.u64("event count")? },
        _ => Body::Unknown,
    };
    Ok(Record { time_ns, pid, body })
}

fn parse_load<'a>(
    fields: &mut Cursor<'a>,
    machine: Option<Machine>,
) -> Result<Load<'a>, Malformed> {
    let (code_id, kind) = (fields.u64("code id")?, fields.u32("kind")?);
    let (name, mut tier) = (bytes(fields, "name")?, bytes(fields, "tier")?);
    if tier.is_empty() {
        tier = KINDS.get(kind as usize).map_or(tier, |kind| kind.as_bytes());
    }
    let source_file = bytes(fields, "source file")?;
    let (pieces, lines) = (parse_pieces(fields)?, parse_lines(fields, "lines")?);
    let inlines = list(fields, "inlines", |entry| {
        Ok(Inline {
            parent: index(entry, "inlines")?,
            call_line: entry.u32("inlines")?,
            name: bytes(entry, "inlined function's name")?,
            source_file: bytes(entry, "inlined function's file")?,
        })
    })?;
    let listings = list(fields, "listings", |entry| {
        let (kind, text) = (entry.u32("listings")?, bytes(entry, "listing's text")?);
        Ok(Listing { is_bytecode: kind == 0, text, lines: parse_lines(entry, "listing's lines")? })
    })?;
    let called = machine.map(Machine::called);
    let mut unwind = list(fields, "unwind rules", |entry| parse_rule(entry, called))?;
    if !unwind.is_empty() {
        unwind.insert(0, Rule { offset: 0, frame: called });
    }

    let load = Load { code_id, name, tier, source_file, pieces, lines, inlines, listings, unwind };
    load.check().map(|()| load)
}

fn parse_lines(fields: &mut Cursor<'_>, field: &'static str) -> Result<Vec<Line>, Malformed> {
    list(fields, field, |entry| {
        let (offset, line, _column) = (entry.u32(field)?, entry.u32(field)?, entry.u32(field)?);
        Ok(Line { offset, line, inline: index(entry, field)? })
    })
}

fn parse_rule(entry: &mut Cursor<'_>, called: Option<unwind::Frame>) -> Result<Rule, Malformed> {
    const FIELD: &str = "unwind rules";
    let offset = entry.u32(FIELD)?;
    let cfa_base = match entry.u8(FIELD)? {
        0 => Base::StackPointer,
        1 => Base::FramePointer,
        _ => return Err(Malformed::Invalid("register of an unwind rule")),
    };
    let (flags, _reserved, cfa_offset) = (entry.u8(FIELD)?, entry.u16(FIELD)?, entry.u32(FIELD)?);
    let mut slot = |flag| entry.i32(FIELD).map(|at| (flags & flag != 0).then_some(at.into()));
    let (saved_frame_pointer, return_address) = (slot(HAS_SAVED_FP)?, slot(HAS_RETURN_ADDRESS)?);
    let frame = called.map(|called| unwind::Frame {
        cfa_base,
        cfa_offset: cfa_offset.into(),
        saved_frame_pointer,
        return_address: return_address.or(called.return_address),
    });
    Ok(Rule { offset, frame })
}

impl Load<'_> {
    fn check(&self) -> Result<(), Malformed> {
        let require = |holds: bool, field| holds.then_some(()).ok_or(Malformed::Invalid(field));
        let size_bytes: u64 = self.pieces.bytes.iter().map(|bytes| bytes.len() as u64).sum();
        let below = |index: Option<u32>, limit| index.is_none_or(|index| (index as usize) < limit);
        let Self { lines, inlines, unwind, .. } = self;
        require(lines.is_sorted_by_key(|line| line.offset), "order of the lines")?;
        require(lines.iter().all(|line| u64::from(line.offset) < size_bytes), "offset of a line")?;
        require(lines.iter().all(|line| below(line.inline, inlines.len())), "inline of a line")?;
        require(unwind.is_sorted_by_key(|rule| rule.offset), "order of the unwind rules")?;
        require(unwind.iter().all(|rule| u64::from(rule.offset) < size_bytes), "offset of a rule")?;
        let parents_precede = inlines.iter().enumerate().all(|(at, call)| below(call.parent, at));
        require(parents_precede, "parent of an inline")
    }
}

fn parse_pieces<'a>(fields: &mut Cursor<'a>) -> Result<Pieces<'a>, Malformed> {
    let mut all_bytes = Vec::new();
    let ranges = list(fields, "ranges", |entry| {
        let (start, bytes) = (entry.u64("ranges")?, bytes(entry, "code")?);
        all_bytes.push(bytes);
        let end = start.checked_add(bytes.len() as u64).filter(|&end| end > start);
        Ok(start..end.ok_or(Malformed::Invalid("address or size of a range"))?)
    })?;
    if ranges.is_empty() {
        return Err(Malformed::Invalid("number of ranges"));
    }
    Ok(Pieces { ranges, bytes: all_bytes })
}

fn bytes<'a>(fields: &mut Cursor<'a>, field: &'static str) -> Result<&'a [u8], Malformed> {
    let len = fields.u32(field)?;
    fields.bytes(len.into(), field)
}

fn index(fields: &mut Cursor<'_>, field: &'static str) -> Result<Option<u32>, Malformed> {
    Ok(Some(fields.u32(field)?).filter(|&index| index != NO_INDEX))
}

fn list<'a, T>(
    fields: &mut Cursor<'a>,
    field: &'static str,
    entry: impl FnMut(&mut Cursor<'a>) -> Result<T, Malformed>,
) -> Result<Vec<T>, Malformed> {
    let count = fields.u32(field)?;
    fields.list(count.into(), entry)
}
