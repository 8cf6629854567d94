//! The records of Linux's perf events, as a ring holds them and a perf.data keeps them.

use super::cursor::{Cursor, Malformed};
use crate::recording::{MappedFile, ThreadName};
use crate::{Fork, Mapping, Sample, StackCopy};

pub(crate) const PERF_SAMPLE_IP: u64 = 1 << 0;
pub(crate) const PERF_SAMPLE_TID: u64 = 1 << 1;
pub(crate) const PERF_SAMPLE_TIME: u64 = 1 << 2;
const PERF_SAMPLE_ADDR: u64 = 1 << 3;
const PERF_SAMPLE_READ: u64 = 1 << 4;
pub(crate) const PERF_SAMPLE_CALLCHAIN: u64 = 1 << 5;
const PERF_SAMPLE_ID: u64 = 1 << 6;
const PERF_SAMPLE_CPU: u64 = 1 << 7;
pub(crate) const PERF_SAMPLE_PERIOD: u64 = 1 << 8;
const PERF_SAMPLE_STREAM_ID: u64 = 1 << 9;
const PERF_SAMPLE_RAW: u64 = 1 << 10;
const PERF_SAMPLE_BRANCH_STACK: u64 = 1 << 11;
pub(crate) const PERF_SAMPLE_REGS_USER: u64 = 1 << 12;
pub(crate) const PERF_SAMPLE_STACK_USER: u64 = 1 << 13;
const PERF_SAMPLE_IDENTIFIER: u64 = 1 << 16;

const PERF_RECORD_MMAP: u32 = 1;
const PERF_RECORD_LOST: u32 = 2;
const PERF_RECORD_COMM: u32 = 3;
const PERF_RECORD_FORK: u32 = 7;
pub(crate) const PERF_RECORD_SAMPLE: u32 = 9;
const PERF_RECORD_MMAP2: u32 = 10;
const PERF_RECORD_LOST_SAMPLES: u32 = 13;

/// A mapping is not executable, a name comes from `exec`, or perf made up a fork.
const MISC_DATA_OR_EXEC: u16 = 1 << 13;
const PERF_RECORD_MISC_MMAP_BUILD_ID: u16 = 1 << 14;
/// In a call chain, this and higher values say whose frames follow.
const PERF_CONTEXT_MAX: u64 = -4095_i64 as u64;
const MAP_SHARED: u32 = 1;
const PERF_FORMAT_GROUP: u64 = 1 << 3;
const HEADER_BYTES: u16 = 8;
pub(crate) const BUILD_ID_BYTES: usize = 20;

/// One whole record, not yet parsed.
#[derive(Clone)]
pub(crate) struct Frame<'a> {
    pub(crate) kind: u32,
    pub(crate) misc: u16,
    pub(crate) body: Cursor<'a>,
}

impl<'a> Frame<'a> {
    pub(crate) fn take(records: &mut Cursor<'a>) -> Result<Self, Malformed> {
        let (kind, misc) = (records.u32("record's type")?, records.u16("record's flags")?);
        let size_bytes = records.u16("record's size")?.checked_sub(HEADER_BYTES);
        let body_bytes = size_bytes.ok_or(Malformed::Invalid("record's size"))?;
        Ok(Self { kind, misc, body: records.split(body_bytes.into(), "record")? })
    }
}

pub(crate) enum Record {
    Sample(Sample),
    Mapping(Mapping, MappedFile),
    Fork(Fork),
    Name(ThreadName),
    /// The ring was full.
    Lost(u64),
    /// The same loss can be reported in this way too.
    LostSamples(u64),
    Other,
}

/// The kernel's numbers for a CPU's registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RegisterNumbers {
    pub(crate) instruction_pointer: u32,
    pub(crate) stack_pointer: u32,
    pub(crate) frame_pointer: u32,
    pub(crate) link_register: Option<u32>,
    /// The one that `Sample::register` holds.
    pub(crate) captured: u32,
}

impl RegisterNumbers {
    pub(crate) const X86_64: Self = Self {
        instruction_pointer: 8,
        stack_pointer: 7,
        frame_pointer: 6,
        link_register: None,
        captured: 23,
    };
    pub(crate) const AARCH64: Self = Self {
        instruction_pointer: 32,
        stack_pointer: 31,
        frame_pointer: 29,
        link_register: Some(30),
        captured: 21,
    };
}

/// Which fields an event's records have.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Layout {
    pub(crate) sample_type: u64,
    pub(crate) read_format: u64,
    pub(crate) branch_sample_type: u64,
    pub(crate) register_mask: u64,
    /// Without them, registers and stack copies are passed over.
    pub(crate) registers: Option<RegisterNumbers>,
    /// Whether records other than samples end with a thread, a time and so on.
    pub(crate) has_trailers: bool,
    /// The period of samples that give none.
    pub(crate) period: u64,
}

