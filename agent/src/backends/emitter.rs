//! What a back end hears.

use std::io;

use crate::code::{Code, CodeId};

/// A move is a removal and then an addition. Live codes never overlap. An error counts as one
/// dropped event.
pub(super) trait Emitter {
    fn add(&mut self, id: CodeId, code: &Code<'_>) -> io::Result<()>;

    fn remove(&mut self, id: CodeId, code: &Code<'_>) -> io::Result<()>;

    /// Its bytes have been patched.
    fn update(&mut self, _id: CodeId, _code: &Code<'_>) -> io::Result<()> {
        Ok(())
    }
}
