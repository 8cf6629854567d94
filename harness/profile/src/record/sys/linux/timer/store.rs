//! Room for samples that a signal handler can write to: no lock, no allocation.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::{fmt, process, thread};

use crate::formats::recording::{Recording, Sample, StackCopy};
use crate::record::config::SamplerConfig;
use crate::record::sys::chosen::arch::Registers;

/// A record is a tag, the time, five registers, the number of callers, the callers and the top of
/// the stack. The tag holds the record's length and the thread id. It is written last, and is zero
/// until then.
const FIXED_WORDS: usize = 8;

/// One process's samples.
pub(super) struct Store {
    pid: u32,
    words: Box<[AtomicU64]>,
    reserved_words: AtomicUsize,
    lost: AtomicU64,
    closed: AtomicBool,
    /// Set only in a forked child, whose copy of this store holds its parent's samples.
    after_fork: OnceLock<Arc<Store>>,
}

impl Store {
    pub(super) fn new(capacity_words: usize) -> Arc<Self> {
        // Zeroed pages cost no memory until they are written.
        #[allow(unsafe_code)]
        // SAFETY: all zeros is a valid `AtomicU64`.
        let words = unsafe { Box::new_zeroed_slice(capacity_words).assume_init() };
        Arc::new(Self {
            pid: process::id(),
            words,
            reserved_words: AtomicUsize::new(0),
            lost: AtomicU64::new(0),
            closed: AtomicBool::new(false),
            after_fork: OnceLock::new(),
        })
    }

    /// The store of the calling process, which is a new one the first time after a fork.
    pub(super) fn of_this_process(self: &Arc<Self>) -> &Arc<Self> {
        if self.is_of_this_process() && self.after_fork.get().is_none() {
            return self;
        }
        self.after_fork.get_or_init(|| Self::new(self.words.len())).of_this_process()
    }

    pub(super) fn is_of_this_process(&self) -> bool {
        self.pid == process::id()
    }

    pub(super) fn close(&self) {
        self.closed.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }

    /// Safe in a signal handler.
    pub(super) fn push(
        &self,
        tid: u32,
        time_ns: u64,
        registers: &Registers,
        callers: &[u64],
        stack: impl ExactSizeIterator<Item = u64>,
    ) {
        let len = FIXED_WORDS + callers.len() + stack.len();
        let reserve = |start| Some(start + len).filter(|&end| end <= self.words.len());
        let Ok(start) =
            self.reserved_words.fetch_update(Ordering::Relaxed, Ordering::Relaxed, reserve)
        else {
            self.lost.fetch_add(1, Ordering::Relaxed);
            return;
        };
        let fixed = [
            time_ns,
            registers.instruction_pointer,
            registers.captured,
            registers.stack_pointer,
            registers.frame_pointer,
            registers.link_register,
            callers.len() as u64,
        ];
        let values = fixed.iter().chain(callers).copied().chain(stack);
        for (word, value) in self.words[start + 1..].iter().zip(values) {
            word.store(value, Ordering::Relaxed);
        }
        self.words[start].store((len as u64) << 32 | u64::from(tid), Ordering::Release);
    }

    pub(super) fn recording(&self, config: &SamplerConfig) -> Recording {
        let value = |word: &AtomicU64| word.load(Ordering::Relaxed);
        let mut rest = &self.words[..self.reserved_words.load(Ordering::Relaxed)];
        let mut samples = Vec::new();
        while let Some(tag) = rest.first() {
            let tag = tag.load(Ordering::Acquire);
            if tag == 0 {
                // Another thread's handler is in the middle of this record.
                thread::yield_now();
                continue;
            }
            let record;
            (record, rest) = rest.split_at((tag >> 32) as usize);
            let (fixed, lists) =
                record.split_first_chunk::<FIXED_WORDS>().expect("`push` wrote it");
            let [_, time_ns, address, captured, stack_pointer, frame_pointer, link_register, depth] =
                fixed.each_ref().map(value);
            let (callers, stack) = lists.split_at(depth as usize);
            let mut sample = Sample::new(self.pid, tag as u32, time_ns, address);
            sample.register = config.capture_register.then_some(captured);
            sample.callers = callers.iter().map(value).collect();
            sample.stack = (config.stack_bytes > 0).then(|| {
                let words = stack.iter().map(value).collect();
                StackCopy {
                    stack_pointer,
                    frame_pointer,
                    link_register,
                    words,
                    ..Default::default()
                }
            });
            samples.push(sample);
        }
        Recording { samples, lost: value(&self.lost), ..Recording::default() }.sorted()
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("pid", &self.pid).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_that_do_not_fit_are_counted_as_lost() {
        let store = Store::new(2 * FIXED_WORDS + 2);
        let push = |tid, time_ns, instruction_pointer, captured, callers: &[u64]| {
            let registers = Registers { instruction_pointer, captured, ..Registers::default() };
            store.push(tid, time_ns, &registers, callers, std::iter::empty());
        };
        push(7, 30, 0xa0, 1, &[0xb0, 0xc0]);
        push(7, 40, 0xa1, 1, &[0xb0]);
        push(8, 20, 0xa2, 2, &[]);
        push(8, 50, 0xa3, 2, &[]);

        let recording =
            store.recording(&SamplerConfig { capture_register: true, ..Default::default() });
        let kept = recording.samples.iter().map(|s| (s.tid, s.address, s.register, &s.callers[..]));
        let expected = [(8, 0xa2, Some(2), &[][..]), (7, 0xa0, Some(1), &[0xb0, 0xc0])];
        assert_eq!(kept.collect::<Vec<_>>(), expected);
        assert_eq!(recording.lost, 2);
    }
}
