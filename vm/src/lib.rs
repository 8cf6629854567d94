//! A reference VM whose generated code moves, is freed and reuses addresses.
//!
//! This crate is internal to jitproof. Any release may change its items.
//!
//! It runs the toy language of `docs/toy-language.md`, tells a [`jitproof_agent::Agent`] about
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
mod code;
mod error;
mod fault;
mod jit;
pub mod ledger;
mod opt;
mod options;
mod program;
mod run;
mod runtime;
mod support;
mod syntax;
mod sys;
mod value;

pub use error::{Error, ProgramError, UnknownName};
pub use fault::Fault;
pub use options::{CacheSize, MemoryLayout, Options, Outcome, Repeat, Stats, ThreadHook, Tier};
pub use program::Program;
pub use run::run;
pub use support::Feature;
