//! perf's jitdump, written in the way that both `perf inject` and samply get right.
//!
//! The format cannot unload code, and its MOVE record leaves the old name behind and loses the
//! unwind data. So everything is a LOAD, which both tools resolve by time: a free is a tombstone
//! over the code, and a move is a tombstone followed by the whole code again.
//!
//! There is no CLOSE record. It is optional, and nothing after one is read.

use std::ops::Range;

use super::cursor::{Cursor, cursor_at, u32_at, u64_at};
use super::stamp::{Context, Stamp};
use super::{eh_frame, text};
use crate::code::{Code, CodeId, CodeRange};
use crate::machine::Machine;
use crate::memory::Fallible;
use crate::piece::{Piece, SourceFiles};

pub(super) const MAGIC: &[u8] = b"DTiJ";
const VERSION: u32 = 1;
const HEADER_BYTES: u32 = 40;

const JIT_CODE_LOAD: u32 = 0;
const JIT_CODE_MOVE: u32 = 1;
const JIT_CODE_DEBUG_INFO: u32 = 2;
const JIT_CODE_UNWINDING_INFO: u32 = 4;

/// Where fields are in their records.
const TIME_AT: usize = 8;
const BODY_AT: usize = 16;
const LOAD_ADDRESS_AT: usize = 24;
const LOAD_SIZE_AT: usize = 40;
const LOAD_INDEX_AT: usize = 48;
const FIRST_LINE_AT: usize = 32;
const MAPPED_SIZE_AT: usize = 32;

#[derive(Default)]
pub(crate) struct Jitdump {
    /// perf writes one file per pid and index, so a repeated index would rename earlier code.
    pub(super) last_index: u64,
    /// How many unwind tables of the latest event would have covered a neighbour.
    pub(super) unmapped_tables: u64,
    unwind_data: Vec<u8>,
}

pub(super) fn header(out: &mut Cursor<'_>, at: &Stamp) {
    out.bytes(MAGIC);
    out.u32s([VERSION, HEADER_BYTES, Machine::HOST.elf_number, 0, at.pid]);
    out.u64s([at.time_ns, 0]);
}

impl Jitdump {
    #[inline]
    pub(super) fn load(&mut self, out: &mut Cursor<'_>, cx: &Context, code: &Code) -> Fallible {
        self.unmapped_tables = 0;
        if code.shown_lines().is_empty() && code.unwind.is_empty() {
            code.ranges.iter().for_each(|range| self.code(out, cx.at, code.name, range));
            return Ok(());
        }
        self.load_with_tables(out, cx, code)
    }

    #[inline(never)]
    fn load_with_tables(&mut self, out: &mut Cursor<'_>, cx: &Context, code: &Code) -> Fallible {
        let files = SourceFiles::new(code)?;
        for (piece, range) in Piece::all_of(CodeId(0), code).zip(code.ranges) {
            // These describe whichever LOAD comes next.
            debug_info(out, cx.at, &piece, &files);
            self.unwinding_info(out, cx, &piece)?;
            self.code(out, cx.at, code.name, range);
        }
        Ok(())
    }

    #[inline(always)]
    fn code(&mut self, out: &mut Cursor<'_>, at: &Stamp, name: &[u8], range: &CodeRange) {
        self.load_record(out, at, &range.addresses(), |out| {
            text::write_name(out, name);
            out.bytes(&[0]);
            out.bytes(range.bytes);
        });
    }

    /// Announces something that is not code.
    pub(super) fn label(
        &mut self,
        out: &mut Cursor<'_>,
        at: &Stamp,
        range: &Range<u64>,
        name: &[u8],
    ) {
        self.load_record(out, at, range, |out| {
            out.bytes(name);
            out.fill(0, 1 + (range.end - range.start) as usize);
        });
    }

