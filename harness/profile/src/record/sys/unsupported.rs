//! Systems with no sampler: nothing here can be constructed.

use std::path::PathBuf;
use std::process::{Child, Command};

use crate::formats::event::Event;
use crate::formats::recording::Recording;
use crate::record::config::SamplerConfig;
use crate::record::error::SamplerError;

fn unsupported() -> SamplerError {
    SamplerError::Unsupported(
        "the built-in samplers need Linux on x86-64 or AArch64, Windows on x86-64, or macOS on \
         AArch64"
            .into(),
    )
}

pub(crate) fn paranoid_level() -> Option<i32> {
    None
}

#[derive(Debug)]
pub(crate) enum PerfSampler {}

impl PerfSampler {
    pub(crate) fn probe(_: Event) -> Result<(), SamplerError> {
        Err(unsupported())
    }

    pub(crate) fn attach(_pids: &[u32], _: &SamplerConfig) -> Result<Self, SamplerError> {
        Err(unsupported())
    }

    pub(crate) fn take(&self) -> (Recording, u64) {
        match *self {}
    }

    pub(crate) fn samples_kernel(&self) -> bool {
        match *self {}
    }

    pub(crate) fn finish(self) -> Result<Recording, SamplerError> {
        match self {}
    }
}

#[derive(Debug)]
pub(crate) enum TimerSampler {}

#[derive(Debug)]
pub(crate) struct ThreadTimer;

impl TimerSampler {
    pub(crate) fn start(_: &SamplerConfig) -> Result<Self, SamplerError> {
        Err(unsupported())
    }

    pub(crate) fn follow_current_thread(&self) -> Result<ThreadTimer, SamplerError> {
        match *self {}
    }

    pub(crate) fn probe_in(&self, _: std::ops::Range<u64>) {}

    pub(crate) fn finish(&self) -> Recording {
        match *self {}
    }
}

pub(crate) fn spawn_sampled<T>(
    command: &mut Command,
    _attach: impl FnOnce(u32) -> Result<T, SamplerError>,
) -> Result<(Child, T), SamplerError> {
    Err(SamplerError::cannot_run(command, std::io::Error::other(unsupported())))
}

pub(crate) fn ask_to_end(_pid: u32) {}

pub(crate) fn with_descendants(pid: u32) -> Vec<u32> {
    vec![pid]
}

pub(crate) fn describe_running(_pid: u32, _: &mut Recording) {}

pub(crate) fn is_running(_pid: u32) -> bool {
    false
}

pub(crate) struct Watched;

impl super::Watch for Watched {
    fn new(_pid: u32) -> Self {
        Self
    }

    fn is_running(&self) -> bool {
        false
    }

    fn open_files(&mut self) -> Vec<(PathBuf, PathBuf)> {
        Vec::new()
    }
}

pub(crate) fn cpu_ticks() -> Option<u64> {
    None
}

pub(crate) fn now_ns() -> u64 {
    0
}
