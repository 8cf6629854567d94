//! Files that are written once and then only read: `jitproof-<pid>-<number>.<extension>`.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::Error;
use crate::{memory, sys};

static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);

/// Creates a file that `fill` makes `size_bytes` long, or leaves nothing.
///
/// Whatever is in the way stays untouched: another recording may still need it.
pub(crate) fn create<T>(
    dir: &Path,
    pid: u32,
    extension: &str,
    size_bytes: u64,
    fill: impl FnOnce(&mut File) -> io::Result<T>,
) -> Result<(PathBuf, T), Error> {
    memory::ensure_free(0)?;
    let attempt = || {
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let path = dir.join(format!("jitproof-{pid}-{number}.{extension}"));
        let file = sys::open_private(&path, sys::Opening::New);
        (path, file)
    };
    let (mut path, mut file) = attempt();
    if file.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
        // The next numbers are probably taken too, so go where nobody can have been.
        NEXT_NUMBER.store(RandomState::new().hash_one(pid) >> 16, Ordering::Relaxed);
        (path, file) = attempt();
    }
    let mut file = sys::renumber_high(file.map_err(|cause| Error::io(&path, cause))?);
    match sys::within_size_limit(size_bytes, true, || fill(&mut file)) {
        Ok(filled) => Ok((path, filled)),
        Err(cause) => {
            drop(file);
            // The failure that led here is the one to report.
            let _ = sys::remove_file(&path);
            Err(Error::io(path, cause))
        }
    }
}
