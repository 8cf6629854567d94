//! The rules for jitdumps.

mod header;
mod lines;
mod memory;

use self::lines::Lines;
use self::memory::{Code, Memory};
use super::findings::{Findings, Place};
use super::names::{self, Quoted};
use super::records::{self, Clock};
use super::rules;
use crate::formats::input::Contents;
use crate::formats::jitdump::{
    self, Body, JIT_CODE_CLOSE, JIT_CODE_DEBUG_INFO, JIT_CODE_LOAD, JIT_CODE_MOVE,
    JIT_CODE_UNWINDING_INFO, MIN_WALL_CLOCK_NS, PREFIX_BYTES, Record,
};
use crate::formats::marks::{TOMBSTONE, lost_events};
use crate::formats::{Ending, Frame, ReadError};

const COUNTED: [(&str, u32); 5] = [
    ("load", JIT_CODE_LOAD),
    ("move", JIT_CODE_MOVE),
    ("debug", JIT_CODE_DEBUG_INFO),
    ("unwind", JIT_CODE_UNWINDING_INFO),
    ("close", JIT_CODE_CLOSE),
];

pub(super) fn check(
    file: &dyn Contents,
    file_name: Option<&str>,
    findings: &mut Findings,
) -> Result<Vec<(&'static str, u64)>, ReadError> {
    let pid_in_name = file_name.and_then(|name| header::check_file_name(name, findings));
    let mut state = State { pid_in_name, ..State::default() };
    if let Some((header, frames, size_is_right)) =
        records::opened(jitdump::open(file), file, findings)?
    {
        header::check(header, size_is_right, findings);
        state.has_tick_times = header.has_tick_times();
        let ending =
            records::walk(frames, findings, |frame, findings| state.check(frame, findings));
        state.memory.finish(findings);
        if state.name_fits_a_record {
            findings.reclassify(&rules::WRONG_PID, &rules::SHARED_DUMP);
        }
        // Where the file is cut short, that is why a load is missing.
        if matches!(ending, Ending::Nothing | Ending::Zeros(_)) {
            state.lines.drop_pending(findings);
            if state.counts_by_type[JIT_CODE_LOAD as usize] == 0 {
                findings.add(&rules::NO_CODE, Place::at(0), "the dump loads no code");
            }
        }
    }
    Ok(COUNTED.map(|(name, kind)| (name, state.counts_by_type[kind as usize])).into())
}

#[derive(Default)]
struct State {
    pid_in_name: Option<u32>,
    name_fits_a_record: bool,
    has_tick_times: bool,
    counts_by_type: [u64; COUNTED.len()],
    /// The offset of the first CLOSE.
    closed_at: Option<usize>,
    /// The offset of the first other record that is only a prefix.
    bare_record_at: Option<usize>,
    clock: Clock,
    lines: Lines,
    /// How much unwind data perf maps behind the next load.
    mapped_bytes: u64,
    /// perf never lets go of unwind data that has no `.eh_frame_hdr`.
    unwind_data_sticks: bool,
    memory: Memory,
}

