//! Records a program, and gets each profiler's answers about it.
//!
//! This crate is internal to jitproof. Any release may change its items.
//!
//! A [`Recorder`] samples the program, and a [`Consumer`] turns the recording into an [`Answer`].
//! The truth and the reference VM are in crates that this one does not depend on, so no consumer
//! can look at them.

mod answer;
mod consumer;
mod error;
mod foreign;
mod host;
mod process;
mod question;
mod recorder;
pub mod sys;
pub mod text;
pub mod versioned;
mod workdir;
mod workspace;

pub use answer::{Answer, Claim, Frame, Name, SampleKey, Stacks, TOMBSTONE, Total};
pub use consumer::{About, Consumer, ConsumerFile, Form, Kind, Needs, Reader, choose, shipped};
pub use error::{Error, Failure};
pub use foreign::Foreign;
pub use host::{BEFORE_FIX, Host, Lack, Obstacle, Tool, platform};
pub use question::{Level, Question};
pub use recorder::{
    Excerpt, FREQUENCY_HZ, Launch, PROBES, Recorded, Recorder, Sampling, WAITING, join_recordings,
    sampler_config, timer_samples_name,
};
pub use workdir::Workdir;
pub use workspace::{Folder, Workspace};
