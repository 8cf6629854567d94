//! The library that `jitproof record` has a runtime load. It is [the JVMTI agent](jitproof_jvmti),
//! and a collector for VTune's JIT API. Both write a journal.

mod methods;
mod vtune;

use jitproof_jvmti as _;

/// This crate as a shared library, with the feature `embedded` on Linux. Otherwise it is empty.
pub const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/library.bin"));
