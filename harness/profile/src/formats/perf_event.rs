//! The records of Linux's perf events, as a ring holds them and a perf.data keeps them.
//!
//! Samples are parsed here, since `linux-perf-event-reader` drops their branch stacks and misreads
//! their counter values.

use byteorder::{BigEndian, LittleEndian};
use linux_perf_event_reader::{
    CommOrExecRecord, CpuMode, ForkOrExitRecord, LostRecord, Mmap2FileId, Mmap2Record, MmapRecord,
    RawData,
};

use super::cursor::{ByteOrder, Cursor, Malformed};
use super::recording::{
    Fork, MappedFile, Mapping, Recording, Sample, StackCopy, StackEnd, ThreadChange, ThreadEvent,
};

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
const PERF_RECORD_EXIT: u32 = 4;
const PERF_RECORD_FORK: u32 = 7;
pub(crate) const PERF_RECORD_SAMPLE: u32 = 9;
const PERF_RECORD_MMAP2: u32 = 10;
pub(crate) const PERF_RECORD_LOST_SAMPLES: u32 = 13;

/// A mapping is not executable, a name comes from `exec`, or perf made up a fork.
const MISC_DATA_OR_EXEC: u16 = 1 << 13;
const PERF_RECORD_MISC_MMAP_BUILD_ID: u16 = 1 << 14;
/// In a call chain, this and higher values say whose frames follow.
const PERF_CONTEXT_MAX: u64 = -4095_i64 as u64;
const PERF_CONTEXT_USER: u64 = -512_i64 as u64;
/// A cookie follows, by which a later record has the frames.
const PERF_CONTEXT_USER_DEFERRED: u64 = -640_i64 as u64;
const PERF_SAMPLE_BRANCH_CALL_STACK: u64 = 1 << 11;
const MAP_SHARED: u32 = 1;
const PERF_FORMAT_GROUP: u64 = 1 << 3;
pub(crate) const HEADER_BYTES: u16 = 8;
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