impl Layout {
    pub(crate) fn has(&self, fields: u64) -> bool {
        self.sample_type & fields != 0
    }

    /// Whether its samples carry the counts of a group of events, as with `perf record -e '{a,b}:S'`.
    pub(crate) fn reads_group(&self) -> bool {
        self.has(PERF_SAMPLE_READ) && self.read_format & PERF_FORMAT_GROUP != 0
    }

    /// The id of the event that a record is of.
    pub(crate) fn id_in(&self, frame: &Frame<'_>) -> Option<u64> {
        let (id, words_before, words_after) = match self.has(PERF_SAMPLE_IDENTIFIER) {
            true => (PERF_SAMPLE_IDENTIFIER, 0, 0),
            false => (
                PERF_SAMPLE_ID,
                PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR,
                PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU,
            ),
        };
        if frame.kind != PERF_RECORD_SAMPLE {
            return self.in_trailer(frame, id, words_after);
        }
        let mut body = frame.body.clone();
        self.skip(&mut body, words_before).and_then(|()| self.word(&mut body, id, "id")).ok()?
    }

    pub(crate) fn parse(&self, frame: &Frame<'_>) -> Result<Record, Malformed> {
        let (mut body, is_flagged) = (frame.body.clone(), frame.misc & MISC_DATA_OR_EXEC != 0);
        Ok(match frame.kind {
            PERF_RECORD_SAMPLE => Record::Sample(self.sample(body)?),
            PERF_RECORD_MMAP | PERF_RECORD_MMAP2 if !is_flagged => self.mapping(frame)?,
            PERF_RECORD_COMM => Record::Name(ThreadName {
                pid: body.u32("pid")?,
                tid: body.u32("tid")?,
                time_ns: self.time_ns_of(frame),
                name: body.until_nul("thread's name")?.into(),
                is_exec: is_flagged,
            }),
            PERF_RECORD_FORK if !is_flagged => {
                let (pid, parent_pid) = (body.u32("pid")?, body.u32("parent pid")?);
                body.bytes(8, "tids")?;
                match body.u64("time")? {
                    // The kernel reports a new thread in the same way.
                    time_ns @ 1.. if pid != parent_pid => {
                        Record::Fork(Fork { pid, parent_pid, time_ns })
                    }
                    _ => Record::Other,
                }
            }
            PERF_RECORD_LOST => Record::Lost(body.u64("id").and_then(|_| body.u64("lost count"))?),
            PERF_RECORD_LOST_SAMPLES => Record::LostSamples(body.u64("lost count")?),
            _ => Record::Other,
        })
    }

    fn mapping(&self, frame: &Frame<'_>) -> Result<Record, Malformed> {
        let mut body = frame.body.clone();
        let (pid, _tid) = (body.u32("pid")?, body.u32("tid")?);
        let (start, size_bytes) = (body.u64("address")?, body.u64("length")?);
        let (file_offset, mut file) = (body.u64("file offset")?, MappedFile::default());
        if frame.kind == PERF_RECORD_MMAP2 {
            let identity = body.bytes(24, "file's identity")?;
            let (_protection, flags) = (body.u32("protection")?, body.u32("mapping's flags")?);
            file.is_shared = flags & MAP_SHARED != 0;
            if frame.misc & PERF_RECORD_MISC_MMAP_BUILD_ID != 0 {
                let id = &identity[4..][..BUILD_ID_BYTES.min(identity[0].into())];
                file.build_id = (!id.is_empty()).then(|| id.into());
            }
        }
        let (addresses, path) = (start..start.saturating_add(size_bytes), body.until_nul("path")?);
        let mapping = Mapping {
            pid,
            time_ns: self.time_ns_of(frame),
            addresses,
            file_offset,
            path: path.into(),
        };
        Ok(Record::Mapping(mapping, file))
    }

    fn sample(&self, mut body: Cursor<'_>) -> Result<Sample, Malformed> {
        let body = &mut body;
        self.skip(body, PERF_SAMPLE_IDENTIFIER)?;
        let address = self.word(body, PERF_SAMPLE_IP, "address")?.unwrap_or(0);
        let (pid, tid) = match self.has(PERF_SAMPLE_TID) {
            true => (body.u32("pid")?, body.u32("tid")?),
            false => (0, 0),
        };
        let time_ns = self.word(body, PERF_SAMPLE_TIME, "time")?.unwrap_or(0);
        let mut sample = Sample::new(pid, tid, time_ns, address);
        self.skip(
            body,
            PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU,
        )?;
        sample.period = self.word(body, PERF_SAMPLE_PERIOD, "period")?.unwrap_or(self.period);
        self.skip_counter_values(body)?;
        if let Some(count) = self.word(body, PERF_SAMPLE_CALLCHAIN, "call chain")? {
            sample.callers = body.words(count, "call chain")?;
            sample.callers.retain(|&entry| entry < PERF_CONTEXT_MAX && entry >> 63 == 0);
            // The first is where user space was interrupted, which is no return address.
            match (sample.is_in_kernel(), sample.callers.first_mut()) {
                (true, Some(first)) => *first += 1,
                (false, Some(_)) => _ = sample.callers.remove(0),
                (_, None) => {}
            }
        }
        if let Some(numbers) = self.registers.filter(|_| self.has(PERF_SAMPLE_REGS_USER)) {
            self.skip_raw_and_branches(body)?;
            self.registers_and_stack(body, numbers, &mut sample)?;
        }
        Ok(sample)
    }

