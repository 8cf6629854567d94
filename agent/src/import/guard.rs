//! Turns bad input and a lack of memory into errors.

use crate::error::Error;

/// For code that allocates infallibly: fails unless this much could be had just now.
pub(super) fn ensure_free(size_bytes: usize) -> Result<(), Error> {
    std::hint::black_box(&mut Vec::<u8>::new())
        .try_reserve(size_bytes)
        .map_err(|_| Error::OutOfMemory)
}

#[cfg(feature = "elf")]
pub(super) fn invalid(what: &str, cause: impl std::fmt::Display) -> Error {
    Error::InvalidCode { reason: format!("{what}: {cause}") }
}