/// Parses a record's body as one of the crate's types.
macro_rules! parse {
    ($kind:ident, $frame:expr $(, $misc:expr)?) => {{
        let body = RawData::Single($frame.body.rest());
        let parsed = match $frame.body.order() {
            ByteOrder::Little => $kind::parse::<LittleEndian>(body $(, $misc)?),
            ByteOrder::Big => $kind::parse::<BigEndian>(body $(, $misc)?),
        };
        parsed.or(Err(Malformed::CutShort("record's fields")))?
    }};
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

    /// Whether its samples have recent branches, other than the calls that are still open.
    pub(crate) fn has_branch_history(&self) -> bool {
        self.has(PERF_SAMPLE_BRANCH_STACK)
            && self.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK == 0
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

    /// For any record but a sample.
    pub(crate) fn add_record(
        &self,
        frame: &Frame<'_>,
        into: &mut Recording,
    ) -> Result<(), Malformed> {
        let is_flagged = frame.misc & MISC_DATA_OR_EXEC != 0;
        let mut add_change = |pid: i32, tid: i32, time_ns, change| {
            let (pid, tid) = (pid.cast_unsigned(), tid.cast_unsigned());
            into.context.threads.push(ThreadEvent { pid, tid, time_ns, change });
        };
        match frame.kind {
            PERF_RECORD_MMAP | PERF_RECORD_MMAP2 if !is_flagged => {
                into.mappings
                    .extend(Some(self.mapping(frame)?).filter(|it| !it.addresses.is_empty()));
            }
            PERF_RECORD_COMM => {
                let CommOrExecRecord { pid, tid, name, is_execve } =
                    parse!(CommOrExecRecord, frame, frame.misc);
                let change = if is_execve { ThreadChange::Exec } else { ThreadChange::Named };
                add_change(pid, tid, self.time_ns_of(frame), change(name.as_slice().into()));
            }
            PERF_RECORD_FORK if !is_flagged => {
                let ForkOrExitRecord { pid, ppid, tid, ptid, timestamp } =
                    parse!(ForkOrExitRecord, frame);
                // perf makes some up, with no time, for what was running when it attached.
                if timestamp > 0 {
                    add_change(pid, tid, timestamp, ThreadChange::Born(ptid.cast_unsigned()));
                    let (pid, parent_pid) = (pid.cast_unsigned(), ppid.cast_unsigned());
                    into.forks.extend((pid != parent_pid).then_some(Fork {
                        pid,
                        parent_pid,
                        time_ns: timestamp,
                    }));
                }
            }
            PERF_RECORD_EXIT => {
                let ForkOrExitRecord { pid, tid, timestamp, .. } = parse!(ForkOrExitRecord, frame);
                add_change(pid, tid, timestamp, ThreadChange::Exited);
            }
            PERF_RECORD_LOST => {
                into.lost = into.lost.saturating_add(parse!(LostRecord, frame).count)
            }
            _ => {}
        }
        Ok(())
    }

    fn mapping(&self, frame: &Frame<'_>) -> Result<Mapping, Malformed> {
        /// Where a record with a build id gives its size. The crate panics at a bad one.
        const ID_SIZE_OFFSET: usize = 32;
        let mapping =
            |pid: i32, start: u64, size_bytes, file_offset, path: RawData<'_>, file| Mapping {
                pid: pid.cast_unsigned(),
                time_ns: self.time_ns_of(frame),
                addresses: start..start.saturating_add(size_bytes),
                file_offset,
                path: path.as_slice().into(),
                file,
            };
        if frame.kind == PERF_RECORD_MMAP {
            let it = parse!(MmapRecord, frame, frame.misc);
            return Ok(mapping(
                it.pid,
                it.address,
                it.length,
                it.page_offset,
                it.path,
                MappedFile::default(),
            ));
        }
        let id_bytes = frame.body.rest().get(ID_SIZE_OFFSET).map_or(0, |&it| usize::from(it));
        if frame.misc & PERF_RECORD_MISC_MMAP_BUILD_ID != 0 && id_bytes > BUILD_ID_BYTES {
            return Err(Malformed::Invalid("size of a build id"));
        }
        let it = parse!(Mmap2Record, frame, frame.misc);
        let mut file = MappedFile { is_shared: it.flags & MAP_SHARED != 0, ..Default::default() };
        match it.file_id {
            Mmap2FileId::BuildId(id) => file.build_id = id,
            Mmap2FileId::InodeAndVersion(id) => file.inode = id.inode,
        }
        Ok(mapping(it.pid, it.address, it.length, it.page_offset, it.path, file))
    }

    /// Replaces `sample`. Gives the cookie of its call chain, if that is in a later record.
    pub(crate) fn read_sample(
        &self,
        frame: &Frame<'_>,
        sample: &mut Sample,
    ) -> Result<Option<u64>, Malformed> {
        let body = &mut frame.body.clone();
        self.skip(body, PERF_SAMPLE_IDENTIFIER)?;
        sample.address = self.word(body, PERF_SAMPLE_IP, "address")?.unwrap_or(0);
        (sample.pid, sample.tid) = match self.has(PERF_SAMPLE_TID) {
            true => (body.u32("pid")?, body.u32("tid")?),
            false => (0, 0),
        };
        sample.time_ns = self.word(body, PERF_SAMPLE_TIME, "time")?.unwrap_or(0);
        self.skip(
            body,
            PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU,
        )?;
        sample.period = self.word(body, PERF_SAMPLE_PERIOD, "period")?.unwrap_or(self.period);
        // An event can skid into the kernel, and still have the mode of user space.
        sample.is_in_kernel = sample.address >> 63 == 1
            || !matches!(
                CpuMode::from_misc(frame.misc),
                CpuMode::User | CpuMode::GuestUser | CpuMode::Unknown
            );
        (sample.register, sample.stack, sample.stack_end) = (None, None, StackEnd::Unstated);
        self.skip_counter_values(body)?;
        let cookie = match self.word(body, PERF_SAMPLE_CALLCHAIN, "call chain")? {
            Some(count) => {
                body.words_into(count, "call chain", &mut sample.callers)?;
                keep_user_callers(sample)
            }
            None => {
                sample.callers.clear();
                None
            }
        };
        if self.has(PERF_SAMPLE_RAW) {
            body.u32("raw data").and_then(|size| body.bytes(size.into(), "raw data"))?;
        }
        self.branches(body, sample)?;
        if let Some(numbers) = self.registers.filter(|_| self.has(PERF_SAMPLE_REGS_USER)) {
            self.registers_and_stack(body, numbers, sample)?;
        }
        Ok(cookie)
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
            instruction_pointer: register(numbers.instruction_pointer).unwrap_or(0),
            stack_pointer: register(numbers.stack_pointer).unwrap_or(0),
            frame_pointer: register(numbers.frame_pointer).unwrap_or(0),
            link_register: numbers.link_register.and_then(register).unwrap_or(0),
            words: room.words(filled_bytes / 8, "stack")?,
        });
        if sample.is_in_kernel && sample.callers.is_empty() {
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

    /// With `perf record --call-graph lbr`, they are the calls that have not returned.
    fn branches(&self, body: &mut Cursor<'_>, sample: &mut Sample) -> Result<(), Malformed> {
        const HW_INDEX: u64 = 1 << 17;
        const COUNTERS: u64 = 1 << 19;
        let Some(count) = self.word(body, PERF_SAMPLE_BRANCH_STACK, "branches")? else {
            return Ok(());
        };
        let bytes_of = |field: u64| if self.branch_sample_type & field != 0 { 8 } else { 0 };
        body.bytes(bytes_of(HW_INDEX), "branches")?;
        let branches = body.words(count.saturating_mul(3), "branches")?;
        body.bytes(count * bytes_of(COUNTERS), "branches")?;
        if !self.has_branch_history() {
            sample.callers.truncate(sample.is_in_kernel.into());
            let calls = branches.iter().step_by(3).filter(|&&from| from >> 63 == 0);
            sample.callers.extend(calls.map(|from| from + 1));
            sample.stack_end = StackEnd::EndOfChain;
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

/// Makes callers of the call chain that `sample.callers` holds. Gives its cookie, if it is deferred.
fn keep_user_callers(sample: &mut Sample) -> Option<u64> {
    let chain = &mut sample.callers;
    let is_user = |&entry: &u64| entry == PERF_CONTEXT_USER || entry == PERF_CONTEXT_USER_DEFERRED;
    match chain.iter().position(is_user) {
        Some(mark) if chain[mark] == PERF_CONTEXT_USER_DEFERRED => {
            let cookie = chain.get(mark + 1).copied();
            chain.clear();
            sample.stack_end = StackEnd::Cut;
            return cookie;
        }
        Some(mark) => _ = chain.drain(..=mark),
        // Only the kernel's frames follow their mark.
        None if chain.first().is_some_and(|&entry| entry >= PERF_CONTEXT_MAX) => chain.clear(),
        None => chain.retain(|&entry| entry >> 63 == 0),
    }
    use_user_chain(sample);
    None
}

/// `sample.callers` starts with where user space was interrupted, which is no return address.
pub(crate) fn use_user_chain(sample: &mut Sample) {
    match (sample.is_in_kernel, sample.callers.first_mut()) {
        (true, Some(first)) => *first = first.wrapping_add(1),
        (false, Some(_)) => _ = sample.callers.remove(0),
        (_, None) => return,
    }
    sample.stack_end = StackEnd::EndOfChain;
}
