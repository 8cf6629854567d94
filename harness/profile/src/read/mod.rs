//! Readers: a file becomes records with offsets. What the records mean is the timeline's job.

pub(crate) mod cursor;
mod error;

pub(crate) use error::check_version;
pub use error::{Damage, ReadError};
