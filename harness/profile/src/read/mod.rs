//! Readers: a file becomes records with offsets. What the records mean is the timeline's job.
//!
//! Each binary format is read in two steps. Framing finds the records, and ends at the first size
//! that cannot be right. Parsing reads one record's fields, and its failure costs only that
//! record.

pub(crate) mod contents;
pub(crate) mod cursor;
mod error;
pub(crate) mod file;
mod framing;
pub(crate) mod jitdump;
pub(crate) mod journal;
pub(crate) mod kind;
pub(crate) mod line_shift;
pub(crate) mod marks;
pub(crate) mod perf_data;
pub(crate) mod perf_event;
pub(crate) mod perf_map;
pub(crate) mod ring;
pub(crate) mod unpack;
pub(crate) mod unwind;

pub(crate) use error::check_version;
pub use error::{Damage, ReadError};
pub(crate) use framing::{Ending, Frame, Frames, HeaderError};
