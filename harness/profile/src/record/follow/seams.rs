//! Finds where a jitdump goes on after bytes that are no record.
//!
//! A forked child that closes the file writes out its copy of the parent's buffer. That starts in
//! the middle of a record, can land in the middle of another, and repeats the whole ones.

use crate::formats::jitdump::{Header, PREFIX_BYTES};

/// Some minutes, on any clock that runtimes use. A record that is further off must go by its size.
const MAX_TIME_STEP: u64 = 1 << 38;
/// So many possible sizes in a row are no accident.
const SURE_RECORD_COUNT: usize = 4;

pub(super) struct Seams {
    header: Header,
    last_time: Option<u64>,
}

impl Seams {
    /// `None` unless `start` is that of a jitdump.
    pub(super) fn of(start: &[u8]) -> Option<Self> {
        Some(Self { header: Header::read(start).ok()?, last_time: None })
    }

    /// Whether the record at the start of `rest` is whole, as far as `rest` shows.
    pub(super) fn accept(&mut self, rest: &[u8]) -> bool {
        let size_bytes = self.header.layout().size_of_first(rest).unwrap_or(0);
        let is_whole =
            self.leads_on(rest) && self.leads_on(rest.get(size_bytes..).unwrap_or_default());
        self.last_time = self.header.time_of_first(rest).filter(|_| is_whole).or(self.last_time);
        is_whole
    }

    /// The offset of the next record after the start of `rest`, and whether it repeats an earlier one.
    pub(super) fn next_record(&self, rest: &[u8]) -> Option<(usize, bool)> {
        let is_record = |rest: &[u8]| {
            let after = self.header.layout().size_of_first(rest).and_then(|it| rest.get(it..));
            self.is_likely(rest) && after.is_some_and(|it| self.leads_on(it))
        };
        let offset = (1..rest.len()).find(|&it| is_record(&rest[it..]))?;
        let time = self.header.time_of_first(&rest[offset..]);
        Some((offset, time <= self.header.time_of_first(rest).or(self.last_time)))
    }

    fn is_likely(&self, rest: &[u8]) -> bool {
        let is_near =
            |time| self.last_time.is_none_or(|it| it.abs_diff(time) <= MAX_TIME_STEP.min(it / 2));
        self.header.time_of_first(rest).is_some_and(is_near)
    }

    fn leads_on(&self, mut rest: &[u8]) -> bool {
        for _ in 0..SURE_RECORD_COUNT {
            let is_reserved = rest.iter().take(2 * PREFIX_BYTES as usize).all(|&byte| byte == 0);
            if rest.len() < PREFIX_BYTES as usize || is_reserved || self.is_likely(rest) {
                break;
            }
            match self.header.layout().size_of_first(rest).and_then(|it| rest.get(it..)) {
                Some(after) => rest = after,
                None => return false,
            }
        }
        true
    }
}
