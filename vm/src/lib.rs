//! A reference VM whose generated code moves, is freed and reuses addresses.
//!
//! This crate is internal to jitproof. Any release may change its items.
//!
//! It runs the toy language of `LANGUAGE.md`, tells a [`jitproof_agent::Agent`] about
//! its code, and keeps a [`ledger`] of what really stood where. VM authors who want an example
//! of the agent in use should read `announce.rs`.
//!
//! ```
//! use jitproof_vm::{Options, Program, Tier};
//!
//! let program = Program::compile("answer.toy", "fn main() { print(6 * 7); }")?;
//! let options = Options { tier: Tier::Baseline, ..Options::default() };
//! let outcome = jitproof_vm::run(&program, options, &mut std::io::stdout())?;
//! assert!(outcome.error.is_none());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod announce;
mod arch;
mod bytecode;
mod cache;
mod choice;
mod code;
mod error;
mod fault;
mod feature;
mod jit;
pub mod ledger;
mod lock;
mod memory_layout;
mod opt;
mod options;
mod program;
mod run;
mod runtime;
mod support;
mod syntax;
mod sys;
mod threads;
mod value;

pub use choice::UnknownName;
pub use error::{Error, ProgramError};
pub use fault::Fault;
pub use feature::Feature;
pub use ledger::Stats;
pub use memory_layout::MemoryLayout;
pub use options::{CacheSize, Options, Outcome, Repeat, ThreadHook, Tier};
pub use program::Program;
pub use run::run;
