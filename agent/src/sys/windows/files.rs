//! Private files that others can read while they grow, and telling one file from another.

use std::fs::{self, File};
use std::io;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use std::path::{Path, PathBuf};
use std::{env, ptr};

use windows_sys::Win32::Foundation::{ERROR_SHARING_VIOLATION, HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, CREATE_NEW, CreateDirectoryW, CreateFileW,
    FILE_ATTRIBUTE_DIRECTORY, FILE_ATTRIBUTE_REPARSE_POINT, FILE_FLAG_BACKUP_SEMANTICS,
    FILE_FLAG_OPEN_REPARSE_POINT, FILE_GENERIC_READ, FILE_GENERIC_WRITE, FILE_SHARE_DELETE,
    FILE_SHARE_READ, FILE_SHARE_WRITE, FILE_STANDARD_INFO, FILE_WRITE_DATA, FileStandardInfo,
    GetFileInformationByHandle, GetFileInformationByHandleEx, OPEN_EXISTING, ReOpenFile,
};

use super::locks::is_marked_in_use;
use super::process::{check, system_time, wide};
use super::security::with_private_attributes;
use crate::sys::types::{FileKind, FileState, Identity, Opening, Writer};

const SHARE_ALL: u32 = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

/// `MAX_PATH`, less room for the names of our files.
const MAX_PLAIN_DIR_BYTES: usize = 200;

pub(crate) fn perf_map_dir() -> PathBuf {
    env::temp_dir()
}

/// Returns its real path, without the prefix `\\?\` where it can: profilers show these paths.
pub(crate) fn create_private_dir(path: &Path) -> io::Result<PathBuf> {
    let real = create_dir_verbatim(path)?;
    let plain = real.to_str().and_then(|it| it.strip_prefix(r"\\?\"));
    let is_the_same = |plain: &&str| fs::canonicalize(plain).is_ok_and(|it| it == real);
    let plain = plain.filter(|it| it.len() <= MAX_PLAIN_DIR_BYTES).filter(is_the_same);
    Ok(plain.map(PathBuf::from).unwrap_or(real))
}

fn create_dir_verbatim(path: &Path) -> io::Result<PathBuf> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return fs::canonicalize(path);
    };
    if let (true, Ok(real)) = (path.is_dir(), fs::canonicalize(path)) {
        return Ok(real);
    }
    let path = create_dir_verbatim(parent)?.join(name);
    let name = wide(&path)?;
    // SAFETY: the name ends with a NUL, and the attributes outlive the call.
    let create = |it: &_| check(unsafe { CreateDirectoryW(name.as_ptr(), it) });
    // Another thread or process may have been quicker.
    with_private_attributes(create).or_else(|it| if path.is_dir() { Ok(()) } else { Err(it) })?;
    // Wine cannot tell a real path that is longer than `MAX_PATH`.
    Ok(fs::canonicalize(&path).unwrap_or(path))
}

/// Creates a file for this user and the administrators, and follows no symbolic link.
pub(crate) fn open_private(path: &Path, opening: Opening) -> io::Result<File> {
    let name = wide(path)?;
    // Without this right, every write goes to the end.
    let withheld = if opening.is_log() { FILE_WRITE_DATA } else { 0 };
    let access = (FILE_GENERIC_READ | FILE_GENERIC_WRITE) & !withheld;
    let creation = if opening.is_new() { CREATE_NEW } else { OPEN_EXISTING };
    let (flags, template) = (FILE_FLAG_OPEN_REPARSE_POINT, ptr::null_mut());
    // SAFETY: the name ends with a NUL, the attributes outlive the call, and the handle is new.
    with_private_attributes(|it| unsafe {
        own(CreateFileW(name.as_ptr(), access, SHARE_ALL, it, creation, flags, template))
    })
}

/// Through a handle of its own, as one that only appends may not.
pub(crate) fn truncate(file: &File, size_bytes: u64) -> io::Result<()> {
    // SAFETY: the first handle is open, and the second is new.
    let writable =
        unsafe { own(ReOpenFile(file.as_raw_handle(), FILE_GENERIC_WRITE, SHARE_ALL, 0)) };
    writable?.set_len(size_bytes)
}

/// Each write follows a seek to the end, so a file of the host's needs no change.
pub(crate) fn prepare_to_append(file: &File) -> bool {
    file.seek_read(&mut [0], 0).is_ok()
}

pub(crate) fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    let is_whole = bytes.is_empty() || file.seek_read(bytes, offset)? == bytes.len();
    if is_whole { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

/// # Safety
///
/// `handle` has just been returned by a call that opens a file.
unsafe fn own(handle: HANDLE) -> io::Result<File> {
    check((handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: nothing else owns it.
    Ok(unsafe { File::from_raw_handle(handle) })
}

pub(crate) fn state_of(file: &File) -> io::Result<FileState> {
    let (mut found, mut now) = <(BY_HANDLE_FILE_INFORMATION, FILE_STANDARD_INFO)>::default();
    let (handle, now_bytes) = (file.as_raw_handle(), size_of_val(&now) as u32);
    // SAFETY: the handle is open, and each pointer is to the struct that its call fills in.
    unsafe {
        check(GetFileInformationByHandle(handle, &raw mut found))?;
        check(GetFileInformationByHandleEx(
            handle,
            FileStandardInfo,
            (&raw mut now).cast(),
            now_bytes,
        ))?;
    }
    let index = (u64::from(found.nFileIndexHigh) << 32) | u64::from(found.nFileIndexLow);
    Ok(FileState {
        // NTFS counts the reuses of an index in its high bits.
        identity: (found.dwVolumeSerialNumber.into(), index),
        kind: match found.dwFileAttributes {
            it if it & FILE_ATTRIBUTE_REPARSE_POINT != 0 => FileKind::SymbolicLink,
            it if it & FILE_ATTRIBUTE_DIRECTORY != 0 => FileKind::Other,
            _ => FileKind::File,
        },
        size_bytes: now.EndOfFile as u64,
        modified: system_time(found.ftLastWriteTime),
        is_deleted: now.DeletePending || now.NumberOfLinks == 0,
        user_id: 0,
    })
}

/// Of a symbolic link itself.
pub(crate) fn look_at(path: &Path) -> io::Result<FileState> {
    let flags = FILE_FLAG_OPEN_REPARSE_POINT | FILE_FLAG_BACKUP_SEMANTICS;
    state_of(&File::options().access_mode(0).custom_flags(flags).open(path)?)
}

/// Windows tells only that someone is writing. The file's name has our pid, so that is taken to be
/// this process, and only a copy of this library is known to append.
pub(crate) fn writer_in_this_process(path: &Path, _: Identity) -> Option<Writer> {
    if File::open(path).is_ok_and(|file| is_marked_in_use(&file)) {
        return Some(Writer::Appends);
    }
    let alone = File::options().read(true).share_mode(SHARE_ALL & !FILE_SHARE_WRITE).open(path);
    let is_written = alone.err()?.raw_os_error() == Some(ERROR_SHARING_VIOLATION as i32);
    is_written.then_some(Writer::Overwrites)
}

#[cfg(test)]
mod tests {
    use std::io::{ErrorKind, Write};

    use super::*;

    #[test]
    fn a_log_can_be_cut_back_and_then_grows_from_its_new_end() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("log");
        let mut log = open_private(&path, Opening::NewLog).unwrap();
        log.write_all(b"whole to").unwrap();
        truncate(&log, 6).unwrap();
        log.write_all(b"next").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"whole next");
        assert_eq!(
            open_private(&path, Opening::NewLog).unwrap_err().kind(),
            ErrorKind::AlreadyExists
        );
    }
}
