//! A median with a confidence interval that assumes nothing about the noise.

use jitproof_consumers::Error;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Estimate {
    pub(super) value: f64,
    /// The true median is between these in at least 95% of measurements.
    pub(crate) low: f64,
    pub(super) high: f64,
}

impl Estimate {
    /// Of 6 to 1,000 figures.
    pub(super) fn of(figures: impl Iterator<Item = f64>) -> Self {
        let mut sorted: Vec<_> = figures.collect();
        sorted.sort_by(f64::total_cmp);
        let (count, outside) = (sorted.len(), figures_outside(sorted.len()));
        let value = sorted[(count - 1) / 2].midpoint(sorted[count / 2]);
        Self { value, low: sorted[outside], high: sorted[count - 1 - outside] }
    }

    pub(super) fn text(self, show: fn(f64) -> String) -> String {
        let [value, low, high] = [self.value, self.low, self.high].map(show);
        format!("{value} ({low} to {high})")
    }
}

/// Six are the fewest that give a 95% interval.
pub(super) fn check_rounds(rounds: u32) -> Result<(), Error> {
    let refusal = || Error::Usage(format!("{rounds} rounds were asked for; give 6 to 1,000"));
    (6..=1000).contains(&rounds).then_some(()).ok_or_else(refusal)
}

/// How many to leave out at each end. The interval misses below if no more than that many figures
/// fall under the true median, and each does so by the toss of a coin.
fn figures_outside(count: usize) -> usize {
    let (mut exactly, mut at_most) = (0.5_f64.powi(count as i32), 0.0);
    let is_rare = |&under: &usize| {
        at_most += exactly;
        exactly *= (count - under) as f64 / (under + 1) as f64;
        at_most <= 0.025
    };
    (0..count).take_while(is_rare).last().unwrap_or(0)
}
