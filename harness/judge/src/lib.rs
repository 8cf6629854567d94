//! Runs profilers on the reference VM and judges every sample.
//!
//! This crate is internal to jitproof. Any release may change its items.
//!
//! A [`Check`] records each [`Scenario`], asks each consumer to name the samples, and holds the
//! answers against the VM's ledger. Its [`Report`] has a [`Cell`] for each pair and level.
//! `docs/reference/check.md` gives the rules.
//!
//! The VM runs in a child process, which is the calling program started again. So a program that
//! runs checks calls [`enter_if_child`] first.

mod aspect;
mod cell;
mod check;
mod doctor;
mod expectations;
mod overhead;
mod picture;
mod report;
mod runtimes;
mod score;
mod subject;
mod suite;
mod truth;
mod verdict;
mod verify;

pub use aspect::Aspect;
pub use cell::Cell;
pub use check::{Check, Progress};
pub use doctor::{Diagnosis, Finding, diagnose, unavailable_consumers};
pub use expectations::Expectations;
pub use overhead::{CommandOverhead, Overhead, OverheadReport, Switchable};
pub use report::{Format, Report, Status};
pub use subject::toy::{Conditions, Scenario, enter_if_child};
pub use suite::Suite;
pub use truth::Oracle;
pub use verdict::{Counts, Method, Verdict};
pub use verify::{Audit, Problem, Program, Verification, Verify};
