//! Private files, and telling one file from another.
//!
//! The standard library's `metadata` calls `statx`, which sandboxes often forbid.

use std::ffi::CString;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{io, mem};

use crate::sys::types::{FileKind, FileState, Identity, Opening, Writer};

/// perf and samply look nowhere else.
pub(crate) fn perf_map_dir() -> PathBuf {
    "/tmp".into()
}

/// Returns its real path.
pub(crate) fn create_private_dir(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        fs::canonicalize(path)
    })
}

/// Creates a file for this user alone, and follows no symbolic link.
pub(crate) fn open_private(path: &Path, opening: Opening) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.mode(0o600).custom_flags(libc::O_NOFOLLOW).read(true).write(true);
    options.append(opening.is_log()).create_new(opening.is_new()).open(path)
}

pub(crate) fn truncate(file: &File, size_bytes: u64) -> io::Result<()> {
    file.set_len(size_bytes)
}

pub(crate) fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(bytes, offset)
}

pub(crate) fn state_of(file: &File) -> io::Result<FileState> {
    state_of_number(file.as_raw_fd())
}

fn state_of_number(descriptor: libc::c_int) -> io::Result<FileState> {
    // SAFETY: the pointer is to a live `stat`. The call fails if the descriptor has been closed.
    state(|status| unsafe { libc::fstat(descriptor, status) })
}

/// Of a symbolic link itself.
pub(crate) fn look_at(path: &Path) -> io::Result<FileState> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the pointers are to a C string and a live `stat`.
    state(|status| unsafe { libc::lstat(path.as_ptr(), status) })
}

#[allow(clippy::unnecessary_cast, reason = "the types differ on macOS")]
fn state(fill: impl FnOnce(&mut libc::stat) -> libc::c_int) -> io::Result<FileState> {
    // SAFETY: zeros are a valid `stat`.
    let mut status = unsafe { mem::zeroed() };
    if fill(&mut status) != 0 {
        return Err(io::Error::last_os_error());
    }
    let since_1970 = Duration::new(status.st_mtime.max(0) as u64, status.st_mtime_nsec as u32);
    Ok(FileState {
        identity: (status.st_dev as u64, status.st_ino),
        kind: match status.st_mode & libc::S_IFMT {
            libc::S_IFREG => FileKind::File,
            libc::S_IFLNK => FileKind::SymbolicLink,
            _ => FileKind::Other,
        },
        size_bytes: status.st_size as u64,
        modified: SystemTime::UNIX_EPOCH + since_1970,
        is_deleted: status.st_nlink == 0,
        user_id: status.st_uid,
    })
}

pub(crate) fn is_ours(_: &Path, found: &FileState) -> bool {
    // SAFETY: `geteuid` takes no arguments and cannot fail.
    found.user_id == unsafe { libc::geteuid() }
}

/// How a descriptor of this process writes to the file, if one does. Without `/proc`, Linux finds none.
pub(crate) fn writer_in_this_process(_: &Path, identity: Identity) -> Option<Writer> {
    let descriptors = if cfg!(target_os = "macos") { "/dev/fd" } else { "/proc/self/fd" };
    let writers = fs::read_dir(descriptors).ok()?.flatten().filter_map(|entry| {
        let descriptor = entry.file_name().to_str()?.parse().ok()?;
        state_of_number(descriptor).ok().filter(|it| it.identity == identity)?;
        // SAFETY: it only asks, and fails if the descriptor has been closed meanwhile.
        let flags = unsafe { libc::fcntl(descriptor, libc::F_GETFL) };
        let writer = if flags & libc::O_APPEND != 0 { Writer::Appends } else { Writer::Overwrites };
        (flags >= 0 && flags & libc::O_ACCMODE != libc::O_RDONLY).then_some(writer)
    });
    writers.max()
}
