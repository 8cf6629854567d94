//! What to sample, and how often.

use super::error::SamplerError;
use crate::formats::event::Event;

/// What to sample, and how often.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SamplerConfig {
    /// What triggers a sample. The default is `cpu-clock`.
    pub event: Event,
    /// Samples per second of a running thread; at least 1, and 4,000 by default. A rate above what
    /// the system allows is lowered to that.
    pub frequency_hz: u32,
    /// Whether to fill in [`Sample::register`](crate::Sample::register). Off by default.
    pub capture_register: bool,
    /// Whether to fill in [`Sample::callers`](crate::Sample::callers). Off by default.
    pub capture_callers: bool,
    /// How much of the stack to copy into [`Sample::stack`](crate::Sample::stack): a multiple of 8,
    /// up to 32 KiB. With 0, the default, there is no copy.
    pub stack_bytes: u32,
    /// Whether to fill in the recording's mappings and forks. Off by default. A
    /// [`TimerSampler`](super::TimerSampler) cannot.
    pub capture_mappings: bool,
    /// Whether time in the kernel gives samples too, on Linux. Off by default.
    pub counts_kernel: bool,
}

impl Default for SamplerConfig {
    fn default() -> Self {
        Self {
            event: Event::default(),
            frequency_hz: 4000,
            capture_register: false,
            capture_callers: false,
            stack_bytes: 0,
            capture_mappings: false,
            counts_kernel: false,
        }
    }
}

impl SamplerConfig {
    /// The most of the stack that a sample can hold.
    pub(crate) const MAX_STACK_BYTES: u32 = 32 << 10;

    pub(super) fn check(&self) -> Result<(), SamplerError> {
        if self.frequency_hz == 0 {
            return Err(SamplerError::Unsupported(
                "the sampling rate must be at least 1 Hz".into(),
            ));
        }
        if self.stack_bytes > Self::MAX_STACK_BYTES || !self.stack_bytes.is_multiple_of(8) {
            return Err(SamplerError::Unsupported(format!(
                "cannot copy {} bytes of the stack: it must be a multiple of 8, up to {}",
                self.stack_bytes,
                Self::MAX_STACK_BYTES
            )));
        }
        Ok(())
    }
}
