//! The events that can trigger a sample.

use std::fmt;
use std::str::FromStr;

/// What a sampler counts between samples.
///
/// Context switches and migrations are absent: they happen in the kernel, which few may sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Event {
    /// Time on a CPU, by a per-CPU timer. Needs no PMU.
    #[default]
    CpuClock,
    /// Time on a CPU, by the task's own clock. Needs no PMU.
    TaskClock,
    /// Page faults.
    PageFaults,
    /// Page faults that needed no I/O.
    MinorFaults,
    /// Page faults that needed I/O.
    MajorFaults,
    /// CPU cycles.
    Cycles,
    /// Retired instructions.
    Instructions,
    /// Cache accesses, usually of the last level.
    CacheReferences,
    /// Cache misses, usually of the last level.
    CacheMisses,
    /// Retired branches.
    Branches,
    /// Mispredicted branches.
    BranchMisses,
    /// Bus cycles.
    BusCycles,
    /// Cycles stalled on fetching and decoding.
    StalledCyclesFrontend,
    /// Cycles stalled on execution.
    StalledCyclesBackend,
    /// Cycles at a rate that frequency scaling does not change.
    RefCycles,
}

impl Event {
    /// Every event, software first.
    pub const ALL: &[Self] = &[
        Self::CpuClock,
        Self::TaskClock,
        Self::PageFaults,
        Self::MinorFaults,
        Self::MajorFaults,
        Self::Cycles,
        Self::Instructions,
        Self::CacheReferences,
        Self::CacheMisses,
        Self::Branches,
        Self::BranchMisses,
        Self::BusCycles,
        Self::StalledCyclesFrontend,
        Self::StalledCyclesBackend,
        Self::RefCycles,
    ];

    /// The name as perf spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::CpuClock => "cpu-clock",
            Self::TaskClock => "task-clock",
            Self::PageFaults => "page-faults",
            Self::MinorFaults => "minor-faults",
            Self::MajorFaults => "major-faults",
            Self::Cycles => "cycles",
            Self::Instructions => "instructions",
            Self::CacheReferences => "cache-references",
            Self::CacheMisses => "cache-misses",
            Self::Branches => "branches",
            Self::BranchMisses => "branch-misses",
            Self::BusCycles => "bus-cycles",
            Self::StalledCyclesFrontend => "stalled-cycles-frontend",
            Self::StalledCyclesBackend => "stalled-cycles-backend",
            Self::RefCycles => "ref-cycles",
        }
    }

    /// The `type` and `config` by which Linux knows it.
    pub(crate) fn perf_numbers(self) -> (u32, u64) {
        const HARDWARE: u32 = 0;
        const SOFTWARE: u32 = 1;
        match self {
            Self::CpuClock => (SOFTWARE, 0),
            Self::TaskClock => (SOFTWARE, 1),
            Self::PageFaults => (SOFTWARE, 2),
            Self::MinorFaults => (SOFTWARE, 5),
            Self::MajorFaults => (SOFTWARE, 6),
            Self::Cycles => (HARDWARE, 0),
            Self::Instructions => (HARDWARE, 1),
            Self::CacheReferences => (HARDWARE, 2),
            Self::CacheMisses => (HARDWARE, 3),
            Self::Branches => (HARDWARE, 4),
            Self::BranchMisses => (HARDWARE, 5),
            Self::BusCycles => (HARDWARE, 6),
            Self::StalledCyclesFrontend => (HARDWARE, 7),
            Self::StalledCyclesBackend => (HARDWARE, 8),
            Self::RefCycles => (HARDWARE, 9),
        }
    }

    /// Whether the event needs a PMU (the CPU's performance counters).
    pub fn is_hardware(self) -> bool {
        !self.is_clock()
            && !matches!(self, Self::PageFaults | Self::MinorFaults | Self::MajorFaults)
    }

    /// Whether the event is the passing of time, the only kind that a
    /// [`TimerSampler`](crate::TimerSampler) takes.
    pub fn is_clock(self) -> bool {
        matches!(self, Self::CpuClock | Self::TaskClock)
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Event {
    type Err = UnknownEvent;

    /// Takes each [`Event::name`], and perf's aliases for them.
    fn from_str(text: &str) -> Result<Self, UnknownEvent> {
        let name = match text {
            "cpu-cycles" => "cycles",
            "branch-instructions" => "branches",
            "faults" => "page-faults",
            "idle-cycles-frontend" => "stalled-cycles-frontend",
            "idle-cycles-backend" => "stalled-cycles-backend",
            name => name,
        };
        let event = Self::ALL.iter().copied().find(|event| event.name() == name);
        event.ok_or_else(|| UnknownEvent(text.into()))
    }
}

/// A name that is no [`Event`]. The message lists the choices.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown event {:?}; the choices are {}", .0, choices())]
pub struct UnknownEvent(String);

fn choices() -> String {
    Event::ALL.iter().map(|event| event.name()).collect::<Vec<_>>().join(", ")
}
