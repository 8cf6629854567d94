//! What a back end hears.

use std::io;

use crate::code::{Code, CodeId};
use crate::memory;
use crate::piece::Piece;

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

/// Back ends use other crates' collections, which abort when they cannot grow. They describe one
/// range at a time.
pub(super) fn ensure_memory_for(code: &Code<'_>) -> io::Result<()> {
    let working_bytes = Piece::all_of(CodeId(0), code).map(|piece| piece.working_bytes());
    Ok(memory::ensure_free(working_bytes.max().unwrap_or(0) + 256 * code.ranges.len())?)
}
