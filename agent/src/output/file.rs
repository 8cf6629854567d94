//! Appends to a file whole or not at all, and finds again what was appended.
//!
//! A *position* counts the bytes that we have appended. It differs from the offset in the file by
//! all that others have written before it.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice};

use super::descriptor::Descriptor;
use crate::{memory, sys};

/// In a ring and under a size limit, events leave this much for the mark of those that were lost.
pub(super) const MARK_BYTES: u64 = 128;

/// How positions lie in one file.
#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    /// The offset of position 0, modulo 2^64, as of the latest write.
    origin: u64,
    /// What it was before others appended. Only the first few matter: once a file
    /// [is shared](Self::is_shared), nothing new is read back from it.
    earlier_origins: [Option<u64>; 6],
    /// It ends in part of a record, so nothing appended could be read.
    is_torn: bool,
    has_size_limit: bool,
}

impl Layout {
    pub(super) fn new(position: u64, size_bytes: u64) -> Self {
        Self { origin: size_bytes.wrapping_sub(position), ..Self::default() }
    }

    pub(super) fn origin(&self) -> u64 {
        self.origin
    }

    #[inline(always)]
    pub(super) fn is_shared(&self) -> bool {
        self.earlier_origins[0].is_some()
    }

    /// Makes sure that the descriptor is ours, and learns where `position` will be.
    #[inline(always)]
    pub(super) fn locate<'a>(
        &mut self,
        descriptor: &'a mut Descriptor,
        position: u64,
    ) -> io::Result<&'a File> {
        let expected_bytes = self.origin.wrapping_add(position);
        if descriptor.is_ours_with_size(expected_bytes) {
            return descriptor.file();
        }
        let (file, state) = descriptor.check()?;
        if state.size_bytes > expected_bytes {
            let free = self.earlier_origins.iter_mut().find(|it| it.is_none());
            free.into_iter().for_each(|it| *it = Some(self.origin));
        }
        self.origin = state.size_bytes.wrapping_sub(position);
        Ok(file)
    }

    /// Whether the file has been deleted, which writes do not show.
    pub(super) fn is_deleted(&mut self, descriptor: &mut Descriptor) -> bool {
        self.has_size_limit = sys::file_size_limit_bytes().is_some();
        // A file that the host has handed over need never have had a name.
        let has_name = descriptor.path().is_some();
        descriptor
            .check()
            .map_or_else(|it| it.kind() == ErrorKind::NotFound, |it| has_name && it.1.is_deleted)
    }

    /// Appends all of `parts` at a position that has just been [located](Self::locate), or leaves
    /// the file as it was.
    #[inline(always)]
    pub(super) fn append<const N: usize>(
        &mut self,
        file: &File,
        position: u64,
        parts: [&[u8]; N],
        is_event: bool,
    ) -> io::Result<()> {
        if self.is_torn {
            return Err(memory::io_error(ErrorKind::Other, "a failed write could not be undone"));
        }
        let offset = self.origin.wrapping_add(position);
        let added_bytes: u64 = parts.iter().map(|part| part.len() as u64).sum();
        let needed_bytes = offset + added_bytes + if is_event { MARK_BYTES } else { 0 };
        let mut written_bytes = 0;
        let written = sys::within_size_limit(needed_bytes, self.has_size_limit, || {
            write_all(parts, &mut written_bytes, |rest, done| {
                sys::append(file, rest, offset + done)
            })
        });
        if written.is_err() && written_bytes > 0 {
            let whole_bytes =
                sys::state_of(file).map(|it| it.size_bytes.saturating_sub(written_bytes));
            self.is_torn = whole_bytes.and_then(|it| sys::truncate(file, it)).is_err();
        }
        written
    }

    /// Fills `bytes` from `position`, until `is_right` accepts them.
    pub(super) fn read(
        &self,
        descriptor: &mut Descriptor,
        position: u64,
        bytes: &mut [u8],
        is_right: impl Fn(&[u8]) -> bool,
    ) -> bool {
        let Ok((file, _)) = descriptor.check() else { return false };
        let mut origins = self.earlier_origins.into_iter().flatten().chain([self.origin]);
        origins.any(|it| {
            sys::read_at(file, bytes, it.wrapping_add(position)).is_ok() && is_right(bytes)
        })
    }
}

#[inline(always)]
fn write_all<const N: usize>(
    parts: [&[u8]; N],
    written_bytes: &mut u64,
    mut write: impl FnMut(&[IoSlice<'_>], u64) -> io::Result<usize>,
) -> io::Result<()> {
    let mut parts = parts.map(IoSlice::new);
    let mut rest = &mut parts[..];
    IoSlice::advance_slices(&mut rest, 0);
    while !rest.is_empty() {
        // The file is the parent's.
        if sys::is_unhandled_fork() {
            return Err(ErrorKind::Interrupted.into());
        }
        match write(rest, *written_bytes) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(count) => {
                *written_bytes += count as u64;
                IoSlice::advance_slices(&mut rest, count);
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_writes_are_completed_or_counted() {
        for room_bytes in 0..12 {
            let (mut disk, mut written_bytes) = (Vec::new(), 0);
            let result = write_all([b"a re", b"cord"], &mut written_bytes, |rest, _| {
                let count = rest[0].len().min(3).min(room_bytes - disk.len());
                disk.extend_from_slice(&rest[0][..count]);
                if count == 0 { Err(ErrorKind::StorageFull.into()) } else { Ok(count) }
            });
            assert_eq!(disk, b"a record"[..room_bytes.min(8)]);
            assert_eq!((result.is_ok(), written_bytes), (room_bytes >= 8, disk.len() as u64));
        }
    }
}
