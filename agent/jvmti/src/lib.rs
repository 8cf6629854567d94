//! A JVMTI agent that announces HotSpot's generated code to profilers, through [`jitproof_agent`].
//!
//! ```sh
//! java -agentpath:/path/to/libjitproof_jvmti.so=emit=jitdump,dir=jit Main
//! ```
//!
//! It has no Rust interface. `README.md` is its manual.

mod code_cache;
mod jvmti;
mod method;
mod options;
mod scopes;
mod session;
mod tier;
