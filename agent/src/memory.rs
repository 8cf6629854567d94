//! Running out of memory without aborting the host.

use std::collections::TryReserveError;
use std::hint::black_box;
use std::io;

pub(crate) type Fallible<T = ()> = Result<T, TryReserveError>;

/// Asks the allocator for room and gives it back. It goes before code that cannot report a failed
/// allocation, such as formatting and other crates' writers.
pub(crate) fn ensure_free(size_bytes: usize) -> Fallible {
    // A smaller block could go to a cache that serves only its own size.
    const MIN_BYTES: usize = 16 << 10;
    let mut room = Vec::<u8>::new();
    room.try_reserve_exact(size_bytes.saturating_add(MIN_BYTES))?;
    black_box(room);
    Ok(())
}

/// `collect`, for an iterator that has at most `count` items.
pub(crate) fn collect<T>(count: usize, items: impl IntoIterator<Item = T>) -> Fallible<Vec<T>> {
    let mut collected = Vec::new();
    collected.try_reserve_exact(count)?;
    collected.extend(items);
    Ok(collected)
}

pub(crate) fn copy<T: Copy>(items: &[T]) -> Fallible<Vec<T>> {
    collect(items.len(), items.iter().copied())
}

pub(crate) fn zeros(size_bytes: usize) -> Fallible<Vec<u8>> {
    collect(size_bytes, std::iter::repeat_n(0, size_bytes))
}

#[inline]
pub(crate) fn push<T>(items: &mut Vec<T>, item: T) -> Fallible {
    items.try_reserve(1).map(|()| items.push(item))
}

/// An error with its reason, if there is room for that.
pub(crate) fn io_error(kind: io::ErrorKind, reason: &'static str) -> io::Error {
    ensure_free(0).map_or(kind.into(), |()| io::Error::new(kind, reason))
}
