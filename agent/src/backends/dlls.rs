//! `image` on Windows: the code runs from a DLL, which a new one replaces whenever it has changed.
//!
//! This writes the files. [`DllMemory`](crate::DllMemory) loads them, outside the process's lock.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::mem;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rangemap::RangeSet;

use super::emitter::Emitter;
use crate::backend::Backend;
use crate::code::{Code, CodeId, CodeRange};
use crate::error::{Error, Stats};
use crate::live_code::LiveCode;
use crate::output::numbered;
use crate::pe::{self, Dll};
use crate::{memory, sys};

pub(crate) struct Dlls {
    dir: PathBuf,
    changed: RangeSet<u64>,
    /// Since the last publication, whether it worked or not.
    new_events: u64,
}

/// A file that has yet to be loaded.
pub(crate) struct Written {
    pub(crate) path: PathBuf,
    pub(crate) dll: Dll,
    addresses: Range<u64>,
    new_events: u64,
}

impl Dlls {
    pub(super) fn start(dir: &Path) -> Result<Self, Error> {
        // A directory that cannot be written is reported now, while the VM can say so.
        let (path, ()) = numbered::create(dir, std::process::id(), "probe", 0, |_| Ok(()))?;
        sys::remove_file(&path).map_err(|cause| Error::io(path, cause))?;
        Ok(Self { dir: dir.to_owned(), changed: RangeSet::new(), new_events: 0 })
    }

    /// `None` if nothing in `cache` has changed, or after a failure that has been counted.
    pub(crate) fn write(
        &mut self,
        cache: &[u8],
        live: &LiveCode,
        stats: &mut Stats,
    ) -> Option<Written> {
        let start = cache.as_ptr().addr() as u64;
        let addresses = start..start + cache.len() as u64;
        if !self.changed.overlaps(&addresses) {
            return None;
        }
        let new_events = mem::take(&mut self.new_events);
        let pieces = || live.pieces(addresses.clone());
        let has_memory =
            memory::ensure_free(cache.len() + pieces().map(|it| it.working_bytes()).sum::<usize>());
        has_memory.map_err(|error| stats.note(new_events, error.into())).ok()?;
        let pieces: Vec<_> = pieces().map(|piece| piece.within(&addresses)).collect();
        let dll = Dll::new(start, cache, &pieces, RandomState::new().hash_one(start) as u32);
        let written = dll.map_err(|cause| Error::io(&self.dir, cause)).and_then(|dll| {
            let (pid, size_bytes) = (std::process::id(), dll.file.len() as u64);
            let (path, ()) =
                numbered::create(&self.dir, pid, "dll", size_bytes, |it| it.write_all(&dll.file))?;
            Ok(Written { path, dll, addresses, new_events })
        });
        let written = written.map_err(|error| stats.note(new_events, error)).ok()?;
        self.changed.remove(written.addresses.clone());
        if written.dll.symbol_count > pe::MAX_EXPORTS {
            let reason = "a DLL has room for only 65,535 exports";
            stats.note(new_events, Error::unavailable(Backend::Image, reason));
        }
        Some(written)
    }

    /// Takes back a file that could not be loaded, so that the next call tries again.
    pub(crate) fn take_back(&mut self, written: Written, cause: io::Error, stats: &mut Stats) {
        // No profile can need it, and nothing is lost if it stays.
        let _ = sys::remove_file(&written.path);
        self.changed.insert(written.addresses);
        let reason = format!("{:?} could not be loaded: {cause}", written.path);
        stats.note(written.new_events, Error::unavailable(Backend::Image, reason));
    }

    /// The VM has not been written for Windows, and its user should learn why nothing is named.
    pub(super) fn refuse_to_publish(&mut self, stats: &mut Stats) {
        if self.new_events > 0 {
            let reason =
                "on Windows it needs `reserve_dll` and `publish_dll`, in place of `publish`";
            stats.note(mem::take(&mut self.new_events), Error::unavailable(Backend::Image, reason));
        }
    }
}

impl Emitter for Dlls {
    fn add(&mut self, id: CodeId, code: &Code<'_>) -> io::Result<()> {
        self.update(id, code)?;
        let Some((index, reason)) = pe::inexpressible(code.unwind) else { return Ok(()) };
        let name = code.name.escape_ascii();
        Err(io::Error::other(format!(
            "Windows cannot express unwind rule {index} of \"{name}\": {reason}"
        )))
    }

    fn remove(&mut self, id: CodeId, code: &Code<'_>) -> io::Result<()> {
        self.update(id, code)
    }

    fn update(&mut self, _: CodeId, code: &Code<'_>) -> io::Result<()> {
        self.changed.extend(code.ranges.iter().map(CodeRange::addresses));
        self.new_events += 1;
        Ok(())
    }
}
