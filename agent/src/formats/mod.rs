//! Turns events into each file's bytes. Nothing here does I/O.

pub(crate) mod cursor;
pub(crate) mod eh_frame;
pub(crate) mod encoder;
pub(crate) mod jitdump;
pub(crate) mod journal;
mod perf_map;
pub(crate) mod stamp;
pub(crate) mod text;
