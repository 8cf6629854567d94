//! How far a JIT file has been copied into the recording.

use std::path::{Path, PathBuf};
use std::{io, mem};

use super::growing::Growing;
use crate::formats::recording::{KeptFile, ProcessFacts, USUAL_BLOCK_BYTES};
use crate::record::announcements::Learned;
use crate::record::output::Output;

pub(super) const PIECE_BYTES: u64 = USUAL_BLOCK_BYTES as u64;
/// So many of the last bytes are read again, to see that it is still the file that was copied.
const CHECKED_BYTES: usize = 64;

/// The process whose file it is, and where what is read goes.
pub(in crate::record) struct Owner<'a, 'b> {
    pub(in crate::record) facts: ProcessFacts,
    pub(in crate::record) life_ns: u64,
    pub(in crate::record) learned: Learned<'a>,
    pub(in crate::record) output: &'a mut Output<'b>,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::record) enum Progress {
    UpToDate,
    Behind,
    /// What it has now is a new file.
    Rewritten,
}

pub(in crate::record) fn is_map(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "map")
}

pub(super) struct Copy {
    /// As its process sees it.
    pub(super) path: PathBuf,
    pub(super) source: Growing,
    /// Its number, once it is listed.
    pub(super) contents: Option<u32>,
    pub(super) copied_bytes: u64,
    last_bytes: Vec<u8>,
    /// It is in the list that the user sees.
    is_told: bool,
}

impl Copy {
    /// It leaves out what precedes `offset`.
    pub(super) fn new(path: &Path, source: Growing, offset: u64) -> io::Result<Self> {
        let checked_bytes = offset.min(CHECKED_BYTES as u64);
        let last_bytes = source.read(offset - checked_bytes, checked_bytes)?;
        Ok(Self {
            path: path.into(),
            source,
            contents: None,
            copied_bytes: offset,
            last_bytes,
            is_told: false,
        })
    }

    pub(super) fn restart(&mut self) {
        (self.contents, self.copied_bytes, self.last_bytes) = Default::default();
    }

    /// `None` if what was copied is not there any more.
    pub(super) fn new_bytes(&mut self) -> io::Result<Option<u64>> {
        let new_bytes = self.source.refresh()?.checked_sub(self.copied_bytes);
        let checked_bytes = self.last_bytes.len() as u64;
        let is_same =
            self.source.read(self.copied_bytes - checked_bytes, checked_bytes)? == self.last_bytes;
        Ok(new_bytes.filter(|_| is_same))
    }

    /// At most so much of what has yet to be copied.
    pub(super) fn peek(&self, size_bytes: u64) -> io::Result<Vec<u8>> {
        self.source.read(self.copied_bytes, size_bytes)
    }

    pub(super) fn add(&mut self, bytes: &[u8], owner: &mut Owner<'_, '_>) {
        if bytes.is_empty() {
            return;
        }
        if !mem::replace(&mut self.is_told, true) {
            owner.output.written.jit_files.push(self.path.display().to_string());
        }
        let contents = self.list(owner);
        owner.output.add_contents(contents, bytes);
        self.pass(bytes);
    }

    /// Puts it among the recording's files, and gives its number.
    pub(super) fn list(&mut self, owner: &mut Owner<'_, '_>) -> u32 {
        *self.contents.get_or_insert_with(|| {
            let (contents, path) =
                (owner.output.new_contents(), self.path.as_os_str().as_encoded_bytes().into());
            // Records have their own times, and can be of several programs.
            let life_ns = is_map(&self.path).then_some(owner.life_ns);
            owner.output.part.context.files.push(KeptFile {
                pid: owner.facts.pid,
                life_ns,
                path,
                is_source: false,
                contents,
            });
            contents
        })
    }

    pub(super) fn pass(&mut self, bytes: &[u8]) {
        self.copied_bytes += bytes.len() as u64;
        self.last_bytes.extend_from_slice(&bytes[bytes.len().saturating_sub(CHECKED_BYTES)..]);
        self.last_bytes.drain(..self.last_bytes.len().saturating_sub(CHECKED_BYTES));
    }
}
