//! What a system tells of a process that is being recorded. The defaults are for one that tells little.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::formats::recording::{Mapping, ProcessFacts};

/// Fills all the words from an address on, or gives false.
pub(crate) type ReadMemory = Box<dyn Fn(u64, &mut [u64]) -> bool>;

/// Takes a file and its size, and brings up to date what is known of the bytes that its writer holds
/// back. Gives `None` once the writer has closed the file or gone.
pub(crate) type ReadBuffer = Box<dyn Fn(&File, u64, &mut Vec<u8>) -> Option<()>>;

pub(crate) trait Watch {
    fn new(pid: u32) -> Self;

    /// It is false once the pid is another process's.
    fn is_running(&self) -> bool;

    /// Each file that it has open: the path that it knows, and one by which to open it.
    fn open_files(&mut self) -> Vec<(PathBuf, PathBuf)>;

    /// Changes what the system knows better.
    fn describe(&self, _: &mut ProcessFacts) {}

    /// What it calls `/`. It is empty if that is ours.
    fn root(&self) -> PathBuf {
        PathBuf::new()
    }

    fn working_folder(&self) -> Option<PathBuf> {
        None
    }

    /// Its arguments and then its variables, each with a space after it.
    fn settings(&self) -> Option<String> {
        None
    }

    fn memory(&self) -> Option<ReadMemory> {
        None
    }

    /// For one of its [open files](Self::open_files). An error says that a buffer could not be seen.
    fn buffer_of(&self, _opener: &Path) -> io::Result<Option<ReadBuffer>> {
        Ok(None)
    }

    /// Whether it runs, with rights that keep it from being sampled.
    fn is_out_of_reach(&self) -> bool {
        false
    }

    /// Whether it has all the rights of this user.
    fn runs_as(&self, _user: u32) -> bool {
        true
    }

    /// Whether it can have made a file that is this user's.
    fn may_own(&self, _user: u32) -> bool {
        true
    }

    /// Paths that may lead to a mapping's file when its own does not.
    fn ways_to_mapped_file(&mut self, _: &Mapping) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// The time on the clock of samples at which the wall clock showed `wall_ns`.
#[cfg(any(
    all(windows, target_arch = "x86_64"),
    all(target_os = "macos", target_arch = "aarch64")
))]
pub(super) fn time_of_wall_ns(wall_ns: u64) -> u64 {
    let wall_now_ns = std::time::UNIX_EPOCH.elapsed().map_or(0, |it| it.as_nanos() as u64);
    super::now_ns().saturating_sub(wall_now_ns.saturating_sub(wall_ns))
}
