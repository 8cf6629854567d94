//! A descriptor that the host may close behind our back, and whose number it may use again.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::mem;
use std::path::{Path, PathBuf};

use crate::memory;
use crate::sys::{self, FileState, Identity, Opening};

pub(super) struct Descriptor {
    /// `None` once the number is known not to be ours.
    file: Option<File>,
    tag: Option<sys::Tag>,
    identity: Identity,
    /// Where to open it again. A file that the host has handed over has none.
    path: Option<PathBuf>,
}

impl Descriptor {
    pub(super) fn new(file: File, path: Option<&Path>) -> io::Result<Self> {
        let file = sys::renumber_high(file);
        // A file that the host has handed over shares its position with the host's descriptor.
        let tag = path.map(|_| sys::Tag::put_on(&file)).transpose()?;
        let identity = sys::state_of(&file)?.identity;
        Ok(Self { file: Some(file), tag, identity, path: path.map(Path::to_owned) })
    }

    /// Another descriptor for the same file, which shares no lock with this one.
    pub(super) fn duplicate(&self) -> io::Result<Self> {
        Self::open(self.path.as_deref().ok_or(ErrorKind::NotFound)?, self.identity)
    }

    /// It is `NotFound` if anything else has taken the file's place.
    pub(super) fn open(path: &Path, identity: Identity) -> io::Result<Self> {
        memory::ensure_free(0)?;
        if sys::look_at(path)?.identity == identity {
            let opened = Self::new(sys::open_private(path, Opening::ExistingLog)?, Some(path))?;
            if opened.identity == identity {
                return Ok(opened);
            }
        }
        Err(ErrorKind::NotFound.into())
    }

    pub(super) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub(super) fn identity(&self) -> Identity {
        self.identity
    }

    /// The cheapest proof that the number is still ours, if the file is as long as we think.
    #[inline]
    pub(super) fn is_ours_with_size(&self, size_bytes: u64) -> bool {
        let tagged = self.file.as_ref().zip(self.tag.as_ref());
        tagged.is_some_and(|(file, tag)| tag.is_on_file_of_size(file, size_bytes))
    }

    /// As of the last check.
    #[inline]
    pub(super) fn file(&self) -> io::Result<&File> {
        self.file.as_ref().ok_or_else(|| ErrorKind::NotFound.into())
    }

    /// Opens the file again if the host has closed it.
    pub(super) fn check(&mut self) -> io::Result<(&File, FileState)> {
        let state = match self.state_if_ours() {
            Some(state) => state,
            None => {
                *self = self.duplicate()?;
                self.file.iter().for_each(sys::mark_in_use);
                self.state_if_ours().ok_or(ErrorKind::NotFound)?
            }
        };
        Ok((self.file()?, state))
    }

    fn state_if_ours(&mut self) -> Option<FileState> {
        let file = self.file.as_ref().filter(|file| self.tag.iter().all(|tag| tag.is_on(file)));
        let state =
            file.and_then(|it| sys::state_of(it).ok()).filter(|it| it.identity == self.identity);
        if state.is_none() {
            mem::forget(self.file.take());
        }
        state
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // So as not to close a file of the host's.
        self.state_if_ours();
    }
}
