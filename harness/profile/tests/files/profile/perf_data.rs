//! Builds a perf.data record by record.

use std::ops::Range;

use crate::PID;
use crate::assemble::{Fields, join};

/// The address, thread, time, call chain, id and period.
const SAMPLE_TYPE: u64 = 0b1_0110_0111;
const FILE_HEADER_BYTES: u64 = 104;
const ATTRIBUTES_BYTES: u64 = 96;
pub(super) const USER_CONTEXT: u64 = -512_i64 as u64;
pub(super) const CPU_CLOCK: u64 = 0;
pub(super) const PAGE_FAULTS: u64 = 2;
pub(super) const PERIOD_NS: u64 = 250_000;

#[derive(Clone)]
pub(super) struct PerfData {
    big_endian: bool,
    /// The kernel's numbers for software events. An event's id is its index.
    pub(super) events: Vec<u64>,
    pub(super) is_monotonic: bool,
    /// Whom the next records are of.
    pub(super) pid: u32,
    pub(super) tid: u32,
    pub(super) event: u64,
    pub(super) period: u64,
    /// 1 is the kernel's, and 2 user space's.
    pub(super) mode: u16,
    /// The kernel's `branch_sample_type`, and where the branches of the next samples are from.
    pub(super) branches: Option<(u64, Vec<u64>)>,
    records: Vec<Fields>,
}

impl PerfData {
    /// `PID` has anonymous code from 0x1000 to 0x100000.
    pub(super) fn new() -> Self {
        Self::in_order(false)
    }

    pub(super) fn in_order(big_endian: bool) -> Self {
        let mut data = Self {
            big_endian,
            events: vec![CPU_CLOCK],
            is_monotonic: true,
            pid: PID,
            tid: PID,
            event: 0,
            period: PERIOD_NS,
            mode: 2,
            branches: None,
            records: Vec::new(),
        };
        data.map(1, 0x1000..0x10_0000, "//anon");
        data
    }

    pub(super) fn of(&mut self, pid: u32) -> &mut Self {
        (self.pid, self.tid) = (pid, pid);
        self
    }

    pub(super) fn samples(&mut self, count: u64, time_ns: u64, address: u64) -> &mut Self {
        (0..count).for_each(|_| _ = self.chain(time_ns, address, &[]));
        self
    }

    /// The sampled address, then return addresses.
    pub(super) fn stack(&mut self, time_ns: u64, addresses: &[u64]) -> &mut Self {
        self.chain(time_ns, addresses[0], &[&[USER_CONTEXT], addresses].concat())
    }

    /// With the call chain as the kernel gives it.
    pub(super) fn chain(&mut self, time_ns: u64, address: u64, entries: &[u64]) -> &mut Self {
        let place = self.with_thread(self.start(9, self.mode).u64("address", address));
        let counts = place.u64("time", time_ns).u64("id", self.event).u64("period", self.period);
        let sample = words(counts.u64("depth", entries.len() as u64), entries);
        self.push(self.branches.iter().fold(sample, |sample, (_, origins)| {
            origins.iter().fold(sample.u64("count", origins.len() as u64), |sample, &from| {
                words(sample, &[from, 0, 0])
            })
        }))
    }

    pub(super) fn deferred_chain(&mut self, cookie: u64, addresses: &[u64]) -> &mut Self {
        let record = words(
            self.start(22, 2).u64("cookie", cookie).u64("depth", addresses.len() as u64),
            addresses,
        );
        self.push_with_trailer(record, 0)
    }

    /// The next records are the new thread's.
    pub(super) fn thread(&mut self, time_ns: u64, tid: u32) -> &mut Self {
        let pids = self.start(7, 0).u32("pid", self.pid).u32("parent", self.pid);
        let record = pids.u32("tid", tid).u32("parent", self.tid).u64("time", time_ns);
        self.tid = tid;
        self.push_with_trailer(record, time_ns)
    }

    /// What the wall clock read at time 0.
    pub(super) fn wall_clock(&mut self, seconds: u64) -> &mut Self {
        self.push(words(self.start(80, 0), &[29, 1, seconds * 1_000_000_000, 0]))
    }

    pub(super) fn event_names(&mut self, names: &[&str]) -> &mut Self {
        let start = self
            .start(80, 0)
            .u64("feature", 12)
            .u32("count", names.len() as u32)
            .u32("attribute size", 0);
        let add = |record: Fields, name: &&str| {
            record.u32("ids", 0).u32("length", padded(name).len() as u32).raw(&padded(name))
        };
        self.push(names.iter().fold(start, add))
    }

    pub(super) fn trace(&mut self) -> &mut Self {
        self.push(self.start(70, 0).u64("kind", 1))
    }

    pub(super) fn map(&mut self, time_ns: u64, at: Range<u64>, path: &str) -> &mut Self {
        let place = self.with_thread(self.start(1, 2)).u64("start", at.start);
        let record = place.u64("length", at.end - at.start).u64("offset", 0).raw(&padded(path));
        self.push_with_trailer(record, time_ns)
    }