impl State {
    fn check(&mut self, frame: &Frame<'_>, findings: &mut Findings) {
        let (place, kind) = (Place::at(frame.offset), jitdump::type_of(frame));
        let record = jitdump::parse(frame);
        if let Ok(Record { body: Body::Load { range, name, .. }, .. }) = &record
            && let Some(events) = lost_events(range, name)
        {
            (self.lines, self.mapped_bytes) = Default::default();
            return findings.add_loss(place, events);
        }
        self.check_type(frame, kind, findings);
        let Record { time_ns, body } = match record {
            Ok(record) => record,
            Err(why) if kind == JIT_CODE_DEBUG_INFO => {
                self.lines.drop_pending(findings);
                return findings.add(
                    &rules::LINES_DAMAGED,
                    place,
                    format_args!("a line record is damaged: {why}"),
                );
            }
            Err(why) => {
                (self.lines, self.mapped_bytes) = Default::default();
                return findings.add(&rules::BAD_RECORD, place, why);
            }
        };
        match body {
            Body::Load { pid, code_index, range, name, bytes, padding_bytes } => {
                self.name_fits_a_record |= Some(pid) == self.pid_in_name;
                self.check_stamp(pid, time_ns, place, findings);
                names::check_code_name(name, place, "shows no name", findings);
                if padding_bytes > 0 {
                    let name = Quoted(name);
                    let message = format_args!(
                        "the load of {name} has {padding_bytes} spare bytes; perf takes the \
                         code from its end, and samply from after the name"
                    );
                    findings.add(&rules::PADDED_LOAD, place, message);
                }
                if !bytes.is_empty() && name != TOMBSTONE && jitdump::are_blank(bytes) {
                    let message =
                        format_args!("the {} bytes of {} are all zero", bytes.len(), Quoted(name));
                    findings.add(&rules::BLANK_CODE, place, message);
                }
                self.lines.check_against(&range, name, findings);
                let code = Code { pid, index: code_index, range, name: name.into() };
                self.memory.load(code, self.mapped_bytes, place, findings);
                if !self.unwind_data_sticks {
                    self.mapped_bytes = 0;
                }
            }
            Body::Move { pid, code_index, old_address, new_range } => {
                self.check_stamp(pid, time_ns, place, findings);
                self.memory.relocate((pid, code_index), old_address, new_range, place, findings);
            }
            Body::DebugInfo { code_address, entries, uses_same_file_mark } => {
                if uses_same_file_mark {
                    findings.add(
                        &rules::LINES_SAME_FILE,
                        place,
                        "the byte 0xff stands for the file before, and is shown as a file's name",
                    );
                }
                self.lines.hold(place, code_address, jitdump::span_of(&entries), findings);
            }
            Body::UnwindingInfo { header_bytes, mapped_bytes, .. } => {
                (self.mapped_bytes, self.unwind_data_sticks) = (mapped_bytes, header_bytes == 0);
            }
            Body::Other => {}
        }
    }

    fn check_type(&mut self, frame: &Frame<'_>, kind: u32, findings: &mut Findings) {
        let place = Place::at(frame.offset);
        match self.counts_by_type.get_mut(kind as usize) {
            Some(count) => *count += 1,
            None => findings.add(
                &rules::UNKNOWN_RECORD,
                place,
                format_args!("record type {kind} is not known"),
            ),
        }
        match (kind, self.closed_at, self.bare_record_at) {
            (JIT_CODE_CLOSE, ..) => _ = self.closed_at.get_or_insert(frame.offset),
            (JIT_CODE_LOAD | JIT_CODE_MOVE, Some(offset), _) => {
                findings.add(
                    &rules::AFTER_CLOSE,
                    place,
                    format_args!(
                        "this record follows the CLOSE at offset {offset}, and is never read"
                    ),
                );
            }
            (JIT_CODE_LOAD | JIT_CODE_MOVE, _, Some(offset)) => {
                findings.add(
                    &rules::AFTER_EMPTY_RECORD,
                    place,
                    format_args!(
                        "perf stops before this, at the record with no payload at offset {offset}"
                    ),
                );
            }
            _ if frame.size_bytes() == PREFIX_BYTES as usize => {
                self.bare_record_at.get_or_insert(frame.offset);
            }
            _ => {}
        }
    }

    /// Only for loads and moves: no consumer uses the time of another record.
    fn check_stamp(&mut self, pid: u32, time: u64, place: Place, findings: &mut Findings) {
        if let Some(named) = self.pid_in_name.filter(|&named| named != pid) {
            findings.add(
                &rules::WRONG_PID,
                place,
                format_args!("the record is of process {pid}, but the file's name says {named}"),
            );
        }
        if time == 0 {
            findings.add(
                &rules::WRONG_CLOCK,
                place,
                "the time is 0, so perf lets the memory's own mapping hide the code",
            );
        } else if time >= MIN_WALL_CLOCK_NS && !self.has_tick_times {
            findings.add(
                &rules::WRONG_CLOCK,
                place,
                format_args!(
                    "the time {time} seems to be the wall clock's, and is after every sample"
                ),
            );
        } else {
            self.clock.advance(time, place, findings);
        }
    }
}
