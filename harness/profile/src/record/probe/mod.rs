//! Stops a running thread at random moments, and notes what the machine itself shows.

mod look;
mod prober;
mod snapshot;
mod walk;

pub use self::look::Probe;
pub use self::prober::probe;
pub use self::walk::{Exit, Pointers, Walk};
