//! The C interface of [`jitproof_agent`]. `include/jitproof.h` is generated from this crate, whose
//! documentation is the header's.
//!
//! Rust programs should use [`jitproof_agent`] itself.

#![allow(unsafe_code, reason = "all of it is the boundary")]
#![allow(non_camel_case_types, reason = "these are C's names")]
#![allow(clippy::exhaustive_structs, reason = "the caller says how large they are")]

mod agent;
mod code;
mod dll;
mod events;
mod import;
mod pointers;
mod status;
mod version;

pub use agent::*;
pub use code::*;
pub use dll::*;
pub use events::*;
pub use import::*;
pub use status::*;
pub use version::*;
