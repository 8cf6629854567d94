//! Announces generated code to profilers, so that they name it correctly while it is loaded,
//! moved, patched and freed, and its addresses are used again.
//!
//! A VM describes each event once. Every [`Backend`] that is on turns it into what its profilers
//! get right.
//!
//! ```
//! use jitproof_agent::{Agent, Backend, Code, CodeRange, Line};
//!
//! # let dir = tempfile::tempdir()?;
//! # let dir = dir.path();
//! // Or `Agent::from_env()?`, which leaves the choice to whoever runs the VM.
//! let agent = Agent::builder().backend(Backend::Jitdump).dir(dir).build()?;
//!
//! let bytes = [0xb8, 42, 0, 0, 0, 0xc3]; // mov eax, 42; ret
//! let ranges = [CodeRange::new(0x7000_1000, &bytes)];
//! let lines = [Line::new(0, 2), Line::new(5, 3)];
//! let id = agent.load(&Code::new("answer", &ranges).source_file("answer.js").lines(&lines))?;
//!
//! agent.moved(id, &[CodeRange::new(0x7000_0000, &bytes)])?;
//! agent.free(id)?;
//! assert_eq!(agent.stats().dropped_events, 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The VM's part is to announce code before it runs, and to free it before its addresses are used
//! again. The agent never panics or prints. It raises no signal, unless another program shortens a
//! [deferred](Builder::deferred) agent's ring. It touches the code's memory only in
//! [`Agent::publish`] and [`Agent::publish_dll`].
//! A forked child gets files of its own, with the inherited code in them, when it first calls the agent.
//!
//! The back ends work on Linux, and [most of them](Backend) on Windows x64. macOS on Arm has those
//! that write one file. Elsewhere the crate builds, and an agent without back ends works.
//!
//! # Features
//!
//! None is on by default, and then the only dependency is `libc` or `windows-sys`.
//!
//! | Feature | Adds | Depends on |
//! |---|---|---|
//! | `vtune` | [`Backend::Vtune`] | `ittapi-sys`, and so a C compiler |
//! | `gdb` | [`Backend::Gdb`] | `object` |
//! | `image` | [`Backend::Image`] | `object`, `rangemap` |
//! | `elf` | `Agent::load_elf`, `Agent::load_with_eh_frame` | `gimli`, `object`, `rangemap` |
//! | `cranelift` | `Agent::load_cranelift` | `cranelift-codegen` |

#![warn(clippy::exhaustive_enums, clippy::exhaustive_structs)]

mod agent;
mod backend;
mod backends;
mod builder;
mod check;
mod code;
mod code_copy;
mod dll_memory;
#[cfg(any(feature = "gdb", feature = "image"))]
mod elf;
mod error;
mod formats;
#[cfg(any(feature = "cranelift", feature = "elf"))]
mod import;
#[cfg(any(feature = "gdb", feature = "image", feature = "vtune"))]
mod inlining;
mod live_code;
mod lock;
mod machine;
mod memory;
mod output;
#[cfg(feature = "image")]
mod pe;
mod piece;
mod process;
mod session;
mod sorted_map;
mod sys;

pub use agent::{Agent, Batch};
pub use backend::{Backend, LineTarget};
pub use builder::Builder;
pub use code::{
    Cfa, Code, CodeId, CodeRange, Inline, Kind, Line, Listing, ListingKind, UnwindRule,
};
pub use dll_memory::DllMemory;
pub use error::{Error, Stats};
#[cfg(feature = "elf")]
pub use import::{eh_frame::eh_frame_rules, object::ElfSection};
