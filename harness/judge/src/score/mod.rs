//! Holds a consumer's answers against the truth, and gives the verdict.

mod distance;
mod evidence;
mod grade;
mod mistake;
mod own;
mod rule;
mod samples;
#[cfg(test)]
mod tests;
mod totals;

pub(crate) use evidence::Evidence;
pub(crate) use grade::{Grade, Graded, grade_all};
pub(crate) use mistake::Example;
pub(crate) use own::score_own;
pub(crate) use rule::{Rule, Score};
pub(crate) use samples::{score, shortfall};
pub(crate) use totals::score_totals;
