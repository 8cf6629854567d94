//! Runs profilers on the reference VM and judges every sample.
//!
//! This crate is internal to jitproof. Any release may change its items.
//!
//! A [`Check`] records each [`Scenario`], asks each consumer to name the samples, and holds the
//! answers against the VM's ledger. Its [`Report`] has a [`Cell`] for each pair and level.
//! `docs/verdicts.md` gives the rules.
//!
//! The VM runs in a child process, which is the calling program started again. So a program that
//! runs checks calls [`enter_if_child`] first.

mod cell;
mod check;
mod doctor;
mod expectations;
mod overhead;
mod picture;
mod report;
mod score;
mod subject;
mod suite;
mod truth;
mod verdict;

pub use cell::Cell;
pub use check::{Check, Progress};
pub use doctor::{Diagnosis, Finding, diagnose, unavailable_consumers};
pub use expectations::Expectations;
pub use overhead::{Overhead, OverheadReport};
pub use report::{Format, Report, Status};
pub use subject::toy::{Conditions, Scenario, enter_if_child};
pub use suite::Suite;
pub use truth::Oracle;
pub use verdict::{Counts, Method, Verdict};
