//! Linux, and other systems like it.

pub(super) mod clock;
pub(super) mod memory;
pub(super) mod process;
