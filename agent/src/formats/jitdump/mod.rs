//! perf's jitdump, written in the way that both `perf inject` and samply get right.
//!
//! The format cannot unload code, and its MOVE record leaves the old name behind and loses the
//! unwind data. So everything is a LOAD, which both tools resolve by time: a free is a tombstone
//! over the code, and a move is a tombstone followed by the whole code again.
//!
//! There is no CLOSE record. It is optional, and nothing after one is read.

mod eh_frame;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Format, Stamp, patch, text};
use crate::machine::Machine;
use crate::registry::LiveCode;
use crate::{CodeRange, Line};

const MAGIC: u32 = 0x4A69_5444;
const VERSION: u32 = 1;
const HEADER_BYTES: u32 = 40;

const JIT_CODE_LOAD: u32 = 0;
const JIT_CODE_MOVE: u32 = 1;
const JIT_CODE_DEBUG_INFO: u32 = 2;
const JIT_CODE_UNWINDING_INFO: u32 = 4;

const TOMBSTONE: &[u8] = b"[freed]";

/// perf writes one file per pid and index, so a repeated index would rename earlier code.
static NEXT_CODE_INDEX: AtomicU64 = AtomicU64::new(1);

pub(super) struct Jitdump {
    pub(super) move_records: bool,
}

impl Format for Jitdump {
    fn header(&self, out: &mut Vec<u8>, at: Stamp, _parent_pid: Option<u32>) {
        u32s(out, [MAGIC, VERSION, HEADER_BYTES, Machine::HOST.elf_number, 0, at.pid]);
        u64s(out, [at.time_ns, 0]);
    }

    fn load(&self, out: &mut Vec<u8>, at: Stamp, code: &LiveCode) {
        let first_index = take_indexes(code);
        code.jitdump_index.set(first_index);
        let mut offsets = 0..0;
        for (range, index) in code.ranges().zip(first_index..) {
            offsets = offsets.end..offsets.end + range.bytes.len() as u32;
            // These two describe whichever LOAD comes next.
            debug_info(out, at, code, range.address, &offsets);
            unwinding_info(out, at, code, &offsets);
            load(out, at, range, index, code.name(), |out| out.extend_from_slice(range.bytes));
        }
    }