    /// As `perf record --buildid-mmap` reports it, if there is an id.
    pub(super) fn map_file(
        &mut self,
        at: Range<u64>,
        path: &str,
        id: &[u8],
        is_shared: bool,
    ) -> &mut Self {
        let misc = 2 | u16::from(!id.is_empty()) << 14;
        let place = self.with_thread(self.start(10, misc)).u64("start", at.start);
        let mut identity = [&[id.len() as u8, 0, 0, 0], id].concat();
        identity.resize(24, 0);
        let file = place.u64("length", at.end - at.start).u64("offset", 0).raw(&identity);
        let access = file.u32("protection", 5).u32("flags", if is_shared { 1 } else { 2 });
        self.push_with_trailer(access.raw(&padded(path)), 2)
    }

    /// The next records are the child's.
    pub(super) fn fork(&mut self, time_ns: u64, child: u32) -> &mut Self {
        let pids = self.start(7, 0).u32("pid", child).u32("parent", self.pid);
        let record = pids.u32("tid", child).u32("parent", self.tid).u64("time", time_ns);
        self.push_with_trailer(record, time_ns).of(child)
    }

    pub(super) fn name(&mut self, time_ns: u64, name: &str, is_exec: bool) -> &mut Self {
        let record = self.with_thread(self.start(3, u16::from(is_exec) << 13)).raw(&padded(name));
        self.push_with_trailer(record, time_ns)
    }

    /// A tick is half a nanosecond, and tick 0 is at `time_ns`.
    pub(super) fn tick_clock(&mut self, time_ns: u64) -> &mut Self {
        self.push(self.start(79, 0).u64("shift", 1).u64("multiplier", 1).u64("zero", time_ns))
    }

    pub(super) fn unknown_record(&mut self) -> &mut Self {
        self.push(self.start(200, 0).u64("anything", 7))
    }

    pub(super) fn file(&self) -> Vec<u8> {
        let (count, records) = (self.events.len() as u64, join(&self.records));
        let entry_bytes = ATTRIBUTES_BYTES + 16;
        let ids_at = FILE_HEADER_BYTES + count * entry_bytes;
        let sizes = self.magic().u64("size", FILE_HEADER_BYTES).u64("entry size", entry_bytes);
        let events = sizes.u64("offset", FILE_HEADER_BYTES).u64("size", count * entry_bytes);
        let data = events.u64("offset", ids_at + 8 * count).u64("size", records.len() as u64);
        let entries = (0..count).fold(data.raw(&[0; 48]), |file, id| {
            self.attributes(file, id).u64("offset", ids_at + 8 * id).u64("size", 8)
        });
        (0..count).fold(entries, |file, id| file.u64("id", id)).raw(&records).bytes
    }

    /// As `perf record -o -` writes it.
    pub(super) fn piped(&self) -> Vec<u8> {
        let event = |id| self.attributes(self.start(64, 0), id).u64("id", id).sized();
        let mut parts = vec![self.magic().u64("size", 16)];
        parts.extend((0..self.events.len() as u64).map(event).chain(self.records.clone()));
        join(&parts)
    }

    fn magic(&self) -> Fields {
        Fields::new(self.big_endian).u64("magic", u64::from_le_bytes(*b"PERFILE2"))
    }

    fn attributes(&self, into: Fields, id: u64) -> Fields {
        let flags: u64 = 1 << 18 | u64::from(self.is_monotonic) << 25;
        let flags = if self.big_endian { flags.reverse_bits() } else { flags };
        let kind = into.u32("type", 1).u32("attribute size", ATTRIBUTES_BYTES as u32);
        let event = kind.u64("config", self.events[id as usize]).u64("period", 0);
        let (sample_type, branch_type) =
            self.branches.as_ref().map_or((SAMPLE_TYPE, 0), |it| (SAMPLE_TYPE | 1 << 11, it.0));
        let layout = event.u64("sample type", sample_type).u64("read", 0).u64("flags", flags);
        layout.raw(&[0; 24]).u64("branches", branch_type).raw(&[0; 12]).u32("clock", 1)
    }

    fn start(&self, kind: u32, misc: u16) -> Fields {
        Fields::new(self.big_endian).u32("type", kind).u16("misc", misc).u16("size", 0)
    }

    fn with_thread(&self, record: Fields) -> Fields {
        record.u32("pid", self.pid).u32("tid", self.tid)
    }

    fn push_with_trailer(&mut self, record: Fields, time_ns: u64) -> &mut Self {
        self.push(self.with_thread(record).u64("time", time_ns).u64("id", 0))
    }

    fn push(&mut self, record: Fields) -> &mut Self {
        self.records.push(record.sized());
        self
    }
}

fn words(record: Fields, words: &[u64]) -> Fields {
    words.iter().fold(record, |record, &word| record.u64("word", word))
}

fn padded(text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(8), 0);
    bytes
}
