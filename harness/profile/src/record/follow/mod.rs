//! Copies one JIT file into the recording as it grows.

mod copy;
mod growing;
mod lines;
mod records;
mod seams;

use std::io;
use std::path::Path;
use std::rc::Rc;

use same_file::Handle;

use self::copy::Copy;
pub(super) use self::copy::{Owner, Progress, is_map};
use self::growing::Growing;
use self::lines::Lines;
use self::records::Records;
use super::sys::{ReadBuffer, is_running};
use crate::formats::magic::START_BYTES;
use crate::formats::recover;
use crate::resolve::container::under;

pub(super) struct Followed {
    copy: Copy,
    format: Format,
    /// Its process's arguments and variables, when it was found.
    pub(super) settings: Option<Rc<str>>,
    /// It had contents before its process began.
    was_stale: bool,
}

enum Format {
    Records(Box<Records>),
    Lines(Lines),
}

impl Format {
    fn of(path: &Path) -> Self {
        if is_map(path) { Self::Lines(Lines::default()) } else { Self::Records(Box::default()) }
    }
}

impl Followed {
    /// A stale file is older than the process. A runtime may add to such a map.
    pub(super) fn new(path: &Path, file: Handle, size_bytes: u64, is_stale: bool) -> Option<Self> {
        if is_stale && !is_map(path) {
            return None;
        }
        let copy =
            Copy::new(path, Growing::new(file, size_bytes), if is_stale { size_bytes } else { 0 });
        Some(Self {
            copy: copy.ok()?,
            format: Format::of(path),
            settings: None,
            was_stale: is_stale,
        })
    }

    /// As its process sees it.
    pub(super) fn path(&self) -> &Path {
        &self.copy.path
    }

    pub(super) fn is(&self, file: &Handle) -> bool {
        self.copy.source.file == *file
    }

    /// Its first bytes, unless they may be of an earlier process.
    pub(super) fn own_start(&self) -> Option<Vec<u8>> {
        self.copy.source.read(0, START_BYTES as u64).ok().filter(|_| !self.was_stale)
    }

    pub(super) fn copied_bytes(&self) -> u64 {
        self.copy.copied_bytes
    }

    /// What reads the buffer in which its writer holds bytes back, if that has been found.
    pub(super) fn buffer(&mut self) -> &mut Option<ReadBuffer> {
        &mut self.copy.source.read_buffer
    }

    /// Begins a new copy, of a file that has been rewritten.
    pub(super) fn restart(&mut self) {
        self.copy.restart();
        (self.format, self.was_stale) = (Format::of(self.path()), false);
    }

    pub(super) fn copy_records(&mut self, owner: &mut Owner<'_, '_>) -> io::Result<Progress> {
        match &mut self.format {
            Format::Records(records) => records.copy(&mut self.copy, owner),
            Format::Lines(_) => Ok(Progress::UpToDate),
        }
    }

    /// Copies the lines that a map is known to have had by `until_ns`.
    pub(super) fn copy_lines(
        &mut self,
        until_ns: u64,
        owner: &mut Owner<'_, '_>,
    ) -> io::Result<Progress> {
        match &mut self.format {
            Format::Records(_) => Ok(Progress::UpToDate),
            Format::Lines(lines) => lines.copy(&mut self.copy, until_ns, owner),
        }
    }

    /// The process has run a new program. `was_code` tells the addresses of the old one's generated code.
    pub(super) fn end_life(
        &mut self,
        exec_ns: u64,
        was_code: impl Fn(u64) -> bool,
        owner: &mut Owner<'_, '_>,
    ) -> io::Result<Progress> {
        let progress = match &mut self.format {
            Format::Records(_) => Ok(Progress::UpToDate),
            Format::Lines(lines) => lines.end_life(&mut self.copy, exec_ns, was_code, owner),
        };
        self.copy.source.forget_buffer();
        progress
    }

    /// Copies the rest, whatever state it is in. `root` is what its process calls `/`.
    pub(super) fn finish(
        &mut self,
        root: &Path,
        owner: &mut Owner<'_, '_>,
    ) -> io::Result<Progress> {
        let progress = match &mut self.format {
            Format::Records(records) => records.finish(&mut self.copy, owner)?,
            Format::Lines(lines) => lines.copy(&mut self.copy, u64::MAX, owner)?,
        };
        if let (pid, buffered @ [_, ..]) = (owner.facts.pid, self.copy.source.buffered())
            && !is_running(pid)
        {
            owner.output.written.unflushed.push((pid, buffered.into()));
        }
        match recover::left_in_ring(&under(root, self.path()), self.copy.source.file.as_file()) {
            _ if progress == Progress::Rewritten => {}
            Ok(left) => self.copy.add(&left, owner),
            Err(error) => owner.output.warn(format!(
                "{}: its last events may be missing: {error}",
                self.path().display()
            )),
        }
        Ok(progress)
    }
}
