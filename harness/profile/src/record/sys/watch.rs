//! What a system tells of a process that is being recorded. The defaults are for one that tells little.

use std::path::PathBuf;

use crate::formats::recording::{Mapping, ProcessFacts};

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

    fn working_folder(&self) -> PathBuf {
        PathBuf::new()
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
