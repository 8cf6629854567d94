//! How a scenario has the VM set up.

use std::fmt::Display;
use std::str::FromStr;

use jitproof_vm::{CacheSize, MemoryLayout, Options, Tier};
use serde::{Deserialize, Serialize};

/// The front matter's table `vm`, which also passes to the child.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Settings {
    tier: Named<Tier>,
    code_cache: Option<Named<CacheSize>>,
    memory: Named<MemoryLayout>,
    pub(super) witness: bool,
    pub(super) frame_pointers: bool,
    move_records: bool,
    pub(super) measure_cpu_time: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            tier: Named(Tier::Baseline),
            code_cache: None,
            memory: Named(MemoryLayout::default()),
            witness: true,
            frame_pointers: true,
            move_records: false,
            measure_cpu_time: false,
        }
    }
}

impl Settings {
    /// For a user's program, which gets every tier.
    pub(super) fn with_every_tier() -> Self {
        Self { tier: Named(Tier::Auto), ..Self::default() }
    }

    pub(crate) fn has_private_memory(&self) -> bool {
        self.memory.0 == MemoryLayout::Private
    }

    pub(crate) fn options(&self) -> Options {
        Options {
            tier: self.tier.0,
            code_cache: self.code_cache.map(|size| size.0),
            memory: self.memory.0,
            witness: self.witness,
            omit_frame_pointers: !self.frame_pointers,
            move_records: self.move_records,
            measure_cpu_time: self.measure_cpu_time,
            ..Default::default()
        }
    }
}

/// A value that is written as on the command line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Named<T>(pub(crate) T);

impl<T: Display> Serialize for Named<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Named<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(serde::de::Error::custom)
    }
}
