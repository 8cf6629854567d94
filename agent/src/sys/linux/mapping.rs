//! Mappings, which are how a profiler learns that a file matters.

use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::{io, ptr};

use libc::{MAP_PRIVATE, PROT_EXEC, PROT_READ, c_int};

/// Whether a write failed because its bytes are in a page that cannot be read.
pub(crate) fn is_unreadable_memory(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::EFAULT)
}

/// # Safety
///
/// With `MAP_FIXED`, replacing what is at `address` must harm nobody.
unsafe fn mmap(
    address: u64,
    size_bytes: u64,
    protection: c_int,
    flags: c_int,
    file: Option<(&File, u64)>,
) -> io::Result<u64> {
    let (fd, offset) = file.map_or((-1, 0), |(file, at)| (file.as_raw_fd(), at as i64));
    let address = ptr::without_provenance_mut(address as usize);
    // SAFETY: without `MAP_FIXED` the kernel picks unused addresses; with it, our caller answers.
    match unsafe { libc::mmap(address, size_bytes as usize, protection, flags, fd, offset) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        mapped => Ok(mapped.addr() as u64),
    }
}

/// Addresses that are ours until this is dropped, and which nothing in the process reads.
pub(crate) struct Mapping {
    address: u64,
    size_bytes: u64,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let address = ptr::without_provenance_mut(self.address as usize);
        // SAFETY: we made this mapping, and nothing points into it.
        unsafe { libc::munmap(address, self.size_bytes as usize) };
    }
}

/// An executable mapping of a file's first page, which puts the file's name in a recording.
pub(crate) struct Marker {
    _mapping: Mapping,
}

impl Marker {
    pub(crate) fn map(file: &File) -> io::Result<Self> {
        // The kernel rounds this up to a page.
        let size_bytes = 1;
        // SAFETY: there is no `MAP_FIXED`.
        match unsafe { mmap(0, size_bytes, PROT_READ | PROT_EXEC, MAP_PRIVATE, Some((file, 0))) } {
            Ok(address) => Ok(Self { _mapping: Mapping { address, size_bytes } }),
            Err(cause) if cause.kind() != io::ErrorKind::PermissionDenied => Err(cause),
            Err(cause) => {
                let hint = "it must be mapped as executable, which a noexec mount forbids";
                Err(io::Error::new(cause.kind(), format!("{hint}: {cause}")))
            }
        }
    }
}

impl Mapping {
    /// At `hint` if that is free and not 0, or else anywhere.
    pub(crate) fn reserve(hint: u64, size_bytes: u64) -> io::Result<Self> {
        let flags = MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: there is no `MAP_FIXED`.
        let address = unsafe { mmap(hint, size_bytes, libc::PROT_NONE, flags, None) }?;
        Ok(Self { address, size_bytes })
    }

    /// The free addresses between this process's mappings, lowest first.
    pub(crate) fn gaps() -> io::Result<Vec<std::ops::Range<u64>>> {
        let mut maps = Vec::new();
        // A bare `File` would call `statx`, which a sandbox may forbid.
        File::open("/proc/self/maps")?.take(u64::MAX).read_to_end(&mut maps)?;
        crate::memory::ensure_free(maps.len())?;
        let address = |hex: &[u8]| u64::from_str_radix(std::str::from_utf8(hex).ok()?, 16).ok();
        let used = maps.split(|&byte| byte == b'\n').filter_map(|line| {
            let mut ends = line.split(|byte| b"- ".contains(byte)).map(address);
            Some((ends.next()??, ends.next()??))
        });
        let gaps = used.scan(0, |free, (start, end)| Some(std::mem::replace(free, end)..start));
        Ok(gaps.filter(|gap| !gap.is_empty()).collect())
    }

    pub(crate) fn address(&self) -> u64 {
        self.address
    }

    /// Maps the start of `file` here, read-only.
    pub(crate) fn show(&mut self, file: &File) -> io::Result<()> {
        let flags = MAP_PRIVATE | libc::MAP_FIXED;
        // SAFETY: these addresses are ours, and nothing points into them.
        unsafe { mmap(self.address, self.size_bytes, PROT_READ, flags, Some((file, 0))) }.map(drop)
    }
}

/// Maps `file` from `offset` over `pages` of `memory`, in one step.
///
/// # Safety
///
/// The file holds the same bytes there as the pages do, and will not change.
pub(crate) unsafe fn map_from(
    memory: &crate::sys::types::CodeMemory<'_>,
    pages: &std::ops::Range<u64>,
    file: &File,
    offset: u64,
) -> io::Result<()> {
    let size_bytes = memory.bytes(pages).len() as u64;
    let (protection, flags) = (PROT_READ | PROT_EXEC, MAP_PRIVATE | libc::MAP_FIXED);
    // SAFETY: `bytes` has checked that the pages lie in this memory, which its owner lets us
    // replace. They stay readable with the same contents, so references to them stay valid.
    unsafe { mmap(pages.start, size_bytes, protection, flags, Some((file, offset))) }.map(drop)
}
