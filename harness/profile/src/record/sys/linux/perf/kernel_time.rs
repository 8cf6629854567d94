//! Time in a kernel that may not be sampled. A clock counts it all the same, so it is what the
//! samples leave of the count.

use crate::formats::recording::{Recording, Sample, ThreadChange, ThreadEvent};

/// To read the counters interrupts each thread that is running.
const INTERVAL_NS: u64 = 100_000_000;

pub(super) struct KernelTime {
    period_ns: u64,
    /// What the samples so far stand for.
    sampled_ns: u64,
    last_ns: u64,
    is_named: bool,
}

impl KernelTime {
    pub(super) fn new(frequency_hz: u32, now_ns: u64) -> Self {
        Self {
            period_ns: 1_000_000_000 / u64::from(frequency_hz),
            sampled_ns: 0,
            last_ns: now_ns,
            is_named: false,
        }
    }

    pub(super) fn is_due(&self, now_ns: u64) -> bool {
        now_ns >= self.last_ns + INTERVAL_NS
    }

    /// `counted_ns` was read before `new` was taken from the rings, if it was read at all. The
    /// samples that this adds are of pid 0, since the count is that of all threads together.
    pub(super) fn add_to(&mut self, new: &mut Recording, counted_ns: Option<u64>, now_ns: u64) {
        self.sampled_ns += (new.samples.len() as u64 + new.lost) * self.period_ns;
        let Some(counted_ns) = counted_ns else { return };
        let count = counted_ns.saturating_sub(self.sampled_ns) / self.period_ns;
        if count > 0 && !std::mem::replace(&mut self.is_named, true) {
            new.context.threads.push(ThreadEvent {
                pid: 0,
                tid: 0,
                time_ns: 0,
                change: ThreadChange::Named(b"[kernel]".into()),
            });
        }
        new.samples.extend((0..count).map(|index| {
            let time_ns = now_ns - (now_ns - self.last_ns) * index / count;
            Sample { period: self.period_ns, is_in_kernel: true, ..Sample::new(0, 0, time_ns, 0) }
        }));
        (self.sampled_ns, self.last_ns) = (self.sampled_ns + count * self.period_ns, now_ns);
    }
}
