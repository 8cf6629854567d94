//! The sampler that needs no permission: each followed thread has a timer that signals it.

pub(super) mod clock;
mod pace;
mod probe;
mod signal;
mod stack;
mod store;

use std::sync::Arc;

pub(crate) use signal::ThreadTimer;

use self::store::Store;
use crate::formats::recording::Recording;
use crate::record::config::SamplerConfig;
use crate::record::error::SamplerError;

/// 64 MiB: a million samples without callers or stacks.
const STORE_WORDS: usize = 8 << 20;

#[derive(Debug)]
pub(crate) struct TimerSampler {
    config: SamplerConfig,
    store: Arc<Store>,
}

impl TimerSampler {
    pub(crate) fn start(config: &SamplerConfig) -> Result<Self, SamplerError> {
        signal::install_handler()?;
        Ok(Self { config: config.clone(), store: Store::new(STORE_WORDS) })
    }

    pub(crate) fn follow_current_thread(&self) -> Result<ThreadTimer, SamplerError> {
        ThreadTimer::start(Arc::clone(self.store.of_this_process()), &self.config)
    }

    pub(crate) fn probe_in(&self, addresses: std::ops::Range<u64>) {
        probe::watch(addresses);
    }

    pub(crate) fn finish(&self) -> Recording {
        let store = self.store.of_this_process();
        store.close();
        store.recording(&self.config)
    }
}
