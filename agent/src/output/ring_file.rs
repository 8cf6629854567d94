//! A file's newest bytes, in a mapped file that outlives a crash. `docs/reference/agent-in-its-host.md` has the
//! format.

#![allow(unsafe_code)]

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{fs, ptr, thread};

use super::descriptor::Descriptor;
use crate::formats::cursor::{Cursor, u64_at};
use crate::sys;

/// The magic, version 1 and the header's size.
const START: &[u8; 16] = b"JPRINGBF\x01\0\0\0\x80\0\0\0";
const HEADER_BYTES: usize = 128;
pub(super) const CAPACITY_BYTES: usize = 1 << 20;
const FILE_BYTES: usize = HEADER_BYTES + CAPACITY_BYTES;

/// The header's fields that change, by offset.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Head = 24,
    Tail = 32,
    AppendEnd = 40,
    Origin = 48,
    /// Its low half. The high one is the fingerprint's size.
    Stop = 56,
}

pub(super) struct RingFile {
    memory: sys::SharedMemory,
    /// Its lock tells `recover` that we are alive.
    _descriptor: Descriptor,
}

impl RingFile {
    /// An empty ring at `position`, for a file that starts with `fingerprint`. A failure leaves
    /// nothing behind.
    pub(super) fn create(
        path: &Path,
        position: u64,
        origin: u64,
        fingerprint: &[u8],
    ) -> io::Result<Self> {
        const BLOCK_BYTES: usize = 8 << 10;
        let mut header = [0; HEADER_BYTES];
        let mut out = Cursor::new(&mut header);
        out.bytes(START);
        out.u64s([CAPACITY_BYTES as u64, position, position, position, origin]);
        out.u32s([0, fingerprint.len() as u32]);
        out.bytes(fingerprint);

        let mut file = sys::open_private(path, sys::Opening::New)?;
        // Written out, since a store into a hole raises SIGBUS on a full disk.
        let filled = sys::within_size_limit(FILE_BYTES as u64, true, || {
            file.write_all(&header)?;
            (0..CAPACITY_BYTES / BLOCK_BYTES).try_for_each(|_| file.write_all(&[0; BLOCK_BYTES]))
        });
        let ring = filled.and_then(|()| {
            // Where locks do not work, `recover` cannot tell.
            sys::try_lock_whole(&file, false);
            Self::map(file)
        });
        ring.inspect_err(|_| _ = sys::remove_file(path))
    }

    fn map(file: fs::File) -> io::Result<Self> {
        let memory = sys::SharedMemory::map(&file, FILE_BYTES)?;
        Ok(Self { memory, _descriptor: Descriptor::new(file, None)? })
    }

    #[inline]
    pub(super) fn field(&self, field: Field) -> &AtomicU64 {
        // SAFETY: the field is aligned, lies in the header, and is only ever used in this way.
        unsafe { AtomicU64::from_ptr(self.memory.start().add(field as usize).cast()) }
    }

    /// Fetches as much as has just been written before `position`, some way ahead of it. Otherwise
    /// the next call's lock would wait for each line of the cache that this one has missed.
    #[inline]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub(super) fn prefetch(&self, position: u64, size_bytes: usize) {
        const DISTANCE_BYTES: usize = 1024;
        let ahead = self.parts(position, 0)[0].cast::<u8>().wrapping_add(DISTANCE_BYTES);
        for offset in (0..size_bytes.min(DISTANCE_BYTES)).step_by(64) {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: a prefetch changes nothing that a program can see, and never faults.
            unsafe {
                std::arch::asm!("prefetchw [{}]", in(reg) ahead.wrapping_sub(offset), options(readonly, nostack, preserves_flags));
            }
        }
    }

    /// Where `size_bytes` from `position` are: before the ring's end, and after its start. Both are
    /// in the mapping, whatever the arguments.
    #[inline]
    pub(super) fn parts(&self, position: u64, size_bytes: usize) -> [*mut [u8]; 2] {
        let data = self.memory.start().wrapping_add(HEADER_BYTES);
        let (offset, size_bytes) =
            (position as usize % CAPACITY_BYTES, size_bytes.min(CAPACITY_BYTES));
        let first_bytes = size_bytes.min(CAPACITY_BYTES - offset);
        [(data.wrapping_add(offset), first_bytes), (data, size_bytes - first_bytes)]
            .map(|(start, size_bytes)| ptr::slice_from_raw_parts_mut(start, size_bytes))
    }
}

pub(super) fn path_beside(file: &Path) -> PathBuf {
    let mut path = file.as_os_str().to_owned();
    path.push(".ring");
    path.into()
}

/// Empties the ring of a file that we are about to carry on with, if it has one. Otherwise our
/// events would overtake those in it.
///
/// Another copy of this library is asked to stop deferring. A ring that an `exec` has left is given
/// to `append`, from where the file of `file_bytes` ends, and is removed.
pub(super) fn take_over(
    path: &Path,
    file_bytes: u64,
    append: impl FnOnce([&[u8]; 2]) -> io::Result<()>,
) -> io::Result<()> {
    const LONGEST_WAIT: Duration = Duration::from_secs(1);
    let Ok(file) = sys::open_private(path, sys::Opening::Existing) else { return Ok(()) };
    let (state, mut header) = (sys::state_of(&file)?, [0; HEADER_BYTES]);
    let is_known = state.size_bytes == FILE_BYTES as u64 && sys::is_ours(path, &state);
    if !is_known || sys::read_at(&file, &mut header, 0).is_err() || !header.starts_with(START) {
        return Ok(());
    }
    let is_abandoned = sys::try_lock_whole(&file, true);
    let (ring, start) = (RingFile::map(file)?, Instant::now());
    let position = |field| ring.field(field).load(Ordering::Acquire);
    if !is_abandoned {
        ring.field(Field::Stop).fetch_or(1, Ordering::SeqCst);
        while position(Field::Head) != position(Field::Tail) && start.elapsed() < LONGEST_WAIT {
            thread::sleep(Duration::from_millis(1));
        }
        return Ok(());
    }
    let (tail, head) = (position(Field::Tail), position(Field::Head));
    // A write that was under way has got this far.
    let file_end = file_bytes.wrapping_sub(u64_at(&header, Field::Origin as usize).unwrap_or(0));
    let first =
        if (tail..=position(Field::AppendEnd)).contains(&file_end) { file_end } else { tail };
    // SAFETY: both parts are in the mapping, and nothing writes to an abandoned ring.
    append(ring.parts(first, head.saturating_sub(first) as usize).map(|part| unsafe { &*part }))?;
    drop(ring);
    sys::remove_file(path)
}
