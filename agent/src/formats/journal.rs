//! The journal, as `agent/JOURNAL.md` specifies it.

use super::cursor::{Cursor, cursor_at, u32_at};
use super::stamp::Stamp;
use crate::code::{Cfa, Code, CodeRange, Kind, Line, ListingKind, UnwindRule};
use crate::machine::Machine;

pub(super) const MAGIC: &[u8] = b"JPJOURNL";
const VERSION: u32 = 1;
const HEADER_BYTES: u32 = 40;
const CLOCK_MONOTONIC: u32 = 1;
const NO_INDEX: u32 = u32::MAX;

const LOAD: u32 = 1;
pub(super) const MOVE: u32 = 2;
pub(super) const UPDATE: u32 = 3;
pub(super) const FREE: u32 = 4;
pub(super) const LOST: u32 = 5;

/// What follows a record's first 24 bytes and its code's id.
const FIELDS_AT: usize = 32;

pub(super) fn header(out: &mut Cursor<'_>, at: &Stamp, parent_pid: u32) {
    out.bytes(MAGIC);
    out.u32s([
        VERSION,
        HEADER_BYTES,
        at.pid,
        Machine::HOST.elf_number,
        CLOCK_MONOTONIC,
        parent_pid,
    ]);
    out.u64s([at.time_ns]);
}

#[inline(never)]
pub(super) fn load(out: &mut Cursor<'_>, at: &Stamp, id: u64, code: &Code<'_>) {
    record(out, LOAD, at, id, |out| {
        out.u32s([match code.kind {
            Kind::Function => 0,
            Kind::Stub => 1,
            Kind::InlineCache => 2,
            Kind::OutOfLine => 3,
            Kind::Interpreter => 4,
        }]);
        [code.name, code.tier.as_bytes(), code.source_file].iter().for_each(|it| bytes(out, it));
        ranges(out, code.ranges);
        list(out, code.lines, line);
        list(out, code.inlines, |out, inline| {
            out.u32s([inline.parent.unwrap_or(NO_INDEX), inline.call_line]);
            bytes(out, inline.name);
            bytes(out, inline.source_file);
        });
        out.u32s([code.listings.iter().flatten().count() as u32]);
        for listing in code.listings.iter().flatten() {
            out.u32s([match listing.kind {
                ListingKind::Bytecode => 0,
                ListingKind::Ir => 1,
            }]);
            bytes(out, listing.text.as_bytes());
            list(out, listing.lines, line);
        }
        list(out, code.unwind, unwind_rule);
    });
}

pub(super) fn ranges(out: &mut Cursor<'_>, ranges: &[CodeRange<'_>]) {
    list(out, ranges, |out, range| {
        out.u64s([range.address]);
        bytes(out, range.bytes);
    });
}

/// Gives a load the ranges of a later move or update.
pub(crate) fn relocate(load: &mut [u8], placement: &[u8]) -> Option<()> {
    let skip_text = |position, _| Some(position + 4 + u32_at(load, position)? as usize);
    let ranges_at = (0..3).try_fold(FIELDS_AT + 4, skip_text)?;
    cursor_at(load, ranges_at).bytes(placement.get(FIELDS_AT..)?);
    Some(())
}

/// Makes an earlier record fit to be written again. An update may stand for a move that was lost.
pub(super) fn restamp(record: &mut [u8], at: &Stamp, id: u64) -> Option<()> {
    let record_type = u32_at(record, 4).map(|it| if it == UPDATE { MOVE } else { it })?;
    stamp(&mut cursor_at(record, 4), record_type, at, id);
    Some(())
}

/// `first_field` is a code's id, or a count of lost events.
pub(super) fn record(
    out: &mut Cursor<'_>,
    record_type: u32,
    at: &Stamp,
    first_field: u64,
    other_fields: impl FnOnce(&mut Cursor<'_>),
) {
    let start = out.size_bytes();
    out.u32s([0]);
    stamp(out, record_type, at, first_field);
    other_fields(out);
    out.set_size(start, start);
}

fn stamp(out: &mut Cursor<'_>, record_type: u32, at: &Stamp, first_field: u64) {
    out.u32s([record_type]);
    out.u64s([at.time_ns]);
    out.u32s([at.pid, at.tid]);
    out.u64s([first_field]);
}

fn line(out: &mut Cursor<'_>, line: &Line) {
    out.u32s([line.offset, line.line, line.column, line.inline.unwrap_or(NO_INDEX)]);
}

fn unwind_rule(out: &mut Cursor<'_>, rule: &UnwindRule) {
    let (register, cfa_offset) = match rule.cfa {
        Cfa::Sp(offset) => (0, offset),
        Cfa::Fp(offset) => (1, offset),
    };
    let flags = u8::from(rule.saved_fp.is_some()) | (u8::from(rule.return_address.is_some()) << 1);
    out.u32s([rule.offset, u32::from_le_bytes([register, flags, 0, 0]), cfa_offset]);
    out.u32s([rule.saved_fp, rule.return_address].map(|slot| slot.unwrap_or(0) as u32));
}

fn list<T>(out: &mut Cursor<'_>, items: &[T], write: impl Fn(&mut Cursor<'_>, &T)) {
    out.u32s([items.len() as u32]);
    items.iter().for_each(|item| write(out, item));
}

fn bytes(out: &mut Cursor<'_>, bytes: &[u8]) {
    out.u32s([bytes.len() as u32]);
    out.bytes(bytes);
}
