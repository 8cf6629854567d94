//! Decides when a thread is next interrupted, and whether an interruption counts as a sample.
//!
//! CPU-time timers fire only on the scheduler's tick, so the timer runs on wall-clock time. That
//! has two hazards. It fires in threads that sleep, which a CPU profile must leave out. And where
//! delivering a signal takes longer than the period, the next one is due before the thread has run
//! an instruction. In both cases the delay doubles; it halves again once the thread gets on.

/// The kernel's own floor for `cpu-clock`.
const MIN_PERIOD_NS: u64 = 10_000;
const MAX_BACKOFF_NS: u64 = 4_000_000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Pace {
    period_ns: u64,
    delay_ns: u64,
    last_register_digest: u64,
}

impl Pace {
    pub(super) fn new(frequency_hz: u32) -> Self {
        let period_ns = (1_000_000_000 / u64::from(frequency_hz)).max(MIN_PERIOD_NS);
        Self { period_ns, delay_ns: period_ns, last_register_digest: 0 }
    }

    pub(super) fn delay_ns(&self) -> u64 {
        self.delay_ns
    }

    /// Takes what the thread did during the delay. Returns whether to sample it.
    pub(super) fn interrupted(&mut self, ran_ns: u64, slept: bool, register_digest: u64) -> bool {
        // One that only waited for a CPU is in the middle of its work, however small its share.
        let was_running = ran_ns >= if slept { self.delay_ns } else { self.period_ns } / 2;
        let got_on = was_running && register_digest != self.last_register_digest;
        self.last_register_digest = register_digest;
        let delay_ns = if got_on { self.delay_ns / 2 } else { self.delay_ns * 2 };
        self.delay_ns = delay_ns.min(MAX_BACKOFF_NS).max(self.period_ns);
        was_running
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_gets_on_when_delivery_is_slower_than_the_period() {
        const DELIVERY_NS: u64 = 300_000;
        let mut pace = Pace::new(100_000);
        let mut useful_ns = 0;
        for _ in 0..100 {
            useful_ns += pace.delay_ns().saturating_sub(DELIVERY_NS);
            pace.interrupted(pace.delay_ns().max(DELIVERY_NS), false, useful_ns);
        }
        assert!(useful_ns > DELIVERY_NS, "{useful_ns}");
    }

    #[test]
    fn a_sleeping_thread_is_not_sampled_and_the_rate_recovers_when_it_wakes() {
        let mut pace = Pace::new(4000);
        assert!((0..10).all(|digest| !pace.interrupted(5000, true, digest)));
        assert_eq!(pace.delay_ns(), MAX_BACKOFF_NS);
        assert!(!pace.interrupted(MAX_BACKOFF_NS / 4, true, 0));
        assert!((10..20).all(|digest| pace.interrupted(pace.delay_ns(), false, digest)));
        assert_eq!(pace.delay_ns(), 250_000);
    }

    #[test]
    fn a_thread_with_a_small_share_of_a_cpu_is_sampled_by_its_cpu_time() {
        for competitors in [1, 2, 4, 9, 19] {
            let (mut pace, mut cpu_time_ns, mut samples) = (Pace::new(4000), 0, 0);
            while cpu_time_ns < 100_000_000 {
                let ran_ns = pace.delay_ns() / (competitors + 1);
                cpu_time_ns += ran_ns;
                samples += u32::from(pace.interrupted(ran_ns, false, cpu_time_ns));
            }
            // Alone it would get 400.
            assert!((250..=800).contains(&samples), "{samples} beside {competitors}");
        }
    }
}
