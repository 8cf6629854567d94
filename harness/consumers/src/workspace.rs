//! Where a check's files go, and their removal.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jitproof_agent::Backend;
use tempfile::TempDir;

use crate::Error;
use crate::sys::{self, SignalDeferral};

/// One check's own folder. Signals wait until it has been cleaned up.
pub struct Workspace {
    root: PathBuf,
    temporary: Option<TempDir>,
    // Last, so that it is dropped last.
    _signals: SignalDeferral,
}

impl Workspace {
    /// A temporary folder, or the first free `check-N` in `keep_in`.
    pub fn create(keep_in: Option<&Path>) -> Result<Self, Error> {
        let _signals = SignalDeferral::start().map_err(|cause| match cause.kind() {
            ErrorKind::Interrupted => Error::Interrupted,
            _ => Error::Io { action: "handle signals".into(), cause },
        })?;
        let (root, temporary) = match keep_in {
            Some(dir) => (numbered_folder(dir).map_err(Error::at("write to", dir))?, None),
            None => {
                let dir = tempfile::Builder::new().prefix("jitproof-").tempdir();
                let dir = dir.map_err(Error::at("write to", &std::env::temp_dir()))?;
                (dir.path().to_owned(), Some(dir))
            }
        };
        // Children run in folders of their own.
        let root = std::path::absolute(&root).map_err(Error::at("find", &root))?;
        Ok(Self { root, temporary, _signals })
    }

    /// The folder, unless it is temporary.
    pub fn kept_at(&self) -> Option<&Path> {
        self.temporary.is_none().then_some(&self.root)
    }

    /// A folder for a program that writes to `backends`. `pids` finds its processes from what is in
    /// the folder, however early it was stopped.
    pub fn folder(&self, name: &str, backends: &[Backend], pids: Pids) -> Result<Folder, Error> {
        let path = self.root.join(name);
        fs::create_dir(&path).map_err(Error::at("create", &path))?;
        let keep = self.temporary.is_none();
        Ok(Folder { path, in_tmp: None, backends: backends.to_owned(), pids, keep })
    }

    /// A folder that is never kept.
    pub fn scratch(&self) -> Result<TempDir, Error> {
        tempfile::tempdir_in(&self.root).map_err(Error::at("write to", &self.root))
    }
}

fn numbered_folder(parent: &Path) -> std::io::Result<PathBuf> {
    fs::create_dir_all(parent)?;
    let mut number = 1_u64;
    loop {
        let path = parent.join(format!("check-{number}"));
        match fs::create_dir(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            result => return result.map(|()| path),
        }
    }
}

type Pids = fn(&Path) -> Vec<u32>;

/// One recording's files, with those that a back end had to write elsewhere.
pub struct Folder {
    path: PathBuf,
    /// Where the work is done, if not at `path`.
    in_tmp: Option<TempDir>,
    backends: Vec<Backend>,
    pids: Pids,
    keep: bool,
}

impl Folder {
    /// Has the work done in a folder of `/tmp` whose name starts with `prefix`.
    pub fn work_in_tmp(&mut self, prefix: &str) -> Result<(), Error> {
        let dir = tempfile::Builder::new().prefix(prefix).tempdir_in("/tmp");
        self.in_tmp = Some(dir.map_err(Error::at("write to", Path::new("/tmp")))?);
        Ok(())
    }

    /// Where the work is done.
    pub fn path(&self) -> &Path {
        self.in_tmp.as_ref().map_or(&self.path, TempDir::path)
    }

    /// Removes it even from a workspace that is kept.
    pub fn discard(mut self) {
        self.keep = false;
    }
}

/// The files that these processes wrote outside `dir`.
pub(crate) fn files_outside(dir: &Path, backends: &[Backend], pids: &[u32]) -> Vec<PathBuf> {
    let path = |backend: &Backend, pid| match backend {
        Backend::Oprofile => Some(format!("/tmp/.oprofile/jitdump/{pid}.dump").into()),
        _ => backend.path(dir, pid),
    };
    let files = pids.iter().flat_map(|&pid| backends.iter().filter_map(move |it| path(it, pid)));
    files
        .flat_map(|file| [file.with_added_extension("ring"), file])
        .filter(|file| !file.starts_with(dir))
        .filter(|file| file.symlink_metadata().is_ok_and(|file| sys::is_own_file(&file)))
        .collect()
}

impl Drop for Folder {
    fn drop(&mut self) {
        let mut strays = files_outside(self.path(), &self.backends, &(self.pids)(self.path()));
        let in_tmp = self.in_tmp.iter().filter(|_| self.keep).flat_map(fs::read_dir).flatten();
        strays.extend(in_tmp.flatten().map(|entry| entry.path()));
        for stray in strays {
            // Copied, since /tmp is often another file system. One that cannot be kept stays put.
            let copy = self.path.join(stray.file_name().unwrap_or_default());
            if !self.keep || fs::copy(&stray, copy).is_ok() {
                _ = fs::remove_file(&stray);
            }
        }
        if !self.keep {
            _ = fs::remove_dir_all(&self.path);
        }
    }
}
