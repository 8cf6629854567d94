//! Runs profilers on the reference VM and judges every sample.
//!
//! This crate is internal to jitproof. Any release may change its items.
//!
//! A [`Check`] records each [`Scenario`], asks each consumer to name the samples, and holds the
//! answers against the VM's ledger. Its [`Report`] has a [`Cell`] for each pair and [`Level`].
//! `docs/verdicts.md` gives the rules.
//!
//! The VM runs in a child process, which is the calling program started again. So a program that
//! runs checks calls [`enter_if_child`] first.

mod cell;
mod check;
mod consumer;
mod error;
mod expectations;
mod host;
mod overhead;
mod picture;
mod process;
mod question;
mod record;
mod report;
mod scenario;
mod score;
mod suite;
mod sys;
mod text;
mod truth;
mod versioned;
mod workspace;

pub use cell::{Cell, Counts, Kind, Level, Method, Verdict};
pub use check::{Check, Progress};
pub use consumer::{ConsumerFile, ConsumerInfo, consumers};
pub use error::Error;
pub use expectations::Expectations;
pub use host::{Diagnosis, Finding, Lack, Tool, diagnose, unavailable_consumers};
pub use overhead::{Overhead, OverheadReport};
pub use record::enter_if_child;
pub use report::{Format, Report, Status};
pub use scenario::Scenario;
pub use suite::Suite;
pub use sys::catch_ending_signals;
pub use truth::Oracle;