    /// Never padded: perf takes the code from the record's end, and samply from behind the name.
    #[inline]
    fn load_record(
        &mut self,
        out: &mut Cursor<'_>,
        at: &Stamp,
        &Range { start, end }: &Range<u64>,
        name_and_code: impl FnOnce(&mut Cursor<'_>),
    ) {
        self.last_index += 1;
        record(out, JIT_CODE_LOAD, at, |out| {
            out.u64s([pid_and_tid(at), start, start, end - start, self.last_index]);
            name_and_code(out);
        });
    }

    fn unwinding_info(&mut self, out: &mut Cursor<'_>, cx: &Context, piece: &Piece) -> Fallible {
        if piece.code.unwind.is_empty() {
            return Ok(());
        }
        self.unwind_data.clear();
        self.unwind_data.try_reserve(eh_frame::gap_bytes(piece.code.unwind.len()) as usize)?;
        eh_frame::write(&mut self.unwind_data, Machine::HOST, piece.size_bytes(), piece.rules());
        let data_bytes = self.unwind_data.len() as u64;
        let mapped_bytes = self.mapped_bytes(piece.addresses(), data_bytes, cx);
        record(out, JIT_CODE_UNWINDING_INFO, cx.at, |out| {
            out.u64s([data_bytes, eh_frame::HEADER_BYTES, mapped_bytes]);
            out.bytes(&self.unwind_data);
        });
        Ok(())
    }

    /// perf pretends that this much unwind data is mapped behind the code, where it would take a
    /// neighbour's samples. With 0, only readers that take the data from the file can use it.
    fn mapped_bytes(&mut self, code: Range<u64>, data_bytes: u64, cx: &Context) -> u64 {
        let mapped_bytes = (code.end - code.start).next_multiple_of(8) + data_bytes;
        let is_covering = (cx.is_occupied)(&(code.end..code.start.saturating_add(mapped_bytes)));
        self.unmapped_tables += u64::from(is_covering);
        if is_covering { 0 } else { data_bytes }
    }

    /// Makes earlier records fit to be written again.
    pub(super) fn restamp(&mut self, records: &mut [u8], cx: &Context) -> Option<()> {
        self.unmapped_tables = 0;
        each_load(records, |lines, unwinding, load| {
            for record in [&mut *lines, &mut *unwinding, &mut *load] {
                cursor_at(record, TIME_AT).u64s([cx.at.time_ns]);
            }
            self.last_index += 1;
            cursor_at(load, BODY_AT).u64s([pid_and_tid(cx.at)]);
            cursor_at(load, LOAD_INDEX_AT).u64s([self.last_index]);
            if let Some(data_bytes) = u64_at(unwinding, BODY_AT) {
                let start = u64_at(load, LOAD_ADDRESS_AT)?;
                let code = start..start.checked_add(u64_at(load, LOAD_SIZE_AT)?)?;
                let mapped_bytes = self.mapped_bytes(code, data_bytes, cx);
                cursor_at(unwinding, MAPPED_SIZE_AT).u64s([mapped_bytes]);
            }
            Some(())
        })
    }
}

/// Gives a code's records other addresses and bytes. Its unwind data has only distances.
pub(super) fn relocate(records: &mut [u8], to: &[CodeRange<'_>]) -> Option<()> {
    let mut to = to.iter();
    each_load(records, |lines, _, load| {
        let CodeRange { address, bytes } = *to.next()?;
        let distance = address.wrapping_sub(u64_at(load, LOAD_ADDRESS_AT)?);
        cursor_at(load, LOAD_ADDRESS_AT).u64s([address, address]);
        cursor_at(load, load.len().checked_sub(bytes.len())?).bytes(bytes);
        cursor_at(lines, BODY_AT).u64s([address]);
        let mut entry = FIRST_LINE_AT;
        while let Some(line_address) = u64_at(lines, entry) {
            cursor_at(lines, entry).u64s([line_address.wrapping_add(distance)]);
            entry += 16 + lines.get(entry + 16..)?.iter().position(|&byte| byte == 0)? + 1;
        }
        Some(())
    })
}

/// MOVE records for a code whose `records` have been [relocated](relocate).
pub(crate) fn moves(out: &mut Cursor<'_>, at: &Stamp, records: &mut [u8], from: &[Range<u64>]) {
    let mut from = from.iter();
    each_load(records, |_, _, load| {
        let (old, new) = (from.next()?, u64_at(load, LOAD_ADDRESS_AT)?);
        let index = u64_at(load, LOAD_INDEX_AT)?;
        if old.start != new {
            let fields = [pid_and_tid(at), new, old.start, new, old.end - old.start, index];
            record(out, JIT_CODE_MOVE, at, |out| out.u64s(fields));
        }
        Some(())
    });
}

/// Visits each LOAD with the DEBUG_INFO and UNWINDING_INFO before it, which can be empty.
fn each_load(
    mut records: &mut [u8],
    mut visit: impl FnMut(&mut [u8], &mut [u8], &mut [u8]) -> Option<()>,
) -> Option<()> {
    while !records.is_empty() {
        let mut take = |id| {
            let size_bytes = if u32_at(records, 0)? == id { u32_at(records, 4)? } else { 0 };
            let (record, rest) =
                std::mem::take(&mut records).split_at_mut_checked(size_bytes as usize)?;
            records = rest;
            Some(record)
        };
        let (lines, unwinding) = (take(JIT_CODE_DEBUG_INFO)?, take(JIT_CODE_UNWINDING_INFO)?);
        visit(lines, unwinding, take(JIT_CODE_LOAD).filter(|load| !load.is_empty())?)?;
    }
    Some(())
}

fn debug_info(out: &mut Cursor<'_>, at: &Stamp, piece: &Piece<'_>, files: &SourceFiles<'_>) {
    let count = piece.lines_with_end().count() as u64;
    if count == 0 {
        return;
    }
    record(out, JIT_CODE_DEBUG_INFO, at, |out| {
        out.u64s([piece.address, count]);
        for (offset, line) in piece.lines_with_end() {
            out.u64s([piece.address + u64::from(offset)]);
            // The second field is a discriminator, which perf ignores and samply shows as a column.
            out.u32s([line.line, line.column]);
            // In full each time: only perf 6.12 and later know the mark for "same file".
            text::write_file(out, files.of(line.inline));
            out.bytes(&[0]);
        }
    });
}

#[inline]
fn pid_and_tid(at: &Stamp) -> u64 {
    u64::from(at.pid) | (u64::from(at.tid) << 32)
}

#[inline]
fn record(out: &mut Cursor<'_>, id: u32, at: &Stamp, body: impl FnOnce(&mut Cursor<'_>)) {
    let start = out.size_bytes();
    out.u64s([id.into(), at.time_ns]);
    body(out);
    out.set_size(start + 4, start);
}