    fn registers_and_stack(
        &self,
        body: &mut Cursor<'_>,
        numbers: RegisterNumbers,
        sample: &mut Sample,
    ) -> Result<(), Malformed> {
        if body.u64("register ABI")? == 0 {
            return Ok(());
        }
        // They come in the order of their bits.
        let (mask, values) =
            (self.register_mask, body.words(self.register_mask.count_ones().into(), "registers")?);
        let register = |number: u32| {
            let index = (mask & ((1 << number) - 1)).count_ones();
            (mask >> number & 1 == 1).then(|| values[index as usize])
        };
        sample.register = register(numbers.captured);
        let Some(room_bytes) = self.word(body, PERF_SAMPLE_STACK_USER, "stack size")? else {
            return Ok(());
        };
        let mut room = body.split(room_bytes, "stack")?;
        let filled_bytes = if room_bytes == 0 { 0 } else { body.u64("stack size")? };
        sample.stack = Some(StackCopy {
            stack_pointer: register(numbers.stack_pointer).unwrap_or(0),
            frame_pointer: register(numbers.frame_pointer).unwrap_or(0),
            link_register: numbers.link_register.and_then(register).unwrap_or(0),
            words: room.words(filled_bytes / 8, "stack")?,
        });
        if sample.is_in_kernel() && sample.callers.is_empty() {
            sample
                .callers
                .extend(register(numbers.instruction_pointer).map(|at| at.wrapping_add(1)));
        }
        Ok(())
    }

    fn skip_counter_values(&self, body: &mut Cursor<'_>) -> Result<(), Malformed> {
        const TIMES: u64 = 0b11;
        const ID_AND_LOST: u64 = 1 << 2 | 1 << 4;
        if !self.has(PERF_SAMPLE_READ) {
            return Ok(());
        }
        let bytes_of = |fields: u64| 8 * u64::from((self.read_format & fields).count_ones());
        let count = if self.reads_group() { body.u64("counter values")? } else { 1 };
        body.bytes(bytes_of(TIMES), "counter values")?;
        body.bytes(count.saturating_mul(8 + bytes_of(ID_AND_LOST)), "counter values").map(drop)
    }

    fn skip_raw_and_branches(&self, body: &mut Cursor<'_>) -> Result<(), Malformed> {
        const HW_INDEX: u64 = 1 << 17;
        const COUNTERS: u64 = 1 << 19;
        if self.has(PERF_SAMPLE_RAW) {
            body.u32("raw data").and_then(|size| body.bytes(size.into(), "raw data"))?;
        }
        if let Some(count) = self.word(body, PERF_SAMPLE_BRANCH_STACK, "branches")? {
            let bytes_of = |field: u64| if self.branch_sample_type & field != 0 { 8 } else { 0 };
            body.bytes(bytes_of(HW_INDEX), "branches")?;
            body.bytes(count.saturating_mul(24 + bytes_of(COUNTERS)), "branches")?;
        }
        Ok(())
    }

    /// 0 if it has none, as for what was there before recording began.
    fn time_ns_of(&self, frame: &Frame<'_>) -> u64 {
        let after =
            PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
        self.in_trailer(frame, PERF_SAMPLE_TIME, after).unwrap_or(0)
    }

    fn in_trailer(&self, frame: &Frame<'_>, field: u64, fields_after: u64) -> Option<u64> {
        let mut body = Some(frame.body.clone()).filter(|_| self.has_trailers)?;
        let offset = (body.rest().len() as u64).checked_sub(8 + self.bytes_of(fields_after))?;
        body.bytes(offset, "trailer").and_then(|_| self.word(&mut body, field, "trailer")).ok()?
    }

    fn word(
        &self,
        body: &mut Cursor<'_>,
        field: u64,
        name: &'static str,
    ) -> Result<Option<u64>, Malformed> {
        self.has(field).then(|| body.u64(name)).transpose()
    }

    fn skip(&self, body: &mut Cursor<'_>, fields: u64) -> Result<(), Malformed> {
        body.bytes(self.bytes_of(fields), "sample").map(drop)
    }

    /// For fields of one word each.
    fn bytes_of(&self, fields: u64) -> u64 {
        8 * u64::from((self.sample_type & fields).count_ones())
    }
}
