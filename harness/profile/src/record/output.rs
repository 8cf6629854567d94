//! Gathers what goes in a recording, and writes it several times a second.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::mem;
use std::time::{Duration, Instant, SystemTime};

use super::sys;
use super::unwinder::Results;
use crate::formats::file::wall_ns;
use crate::formats::recording::{
    Clock, KeptCode, Recording, Sample, TickClock, USUAL_BLOCK_BYTES, Writer,
};

/// So much is lost if the recorder is killed.
const WRITE_INTERVAL: Duration = Duration::from_millis(250);

const MAX_CODE_BYTES: usize = 128 << 20;

pub(super) struct Output<'a> {
    writer: Writer<&'a mut dyn Write>,
    /// What has yet to be written.
    pub(super) part: Recording,
    contents: BTreeMap<u32, Vec<u8>>,
    waiting_bytes: usize,
    code_bytes: usize,
    last_write: Instant,
    first_ticks: Option<(u64, u64)>,
    pub(super) wall_offset_ns: u64,
    pub(super) written: Written,
}

#[derive(Default)]
pub(super) struct Written {
    pub(super) unflushed: Vec<(u32, Vec<u8>)>,
    pub(super) samples: u64,
    pub(super) jit_files: Vec<String>,
    pub(super) warnings: Vec<String>,
    /// Nothing is written after it.
    pub(super) error: Option<io::Error>,
}

impl<'a> Output<'a> {
    pub(super) fn new(out: &'a mut dyn Write, mut part: Recording) -> io::Result<Self> {
        let wall_offset_ns = wall_ns(SystemTime::now()).saturating_sub(sys::now_ns());
        part.context.wall_offset_ns = Some(wall_offset_ns);
        let mut writer = Writer::new(out)?;
        writer.part(&part)?;
        let ((part, contents, waiting_bytes, written), last_write) =
            (Default::default(), Instant::now());
        Ok(Self {
            writer,
            part,
            contents,
            waiting_bytes,
            code_bytes: 0,
            last_write,
            first_ticks: read_ticks(),
            wall_offset_ns,
            written,
        })
    }

    pub(super) fn wall_ns(&self, time_ns: u64) -> u64 {
        self.wall_offset_ns.saturating_add(time_ns)
    }

    pub(super) fn warn(&mut self, message: String) {
        if !self.written.warnings.contains(&message) {
            self.written.warnings.push(message);
        }
    }

    pub(super) fn add_results(&mut self, (part, warnings): Results) {
        self.waiting_bytes += part.samples.iter().map(Sample::size_bytes).sum::<usize>();
        self.part.append(part);
        warnings.into_iter().for_each(|warning| self.warn(warning));
        self.write_if_large();
    }

    pub(super) fn new_contents(&mut self) -> u32 {
        self.writer.new_contents()
    }

    pub(super) fn add_contents(&mut self, number: u32, bytes: &[u8]) {
        self.contents.entry(number).or_default().extend_from_slice(bytes);
        self.waiting_bytes += bytes.len();
        self.write_if_large();
    }

    pub(super) fn has_room_for_code(&self) -> bool {
        self.code_bytes < MAX_CODE_BYTES
    }

    pub(super) fn add_code(&mut self, code: KeptCode) {
        self.code_bytes += code.bytes.len();
        self.waiting_bytes += code.bytes.len();
        if !self.has_room_for_code() {
            self.warn("unannounced code beyond the first 128 MiB is not kept, so later rows can be of code that was replaced".into());
        }
        self.part.context.code.push(code);
        self.write_if_large();
    }

    fn write_if_large(&mut self) {
        if self.waiting_bytes >= USUAL_BLOCK_BYTES {
            self.write();
        }
    }

    pub(super) fn write_if_due(&mut self) {
        if self.last_write.elapsed() >= WRITE_INTERVAL {
            self.write();
        }
    }

    /// What names the samples goes first.
    pub(super) fn write(&mut self) {
        let (mut part, contents) = (mem::take(&mut self.part), mem::take(&mut self.contents));
        (self.waiting_bytes, self.last_write) = (0, Instant::now());
        if self.written.error.is_some() || contents.is_empty() && part == Recording::default() {
            return;
        }
        part.context.ticks =
            self.first_ticks.zip(read_ticks()).and_then(|(first, last)| tick_clock(first, last));
        let result = contents
            .iter()
            .try_for_each(|(&number, bytes)| self.writer.add_contents(number, bytes));
        match result.and_then(|()| self.writer.part(&part)) {
            Ok(()) => self.written.samples += part.samples.len() as u64,
            Err(error) => self.written.error = Some(error),
        }
    }

    pub(super) fn finish(mut self) -> Written {
        self.write();
        self.written.error = self.written.error.or_else(|| self.writer.end().err());
        self.written
    }
}

/// The CPU's ticks and the clock, at one moment: of some tries, the one that was least interrupted.
fn read_ticks() -> Option<(u64, u64)> {
    let attempt = |_| {
        let (before, time_ns, after) = (sys::cpu_ticks()?, sys::now_ns(), sys::cpu_ticks()?);
        Some((after.wrapping_sub(before), before.midpoint(after), time_ns))
    };
    (0..16).filter_map(attempt).min().map(|(_, ticks, time_ns)| (ticks, time_ns))
}

fn tick_clock(
    (ticks, time_ns): (u64, u64),
    (last_ticks, last_ns): (u64, u64),
) -> Option<TickClock> {
    let tick_ns = last_ns.checked_sub(time_ns)? as f64 / last_ticks.checked_sub(ticks)? as f64;
    tick_ns.is_normal().then_some(TickClock { ticks, time_ns, tick_ns, clock: Clock::Monotonic })
}
