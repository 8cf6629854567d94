//! The programs under test.

mod builtin;
mod debugger;
mod file;
mod hotspot;
mod interface;
mod oprofile;
mod perf;
mod samply;
mod script;
mod shipped;
mod totals;
mod uprof_model;
mod vtune_model;

pub use file::ConsumerFile;
pub use interface::{About, Consumer, Form, Kind, Needs, Reader};
pub use shipped::{choose, shipped};
