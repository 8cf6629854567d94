//! Reading files whose size and kind are not to be trusted.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::ReadError;

/// A file that could not be used, and why.
#[derive(Debug, thiserror::Error)]
#[error("{}: {error}", path.display())]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// Why. One of kind `InvalidData` holds a [`ReadError`], or a message.
    pub error: io::Error,
}

impl FileError {
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self { path: path.into(), error }
    }
}

/// All of a file or pipe. One that is too large is refused before it is read, if its size shows.
pub(crate) fn read_at_most(file: File, limit_bytes: u64) -> io::Result<Vec<u8>> {
    read_stream(&file, file.metadata()?.len(), limit_bytes)
}

pub(crate) fn read_stream(
    file: impl Read,
    size_bytes: u64,
    limit_bytes: u64,
) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if size_bytes <= limit_bytes {
        bytes.try_reserve_exact(usize::try_from(size_bytes).unwrap_or(usize::MAX))?;
        if file.take(limit_bytes + 1).read_to_end(&mut bytes)? as u64 <= limit_bytes {
            return Ok(bytes);
        }
    }
    Err(ReadError::TooLarge { limit_bytes }.into())
}

/// For a path that came from a file or a folder's listing: a pipe or device there could block.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    match path.metadata()?.is_file() {
        true => File::open(path),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

/// A path that another machine may have written.
pub(crate) fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    cfg_select! {
        unix => { <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into() }
        _ => { String::from_utf8_lossy(bytes).into_owned().into() }
    }
}

/// What follows the last separator of any system.
pub(crate) fn base_name(path: &[u8]) -> &[u8] {
    path.rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or(path)
}

/// Linux adds that to the path of an open or mapped file that has been removed.
pub(crate) const DELETED: &[u8] = b" (deleted)";

pub(crate) fn without_deleted(path: &[u8]) -> &[u8] {
    path.strip_suffix(DELETED).unwrap_or(path)
}

pub(crate) fn perf_map_folder() -> PathBuf {
    if cfg!(unix) { "/tmp".into() } else { std::env::temp_dir() }
}

pub(crate) fn perf_map_path(pid: u32) -> PathBuf {
    perf_map_folder().join(format!("perf-{pid}.map"))
}

/// Nanoseconds since 1970.
pub(crate) fn wall_ns(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |it| it.as_nanos() as u64)
}

/// On the wall clock.
pub(crate) fn modified_ns(file: &Metadata) -> u64 {
    file.modified().map_or(0, wall_ns)
}

/// The owner's id and the inode's number, where the system has such.
#[cfg_attr(not(unix), expect(unused_variables))]
pub(crate) fn owner_and_inode(file: &Metadata) -> (u32, u64) {
    cfg_select! {
        unix => { (std::os::unix::fs::MetadataExt::uid(file), std::os::unix::fs::MetadataExt::ino(file)) }
        _ => { (0, 0) }
    }
}

#[cfg_attr(not(unix), expect(unused_variables))]
pub(crate) fn is_readable_by_all(file: &Metadata) -> bool {
    cfg_select! {
        unix => { std::os::unix::fs::MetadataExt::mode(file) & 0o004 != 0 }
        _ => { true }
    }
}
