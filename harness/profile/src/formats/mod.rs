//! Bytes become records with offsets. What the records mean is for [`resolve`](crate::resolve).
//!
//! Each binary format is read in two steps. Framing finds the records, and ends at the first size
//! that cannot be right. Parsing reads one record's fields, and its failure costs only that
//! record.

pub(crate) mod by_index;
pub(crate) mod cursor;
pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod file;
pub(crate) mod framing;
pub(crate) mod input;
pub(crate) mod jitdump;
pub(crate) mod journal;
pub(crate) mod kind;
pub(crate) mod line_shift;
pub(crate) mod lint;
pub(crate) mod machine;
pub(crate) mod magic;
pub(crate) mod marks;
pub(crate) mod perf_data;
pub(crate) mod perf_event;
pub(crate) mod perf_map;
pub(crate) mod recording;
pub(crate) mod recover;
pub(crate) mod ring;
pub(crate) mod unpack;
pub(crate) mod unwind;
pub(crate) mod window;

pub(crate) use error::{Damage, ReadError, check_version};
pub(crate) use framing::{Ending, Frame, Frames, HeaderError};
