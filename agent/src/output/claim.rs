//! Whose file is at a path, in a directory that other users, processes and libraries write to.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::sys::{self, FileKind, Opening, Writer};

/// Who has written a file before us.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum History {
    New,
    /// This process: before an `exec`, or a library that does not keep it open.
    Earlier,
    /// Another library in this process, which goes on appending.
    Shared,
}

/// Creates the file, or carries on with one that this process has written and starts with `magic`.
pub(super) fn open(path: &Path, magic: &[u8]) -> io::Result<(File, History)> {
    let attempt = || match find_own(path, magic)? {
        Some(found) => Ok(found),
        None => Ok((sys::open_private(path, Opening::NewLog)?, History::New)),
    };
    // Another library may have created it between our look and our attempt.
    attempt().or_else(|error: io::Error| match error.kind() {
        ErrorKind::AlreadyExists => attempt(),
        _ => Err(error),
    })
}

/// Leaves nothing at `path`, unless it is a file to carry on with.
fn find_own(path: &Path, magic: &[u8]) -> io::Result<Option<(File, History)>> {
    let refusal = |reason| Err(io::Error::new(ErrorKind::AlreadyExists, reason));
    let found = match sys::look_at(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        found => found?,
    };
    match found.kind {
        FileKind::SymbolicLink => return refusal("a symbolic link is in the way"),
        FileKind::Other => return refusal("something other than a file is in the way"),
        FileKind::File if !sys::is_ours(path, &found) => {
            return refusal("another user's file is in the way");
        }
        FileKind::File => {}
    }
    let writer = sys::writer_in_this_process(path, found.identity);
    let file = sys::open_private(path, Opening::ExistingLog).and_then(|file| {
        let is_it = sys::state_of(&file)?.identity == found.identity;
        if is_it { Ok(file) } else { Err(io::Error::other("it was replaced while being opened")) }
    });
    let has_magic = |file: &File| {
        let start = &mut [0; 8][..magic.len()];
        sys::read_at(file, start, 0).is_ok() && start == magic
    };
    match (writer, file) {
        (Some(Writer::Appends), file) => Ok(Some((file?, History::Shared))),
        (Some(Writer::Overwrites), _) => {
            refusal("another library in this process is writing it, and not by appending")
        }
        (None, Ok(file)) if sys::is_marked_in_use(&file) => {
            refusal("a running process with the same pid has it; give each its own directory")
        }
        (None, Ok(file))
            if sys::process_start().is_some_and(|start| found.modified >= start)
                && has_magic(&file) =>
        {
            Ok(Some((file, History::Earlier)))
        }
        // Not truncated: that would keep its permissions, and empty any hard link to it.
        (None, file) => {
            drop(file);
            sys::remove_file(path).map(|()| None)
        }
    }
}
