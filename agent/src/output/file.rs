//! Opens files safely in a shared directory, and appends to them whole or not at all.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use crate::process::nested_lock;
use crate::sys;

/// Device and inode, with the time of creation because an inode is reused once its file is deleted.
type Identity = ((u64, u64), Option<SystemTime>);

fn identity(file: &Metadata) -> Identity {
    (sys::file_number(file), file.created().ok())
}

/// A file to carry on with.
#[derive(Clone, Copy)]
struct Known {
    identity: Identity,
    id_base: u64,
}

/// The files that this process has written, which tells them from those of an earlier process with
/// the same pid.
static OWN_FILES: Mutex<BTreeMap<PathBuf, Known>> = Mutex::new(BTreeMap::new());

pub(super) fn forget_own_files() {
    nested_lock(&OWN_FILES).clear();
}

/// Leaves nothing at `path`, unless it is a file to carry on with.
fn clear_the_way(path: &Path) -> io::Result<Option<Known>> {
    let found = match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        found => found?,
    };
    if found.is_symlink() {
        return Err(refusal("a symbolic link is in the way"));
    }
    if !found.is_file() {
        return Err(refusal("something other than a file is in the way"));
    }
    let identity = identity(&found);
    if let Some(&known) = nested_lock(&OWN_FILES).get(path).filter(|it| it.identity == identity) {
        return Ok(Some(known));
    }
    if !sys::is_ours(&found) {
        return Err(refusal("another user's file is in the way"));
    }
    match sys::writer_in_this_process(&found) {
        Some(sys::Writer::Appends) => {
            // Libraries cannot see each other's counters, so each latecomer draws 2^40 ids by lot.
            let id_base = (RandomState::new().hash_one(path) >> 42 | 1) << 40;
            Ok(Some(Known { identity, id_base }))
        }
        Some(sys::Writer::Overwrites) => {
            Err(refusal("another library in this process is writing it, and not by appending"))
        }
        // Not truncated: that would keep its permissions, and empty any hard link to it.
        None => fs::remove_file(path).map(|()| None),
    }
}

fn refusal(reason: &'static str) -> io::Error {
    io::Error::new(ErrorKind::AlreadyExists, reason)
}

pub(super) struct AppendFile {
    pub(super) file: File,
    pub(super) is_new: bool,
    /// See [`Stamp::id_base`](crate::formats::Stamp::id_base).
    pub(super) id_base: u64,
    /// It ends in part of a record, so nothing appended could be read.
    torn: bool,
}

impl AppendFile {
    /// Creates the file, or carries on with the one that this process has been writing.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        // Another library may have created it between our look and our attempt.
        Self::try_open(path).or_else(|error| match error.kind() {
            ErrorKind::AlreadyExists => Self::try_open(path),
            _ => Err(error),
        })
    }

    fn try_open(path: &Path) -> io::Result<Self> {
        let mut options = sys::private_file_options();
        // Reading is for the marker mapping.
        options.read(true).append(true);
        let earlier = clear_the_way(path)?;
        let file = options.create_new(earlier.is_none()).open(path)?;
        let identity = identity(&file.metadata()?);
        if earlier.is_some_and(|earlier| earlier.identity != identity) {
            return Err(refusal("it was replaced while being opened"));
        }
        let known = earlier.unwrap_or(Known { identity, id_base: 0 });
        nested_lock(&OWN_FILES).insert(path.to_owned(), known);
        Ok(Self { file, is_new: earlier.is_none(), id_base: known.id_base, torn: false })
    }

    /// Writes the header if the file is empty.
    pub(super) fn begin_with(&mut self, header: &[u8]) -> io::Result<()> {
        if header.is_empty() {
            return Ok(());
        }
        // Against another library that starts at this moment. Where locks do not work, we risk that.
        let _ = self.file.lock();
        let begun = self.file.metadata().and_then(|metadata| match metadata.len() {
            0 => self.append(header, sys::file_size_limit_bytes()),
            _ => Ok(()),
        });
        let _ = self.file.unlock();
        begun
    }

    pub(super) fn is_deleted(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| sys::is_deleted(&metadata))
    }

    /// Appends all of `bytes`, or leaves the file as it was.
    pub(super) fn append(&mut self, bytes: &[u8], limit_bytes: Option<u64>) -> io::Result<()> {
        if self.torn {
            return Err(io::Error::other("a failed write could not be undone"));
        }
        let mut file = &self.file;
        if let Some(limit_bytes) = limit_bytes
            && file.metadata()?.len() + bytes.len() as u64 > limit_bytes
        {
            return Err(ErrorKind::FileTooLarge.into());
        }
        append_or_undo(&mut file, bytes, |file, written_bytes| {
            let size_bytes = file.metadata().map(|metadata| metadata.len());
            let undone = size_bytes.and_then(|it| file.set_len(it.saturating_sub(written_bytes)));
            self.torn = undone.is_err();
        })
    }
}

/// `write_all`, but on failure `undo` is told how many bytes did get written, if any.
fn append_or_undo<W: Write>(
    file: &mut W,
    bytes: &[u8],
    undo: impl FnOnce(&mut W, u64),
) -> io::Result<()> {
    let mut written_bytes = 0;
    let error = loop {
        match file.write(&bytes[written_bytes..]) {
            Ok(count) if written_bytes + count == bytes.len() => return Ok(()),
            Ok(0) => break ErrorKind::WriteZero.into(),
            Ok(count) => written_bytes += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => break error,
        }
    };
    if written_bytes > 0 {
        undo(file, written_bytes as u64);
    }
    Err(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes three bytes at a time, until it has no room left.
    struct SmallDisk {
        contents: Vec<u8>,
        capacity_bytes: usize,
    }

    impl Write for SmallDisk {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            let count = bytes.len().min(3).min(self.capacity_bytes - self.contents.len());
            self.contents.extend_from_slice(&bytes[..count]);
            if count == 0 { Err(ErrorKind::StorageFull.into()) } else { Ok(count) }
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn short_writes_are_completed_or_undone() {
        for capacity_bytes in 4..16 {
            let mut disk = SmallDisk { contents: b"old ".to_vec(), capacity_bytes };
            let result = append_or_undo(&mut disk, b"a record", |disk, written_bytes| {
                disk.contents.truncate(disk.contents.len() - written_bytes as usize);
            });
            let outcome = (result.map_err(|error| error.kind()), &disk.contents[..]);
            if capacity_bytes < 12 {
                assert_eq!(outcome, (Err(ErrorKind::StorageFull), &b"old "[..]));
            } else {
                assert_eq!(outcome, (Ok(()), &b"old a record"[..]));
            }
        }
    }
}
