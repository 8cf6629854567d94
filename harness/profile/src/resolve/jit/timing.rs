//! Puts a file's times on the recording's clock, or finds that they cannot be.

use super::candidate::Candidate;
use crate::formats::jitdump::MIN_WALL_CLOCK_NS;
use crate::formats::kind::Format;
use crate::formats::recording::{Clock, TickClock};
use crate::resolve::run::Run;
use crate::resolve::timeline::Timeline;

/// A process can go on compiling for a moment after it was last seen.
const AFTER_LAST_SEEN_NS: u64 = 10_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timing {
    Exact,
    /// Ticks of a known length, taken to start when the file was mapped.
    Anchored,
    /// A perf map.
    Absent,
    UnknownTicks,
    RecordingOnOtherClock,
    ImpossibleTimes,
    /// It may be from another run.
    OutsideProcess,
}

impl Timing {
    /// Converts the times of `timeline` if they are ticks. `mapped_ns` is when `pid` mapped the file.
    pub(super) fn settle(
        candidate: &Candidate,
        timeline: &mut Timeline,
        run: &Run,
        pid: u32,
        mapped_ns: Option<u64>,
    ) -> Self {
        let context = &run.recording.context;
        let mut timing = Self::Exact;
        if candidate.format == Format::PerfMap {
            return Self::Absent;
        } else if let Some(header) = candidate.jitdump_header.filter(|it| it.has_tick_times()) {
            let ticks = match (context.ticks, mapped_ns) {
                (Some(ticks), _) if ticks.clock == context.clock => ticks,
                (Some(ticks), Some(time_ns @ 1..)) => {
                    timing = Self::Anchored;
                    TickClock { ticks: header.time, time_ns, ..ticks }
                }
                _ => return Self::UnknownTicks,
            };
            timeline.convert_times(|time| ticks.time_ns_at(time));
        } else if context.clock != Clock::Monotonic {
            return Self::RecordingOnOtherClock;
        } else if let Some(facts) =
            run.processes.get(pid).and_then(|it| it.facts).filter(|it| it.clock_offset_ns != 0)
        {
            timeline.convert_times(|time| time.saturating_sub_signed(facts.clock_offset_ns));
        }
        let Some((first_ns, last_ns)) = timeline.times_ns().map(|it| it.into_inner()) else {
            return timing;
        };
        if last_ns == 0 || first_ns >= MIN_WALL_CLOCK_NS {
            Self::ImpossibleTimes
        } else if first_ns > run.last_seen_ns().saturating_add(AFTER_LAST_SEEN_NS)
            || run.processes.birth(pid).is_some_and(|birth| last_ns < birth.announces_since_ns())
        {
            Self::OutsideProcess
        } else {
            timing
        }
    }

    pub(crate) fn is_usable(self) -> bool {
        matches!(self, Self::Exact | Self::Anchored)
    }

    pub(crate) fn problem(self) -> Option<&'static str> {
        Some(match self {
            Self::Exact | Self::Absent => return None,
            Self::Anchored => {
                "its times are CPU ticks, which this recording's clock does not follow. They are \
                 taken to start when the file was mapped; `jitproof record` would be exact"
            }
            Self::UnknownTicks => {
                "its times are CPU ticks, and the recording does not say how long one is; \
                 `jitproof record` does"
            }
            Self::RecordingOnOtherClock => {
                "the recording is not on CLOCK_MONOTONIC; record with `perf record -k mono`"
            }
            Self::ImpossibleTimes => "its times are not on CLOCK_MONOTONIC",
            Self::OutsideProcess => {
                "its times lie outside the life of the process, so it is from another run or on \
                 another clock"
            }
        })
    }
}