    fn depart(&self, out: &mut Vec<u8>, at: Stamp, code: &LiveCode, to: &[CodeRange<'_>]) {
        if !self.move_records {
            return self.free(out, at, code);
        }
        for ((old, new), index) in code.ranges().zip(to).zip(code.jitdump_index.get()..) {
            if old.address != new.address {
                record(out, JIT_CODE_MOVE, at, |out| {
                    u32s(out, [at.pid, at.tid]);
                    let size_bytes = new.bytes.len() as u64;
                    u64s(out, [new.address, old.address, new.address, size_bytes, index]);
                });
            }
        }
    }

    fn arrive(&self, out: &mut Vec<u8>, at: Stamp, code: &LiveCode) {
        if !self.move_records {
            self.load(out, at, code);
        }
    }

    fn update(&self, out: &mut Vec<u8>, at: Stamp, code: &LiveCode) {
        self.load(out, at, code);
    }

    fn free(&self, out: &mut Vec<u8>, at: Stamp, code: &LiveCode) {
        if code.in_transit && !self.move_records {
            return; // Its last LOAD has a tombstone already.
        }
        for (range, index) in code.ranges().zip(take_indexes(code)..) {
            let zeros = |out: &mut Vec<u8>| out.resize(out.len() + range.bytes.len(), 0);
            load(out, at, range, index, TOMBSTONE, zeros);
        }
    }

    fn needs_marker(&self) -> bool {
        true
    }

    fn unwind_gap_bytes(&self, rule_count: usize) -> u32 {
        eh_frame::gap_bytes(rule_count)
    }
}

/// The first of one new index for each range.
fn take_indexes(code: &LiveCode) -> u64 {
    NEXT_CODE_INDEX.fetch_add(code.ranges().len() as u64, Ordering::Relaxed)
}

/// Never padded: perf takes the code from the record's end, and samply from behind the name.
fn load(
    out: &mut Vec<u8>,
    at: Stamp,
    range: CodeRange<'_>,
    index: u64,
    name: &[u8],
    code_bytes: impl FnOnce(&mut Vec<u8>),
) {
    record(out, JIT_CODE_LOAD, at, |out| {
        u32s(out, [at.pid, at.tid]);
        u64s(out, [range.address, range.address, range.bytes.len() as u64, index]);
        text::push_name(out, name);
        out.push(0);
        code_bytes(out);
    });
}

fn debug_info(out: &mut Vec<u8>, at: Stamp, code: &LiveCode, address: u64, offsets: &Range<u32>) {
    let lines = in_force(code.shown_lines(), offsets, |line| line.offset);
    let Some((_, last)) = lines.clone().next_back() else { return };
    // perf ends the table at its last address, so without this the last line covers nothing.
    let end = (offsets.end - offsets.start, last);
    record(out, JIT_CODE_DEBUG_INFO, at, |out| {
        u64s(out, [address, lines.clone().count() as u64 + 1]);
        for (offset, line @ &Line { line: number, column, .. }) in lines.chain([end]) {
            u64s(out, [address + u64::from(offset)]);
            // The second field is a discriminator, which perf ignores and samply shows as a column.
            u32s(out, [number, column]);
            // In full each time: only perf 6.12 and later know the mark for "same file".
            text::push_file(out, code.shown_file(line.inline));
            out.push(0);
        }
    });
}

fn unwinding_info(out: &mut Vec<u8>, at: Stamp, code: &LiveCode, offsets: &Range<u32>) {
    if code.unwind().is_empty() {
        return;
    }
    record(out, JIT_CODE_UNWINDING_INFO, at, |out| {
        let sizes = out.len();
        u64s(out, [0, eh_frame::HEADER_BYTES, 0]);
        let data = out.len();
        let rules = in_force(code.unwind(), offsets, |rule| rule.offset);
        eh_frame::write(out, Machine::HOST, offsets.end - offsets.start, rules);
        let data_bytes = ((out.len() - data) as u64).to_ne_bytes();
        patch(out, sizes, data_bytes);
        // `mapped_size`: perf's unwinder reads only what lies inside the mapping.
        patch(out, sizes + 16, data_bytes);
    });
}

/// The entries of a sorted table that hold somewhere in `offsets`, each with the distance from
/// `offsets.start` at which it begins to.
fn in_force<'a, T>(
    table: &'a [T],
    offsets: &Range<u32>,
    offset_of: fn(&T) -> u32,
) -> impl DoubleEndedIterator<Item = (u32, &'a T)> + Clone + use<'a, T> {
    let Range { start, end } = *offsets;
    let first = table.partition_point(|entry| offset_of(entry) <= start).saturating_sub(1);
    let past_last = table.partition_point(|entry| offset_of(entry) < end);
    table[first..past_last]
        .chunk_by(move |a, b| offset_of(a) == offset_of(b))
        .filter_map(<[T]>::last)
        .map(move |entry| (offset_of(entry).saturating_sub(start), entry))
}

fn record(out: &mut Vec<u8>, id: u32, at: Stamp, body: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    u32s(out, [id, 0]);
    u64s(out, [at.time_ns]);
    body(out);
    let size_bytes = (out.len() - start) as u32;
    patch(out, start + 4, size_bytes.to_ne_bytes());
}

fn u32s<const N: usize>(out: &mut Vec<u8>, values: [u32; N]) {
    out.extend_from_slice(values.map(u32::to_ne_bytes).as_flattened());
}

fn u64s<const N: usize>(out: &mut Vec<u8>, values: [u64; N]) {
    out.extend_from_slice(values.map(u64::to_ne_bytes).as_flattened());
}
