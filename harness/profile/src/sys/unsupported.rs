//! Systems with no sampler: nothing here can be constructed.

use crate::{Event, Recording, SamplerConfig, SamplerError};

fn unsupported() -> SamplerError {
    SamplerError::Unsupported("the built-in samplers need Linux on x86-64 or AArch64".into())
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

    pub(crate) fn attach(_pid: u32, _: &SamplerConfig) -> Result<Self, SamplerError> {
        Err(unsupported())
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
