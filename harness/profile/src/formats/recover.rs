//! Completes the files of a deferred agent whose process has ended without emptying its rings.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::file::{open_regular, owner_and_inode, perf_map_path, read_at_most};
use super::kind::is_named_like_jit_file;
use super::ring::Ring;

const EXTENSION: &str = "ring";
/// The agent's are 1 MiB.
const MAX_RING_BYTES: u64 = 256 << 20;

/// One ring that [`recover()`] has found, and what became of it.
#[derive(Debug)]
pub struct Recovery {
    /// The jitdump, perf map or journal that the ring belongs to.
    pub path: PathBuf,
    /// How many bytes it has gained. After a failure, it and its ring are as they were.
    pub added_bytes: io::Result<u64>,
}

/// Appends what is left in rings to their files, and removes the rings.
///
/// `path` is a ring, a file that may have one beside it, or a folder of them. For a jitdump or a
/// journal, the ring of the same process's perf map is looked for too.
///
/// # Errors
///
/// If `path` is missing, or is a folder that cannot be listed.
pub fn recover(path: &Path) -> io::Result<Vec<Recovery>> {
    let mut files = match path.metadata()?.is_dir() {
        true => files_with_rings_in(path)?,
        false if has_ring_name(path) => vec![path.with_extension("")],
        false => vec![path.to_owned()],
    };
    files.extend(files.iter().filter_map(|file| perf_map_of(file)).collect::<Vec<_>>());
    files.sort();
    let recoveries = files.into_iter().filter(|file| ring_path(file).symlink_metadata().is_ok());
    let mut recoveries: Vec<_> =
        recoveries.map(|path| Recovery { added_bytes: append_missing(&path), path }).collect();
    recoveries.dedup_by(|a, b| a.path == b.path);
    Ok(recoveries)
}

/// What a dead process has left in the ring beside `path`, and `file` lacks. Neither is changed.
pub(crate) fn left_in_ring(path: &Path, file: &File) -> io::Result<Vec<u8>> {
    if !has_ring(path) {
        return Ok(Vec::new());
    }
    match read_ring(path) {
        // A running process is about to write it.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ResourceBusy) => {
            Ok(Vec::new())
        }
        ring => Ok(missing_from(file, &ring?.0)?.into()),
    }
}

pub(crate) fn has_ring(file: &Path) -> bool {
    ring_path(file).exists()
}

fn ring_path(file: &Path) -> PathBuf {
    file.with_added_extension(EXTENSION)
}

fn has_ring_name(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == EXTENSION)
}

fn files_with_rings_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let files = paths.filter(|path| has_ring_name(path)).map(|ring| ring.with_extension(""));
    let is_ours = |file: &PathBuf| {
        is_named_like_jit_file(&file.file_name().unwrap_or_default().to_string_lossy())
    };
    Ok(files.filter(is_ours).collect())
}

/// Not if its ring is in use: the pid may be another process's by now.
fn perf_map_of(file: &Path) -> Option<PathBuf> {
    let pid: u32 = file.file_stem()?.to_str()?.rsplit_once('-')?.1.parse().ok()?;
    let map = perf_map_path(pid);
    (file.extension()? != "map" && read_ring(&map).is_ok()).then_some(map)
}

/// With its open file, whose lock keeps another recovery out.
fn read_ring(file: &Path) -> io::Result<(Ring, File)> {
    let path = ring_path(file);
    let named = |error: io::Error| io::Error::new(error.kind(), format!("its ring: {error}"));
    let ring = open_regular(&path).map_err(named)?;
    if let Err(TryLockError::WouldBlock) = ring.try_lock() {
        let advice = "its process is still running, and writes the file itself";
        return Err(io::Error::new(ErrorKind::ResourceBusy, advice));
    }
    let file_metadata = file.metadata().map_err(|error| match error.kind() {
        ErrorKind::NotFound => io::Error::new(error.kind(), "it has gone, so remove its ring"),
        _ => error,
    })?;
    // Anyone can put a file beside a map in /tmp.
    if owner_and_inode(&ring.metadata()?).0 != owner_and_inode(&file_metadata).0 {
        return Err(io::Error::other("its ring is another user's"));
    }
    let bytes = read_at_most(ring.try_clone()?, MAX_RING_BYTES).map_err(named)?;
    Ok((Ring::read(&bytes).map_err(|error| named(error.into()))?, ring))
}

fn missing_from(mut file: impl Read + Seek, ring: &Ring) -> io::Result<&[u8]> {
    let mut part = |offset, size_bytes: usize| {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(offset))?;
        (&mut file).take(size_bytes as u64).read_to_end(&mut bytes).map(|_| bytes)
    };
    let start = part(0, ring.fingerprint.len())?;
    let reaches_the_ring =
        ring.file_bytes == 0 || part(ring.file_bytes - 1, 1).is_ok_and(|it| !it.is_empty());
    if start != ring.fingerprint || !reaches_the_ring {
        return Err(io::Error::other(
            "its ring is from another run, or the file has been cut; remove the ring",
        ));
    }
    ring.missing_after(&part(ring.file_bytes, ring.pending.len())?).ok_or_else(|| {
        io::Error::other("another library wrote to it during the agent's last write, so what it lacks is not known")
    })
}

fn append_missing(path: &Path) -> io::Result<u64> {
    let (ring, held) = read_ring(path)?;
    if !path.symlink_metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut file = File::options().read(true).write(true).open(path)?;
    let missing = missing_from(&file, &ring)?;
    let size_bytes = file.seek(SeekFrom::End(0))?;
    file.write_all(missing).inspect_err(|_| _ = file.set_len(size_bytes))?;
    drop(held);
    fs::remove_file(ring_path(path))?;
    Ok(missing.len() as u64)
}
