//! Has each setup take its turns, and sums them up.

use std::collections::BTreeSet;

use jitproof_agent::Backend;
use jitproof_consumers::{Error, Workspace, sys};
use serde::Serialize;

use super::estimate::{Estimate, check_rounds};
use super::workloads::{self, Setup, Turn, Workloads};

const FILE_BACKENDS: [Backend; 3] = [Backend::PerfMap, Backend::Jitdump, Backend::Journal];

/// A measurement of the agent's cost. Start from the default, and set fields.
#[derive(Clone, Debug)]
pub struct Overhead {
    /// Back ends to measure together. If there is none: each that writes one file, and then
    /// `perf-map` with `jitdump`.
    pub backends: Vec<Backend>,
    /// How often each setup takes its turn: from 6, the fewest that give a 95% interval, to 1,000.
    pub rounds: u32,
}

impl Default for Overhead {
    fn default() -> Self {
        Self { backends: Vec::new(), rounds: 15 }
    }
}

/// What an [`Overhead`] has found.
#[derive(Clone, Debug, Serialize)]
pub struct OverheadReport {
    pub(super) schema: u32,
    pub(super) rounds: u32,
    pub(super) loads_per_round: usize,
    pub(super) load_bytes: usize,
    /// The first has no back end.
    pub(super) rows: Vec<Row>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Row {
    pub(super) backends: Vec<&'static str>,
    pub(super) deferred: bool,
    pub(super) event_median_ns: Estimate,
    pub(super) event_p99_ns: Estimate,
    pub(super) event_max_ns: u64,
    pub(super) cpu_ns_per_event: Estimate,
    pub(super) bytes_per_event: f64,
    pub(super) steady_slowdown_percent: Estimate,
    pub(super) storm_slowdown_percent: Estimate,
}

impl Overhead {
    /// Measures in this process, with files in the temporary directory, and tells `progress` how
    /// many turns are done of how many. Signals are put off as in [`Check::run`](crate::Check::run).
    pub fn run(&self, progress: &dyn Fn(u64, u64)) -> Result<OverheadReport, Error> {
        check_rounds(self.rounds)?;
        let (setups, rounds) = (self.setups(), self.rounds as usize);
        let (workspace, workloads) = (Workspace::create(None)?, Workloads::new()?);
        // It warms everything up, and finds a back end that cannot run before time is spent.
        workloads.take_turn(&setups[setups.len() - 1], &workspace)?;
        let mut turns = vec![Vec::new(); setups.len()];
        for step in 0..rounds * setups.len() {
            if sys::interrupted() {
                return Err(Error::Interrupted);
            }
            progress(step as u64, (rounds * setups.len()) as u64);
            // Each round starts one setup later, so that none is always first.
            let index = (step + step / setups.len()) % setups.len();
            turns[index].push(workloads.take_turn(&setups[index], &workspace)?);
        }
        Ok(OverheadReport::new(&setups, &turns))
    }

    pub(super) fn setups(&self) -> Vec<Setup> {
        let chosen = Vec::from_iter(BTreeSet::from_iter(self.backends.iter().copied()));
        let usual = FILE_BACKENDS.chunks(1).chain([&FILE_BACKENDS[..2]]).map(<[_]>::to_vec);
        let sets = if chosen.is_empty() { usual.collect() } else { vec![chosen] };
        let mut setups = vec![Setup::default()];
        for backends in sets {
            setups.push(Setup { backends: backends.clone(), deferred: false });
            if backends.iter().any(|it| FILE_BACKENDS.contains(it)) {
                setups.push(Setup { backends, deferred: true });
            }
        }
        setups
    }
}

impl OverheadReport {
    /// `turns` has each setup's, round by round.
    pub(super) fn new(setups: &[Setup], turns: &[Vec<Turn>]) -> Self {
        let row = |(setup, own): (&Setup, &Vec<Turn>)| {
            let estimate = |figure: fn(&Turn) -> f64| Estimate::of(own.iter().map(figure));
            let slowdown = |seconds: fn(&Turn) -> f64| {
                let pairs = own.iter().zip(&turns[0]);
                Estimate::of(pairs.map(|(on, off)| 100.0 * (seconds(on) / seconds(off) - 1.0)))
            };
            Row {
                backends: setup.backends.iter().map(|it| it.name()).collect(),
                deferred: setup.deferred,
                event_median_ns: estimate(|it| it.median_ns as f64),
                event_p99_ns: estimate(|it| it.p99_ns as f64),
                event_max_ns: own.iter().map(|it| it.max_ns).max().unwrap_or(0),
                cpu_ns_per_event: estimate(|it| it.cpu_ns_per_event),
                bytes_per_event: estimate(|it| it.bytes_per_event).value,
                steady_slowdown_percent: slowdown(|it| it.steady_seconds),
                storm_slowdown_percent: slowdown(|it| it.storm_seconds),
            }
        };
        Self {
            schema: 1,
            rounds: turns[0].len() as u32,
            loads_per_round: workloads::LOADS,
            load_bytes: workloads::LOAD_BYTES,
            rows: setups.iter().zip(turns).map(row).collect(),
        }
    }
}
