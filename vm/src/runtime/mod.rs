//! What runs a program, whichever tier its functions are in.
//!
//! The meaning of every op, and every error message, is written once, here. Generated code covers
//! only the ordinary case of an op and asks the runtime for the rest, so the tiers cannot differ.

mod arithmetic;
mod boundary;
mod builtins;
mod census;
mod child;
mod engine;
mod family;
mod fork;
mod heap;
mod interpreter;
mod objects;
mod print;
mod resume;
mod tasks;
mod thread;

pub(crate) use boundary::runtime_addresses;
pub(crate) use census::Census;
pub(crate) use engine::Engine;
pub(crate) use family::Family;
pub(crate) use heap::Heap;
use thread::Frame;
pub(crate) use thread::{NATIVE_STACK_BYTES, Thread};
