//! How a scenario has the VM set up.

use jitproof_consumers::versioned::Named;
use jitproof_vm::{CacheSize, MemoryLayout, Options, Tier};
use serde::{Deserialize, Serialize};

/// The front matter's table `vm`, which also passes to the child.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Settings {
    tier: Named<Tier>,
    code_cache: Option<Named<CacheSize>>,
    memory: Named<MemoryLayout>,
    pub(super) witness: bool,
    pub(super) frame_pointers: bool,
    move_records: bool,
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
        }
    }
}

impl Settings {
    /// For a user's program, which gets every tier.
    pub(super) fn with_every_tier() -> Self {
        Self { tier: Named(Tier::Auto), ..Self::default() }
    }

    pub(super) fn has_private_memory(&self) -> bool {
        self.memory.0 == MemoryLayout::Private
    }

    pub(super) fn options(&self) -> Options {
        Options {
            tier: self.tier.0,
            code_cache: self.code_cache.map(|size| size.0),
            memory: self.memory.0,
            witness: self.witness,
            omit_frame_pointers: !self.frame_pointers,
            move_records: self.move_records,
            ..Default::default()
        }
    }
}
