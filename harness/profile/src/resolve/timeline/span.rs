//! For how long an answer holds, so that it need not be looked up for each sample.

/// Both ends are inside it. By default it is all of time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    first_ns: u64,
    last_ns: u64,
}

impl Default for Span {
    fn default() -> Self {
        Self { first_ns: 0, last_ns: u64::MAX }
    }
}

impl Span {
    pub(crate) const EMPTY: Self = Self { first_ns: 1, last_ns: 0 };

    pub(crate) fn narrow(&mut self, first_ns: u64, last_ns: u64) {
        (self.first_ns, self.last_ns) = (self.first_ns.max(first_ns), self.last_ns.min(last_ns));
    }

    pub(crate) fn narrow_to(&mut self, other: Self) {
        self.narrow(other.first_ns, other.last_ns);
    }

    pub(crate) fn contains(self, time_ns: u64) -> bool {
        self.first_ns <= time_ns && time_ns <= self.last_ns
    }

    pub(crate) fn first_ns(self) -> u64 {
        self.first_ns
    }

    /// The first time that follows it.
    pub(crate) fn next_ns(self) -> Option<u64> {
        self.last_ns.checked_add(1)
    }
}
