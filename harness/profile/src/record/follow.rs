//! Copies one JIT file into the recording as it grows.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::announcements::Announcements;
use super::output::Output;
use super::sys;
use super::unwinder::Job;
use crate::formats::file::modified_ns;
use crate::formats::kind::START_BYTES;
use crate::formats::recording::{KeptFile, ProcessFacts, USUAL_BLOCK_BYTES};
use crate::formats::{perf_map, recover};
use crate::resolve::container::under;

const PIECE_BYTES: u64 = USUAL_BLOCK_BYTES as u64;
/// So many of the last bytes are read again, to see that it is still the file that was copied.
const CHECKED_BYTES: usize = 64;
/// Enough for the fields that any record starts with.
const PREFIX_BYTES: u64 = 24;
/// A file's time can be so much earlier than its last write.
const CLOCK_TICK_NS: u64 = 10_000_000;
/// So much of what a map got around an `exec` is sorted by address.
const MAX_DOUBTFUL_BYTES: u64 = 16 << 20;

/// The process whose file it is, and where what is read goes.
pub(super) struct Owner<'a, 'b> {
    pub(super) facts: ProcessFacts,
    pub(super) life_ns: u64,
    /// Where unwind rules go, if stacks are unwound.
    pub(super) jobs: Option<&'a mut Vec<Job>>,
    /// The files that new line tables name.
    pub(super) source_paths: Vec<Vec<u8>>,
    pub(super) output: &'a mut Output<'b>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    UpToDate,
    Behind,
    /// What it has now is a new file.
    Rewritten,
}

pub(super) struct Followed {
    /// As its process sees it.
    pub(super) path: PathBuf,
    /// It is held open, since a container's files go when it does.
    file: Handle,
    /// The number of the copy, once that has any bytes.
    contents: Option<u32>,
    copied_bytes: u64,
    last_bytes: Vec<u8>,
    /// Whether the present program has been given any of it.
    is_of_this_life: bool,
    format: Format,
}

enum Format {
    /// A jitdump or a journal. It is `None` until the header is there.
    Records {
        announcements: Option<Announcements>,
        /// The end of a record that only reserved space followed, when that was last seen.
        doubtful_end: u64,
    },
    /// When it was seen to have which size. A line is copied once no `exec` can precede it unseen.
    Lines(VecDeque<(u64, u64)>),
}

impl Format {
    fn of(path: &Path) -> Self {
        match is_map(path) {
            true => Self::Lines(VecDeque::new()),
            false => Self::Records { announcements: None, doubtful_end: 0 },
        }
    }
}

pub(super) fn is_map(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "map")
}

impl Followed {
    /// `stale_bytes` is its size, if it is older than the process. A runtime may add to such a map.
    pub(super) fn new(path: &Path, file: Handle, stale_bytes: Option<u64>) -> Option<Self> {
        if stale_bytes.is_some() && !is_map(path) {
            return None;
        }
        let format = Format::of(path);
        let copied_bytes = stale_bytes.unwrap_or(0);
        let mut followed = Self {
            path: path.into(),
            file,
            contents: None,
            copied_bytes,
            last_bytes: Vec::new(),
            is_of_this_life: false,
            format,
        };
        let checked_bytes = copied_bytes.min(CHECKED_BYTES as u64);
        followed.last_bytes = followed.read(copied_bytes - checked_bytes, checked_bytes).ok()?;
        Some(followed)
    }

    /// Begins a new copy, of a file that has been rewritten.
    pub(super) fn restart(&mut self) {
        (self.contents, self.copied_bytes, self.last_bytes) = Default::default();
        self.format = Format::of(&self.path);
    }

    pub(super) fn is(&self, file: &Handle) -> bool {
        self.file == *file
    }

    /// Copies whole records only: a writer may reserve space ahead, and fill it in later.
    pub(super) fn copy_records(&mut self, owner: &mut Owner<'_, '_>) -> io::Result<Progress> {
        if let Format::Lines(_) = self.format {
            return Ok(Progress::UpToDate);
        }
        let Some(new_bytes) = self.new_bytes()? else { return Ok(Progress::Rewritten) };
        if new_bytes > 0 && self.copied_bytes == 0 {
            let start = self.read(0, START_BYTES as u64)?;
            let Some((announcements, header_bytes)) = Announcements::of(&start) else {
                return Ok(Progress::UpToDate);
            };
            self.format = Format::Records { announcements: Some(announcements), doubtful_end: 0 };
            self.copy(&start[..header_bytes], owner);
            return self.copy_records(owner);
        }
        let Format::Records { announcements: Some(announcements), .. } = &self.format else {
            return Ok(Progress::UpToDate);
        };
        let (layout, prefix) =
            (announcements.layout, self.read(self.copied_bytes, new_bytes.min(PREFIX_BYTES))?);
        let Some(first_bytes) = layout.size_of_first(&prefix).filter(|&it| it as u64 <= new_bytes)
        else {
            return Ok(Progress::UpToDate);
        };
        let piece = self.read(
            self.copied_bytes,
            new_bytes.min(PIECE_BYTES.max(first_bytes as u64 + PREFIX_BYTES)),
        )?;
        let Format::Records { announcements: Some(announcements), doubtful_end } = &mut self.format
        else {
            unreachable!("it was just now")
        };
        let mut whole_bytes = 0;
        for frame in layout.frames(&piece, 0) {
            let end = frame.offset + frame.size_bytes();
            let is_last = end < piece.len()
                && piece[end..].iter().take(PREFIX_BYTES as usize).all(|&byte| byte == 0);
            // Its writer may be in the middle of it.
            if is_last
                && std::mem::replace(doubtful_end, self.copied_bytes + end as u64) != *doubtful_end
            {
                break;
            }
            announcements.read(
                &frame,
                owner.facts,
                owner.jobs.as_deref_mut(),
                &mut owner.source_paths,
            );
            whole_bytes = end;
        }
        self.copy(&piece[..whole_bytes], owner);
        Ok(if whole_bytes > 0 && (piece.len() as u64) < new_bytes {
            Progress::Behind
        } else {
            Progress::UpToDate
        })
    }

    /// Copies the lines that a map is known to have had by `until_ns`.
    pub(super) fn copy_lines(
        &mut self,
        until_ns: u64,
        owner: &mut Owner<'_, '_>,
    ) -> io::Result<Progress> {
        if let Format::Records { .. } = self.format {
            return Ok(Progress::UpToDate);
        }
        let Some(new_bytes) = self.new_bytes()? else { return Ok(Progress::Rewritten) };
        let Format::Lines(sizes) = &mut self.format else { unreachable!("it was just now") };
        sizes.extend((new_bytes > 0).then(|| (sys::now_ns(), self.copied_bytes + new_bytes)));
        let known_count = sizes.partition_point(|&(seen_ns, _)| seen_ns <= until_ns);
        let end = sizes.drain(..known_count).next_back().map_or(0, |(_, size_bytes)| size_bytes);
        while self.copied_bytes < end {
            // The first piece is small, as it is read again and again if it is reserved space.
            let size_bytes = if self.read(self.copied_bytes, 1)? == [0] {
                0
            } else {
                PIECE_BYTES.min(end - self.copied_bytes)
            };
            let piece = self.read(self.copied_bytes, size_bytes)?;
            let written_bytes =
                piece.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            self.copy(&piece[..written_bytes], owner);
            if written_bytes == 0 {
                break;
            }
        }
        Ok(Progress::UpToDate)
    }

    /// The process has run a new program. A map has no times, so each program gets a copy of its own.
    /// `was_code` tells the addresses of the old program's generated code.
    pub(super) fn end_life(
        &mut self,
        exec_ns: u64,
        was_code: impl Fn(u64) -> bool,
        owner: &mut Owner<'_, '_>,
    ) -> io::Result<Progress> {
        let (written_ns, exec_wall_ns) =
            (modified_ns(&self.file.as_file().metadata()?), owner.output.wall_ns(exec_ns));
        let is_untouched_since = written_ns + CLOCK_TICK_NS < exec_wall_ns;
        let progress =
            self.copy_lines(if is_untouched_since { u64::MAX } else { exec_ns }, owner)?;
        if progress == Progress::Rewritten || !is_map(&self.path) {
            return Ok(progress);
        }
        // The old program may have flushed its buffer last of all. Those lines are told by their addresses.
        let (rest, pid) = (self.read(self.copied_bytes, MAX_DOUBTFUL_BYTES)?, owner.facts.pid);
        let is_mapped_now = |address| sys::read_memory(pid, address, &mut [0]) > 0;
        let old = first_lines(&rest, |address| was_code(address) && !is_mapped_now(address));
        self.copy(old, owner);
        let of_either = first_lines(&rest[old.len()..], was_code);
        if !self.is_of_this_life && written_ns <= exec_wall_ns && !of_either.is_empty() {
            self.pass(of_either);
            owner.output.warn(format!(
                "some lines of {} are not kept: they were written as process {pid} ran a new program, \
                 and both programs have code at their addresses",
                self.path.display()
            ));
        }
        (self.contents, self.is_of_this_life) = (None, false);
        Ok(progress)
    }

    /// Copies the rest, whatever state it is in. `root` is what its process calls `/`.
    pub(super) fn finish(
        &mut self,
        root: &Path,
        owner: &mut Owner<'_, '_>,
    ) -> io::Result<Progress> {
        // A process that runs on could keep ahead for ever.
        let end = self.file.as_file().metadata()?.len();
        let mut progress = self.copy_lines(u64::MAX, owner)?;
        while progress != Progress::Rewritten && self.copied_bytes < end {
            let copied_bytes = self.copied_bytes;
            progress = self.copy_records(owner)?;
            if progress != Progress::Rewritten && self.copied_bytes == copied_bytes {
                let piece = self.read(copied_bytes, START_BYTES as u64)?;
                if piece.iter().all(|&byte| byte == 0) {
                    break;
                }
                // Readers say where it is damaged.
                self.format = Format::Lines(VecDeque::new());
                self.copy(&piece, owner);
            }
        }
        match recover::left_in_ring(&under(root, &self.path), self.file.as_file()) {
            _ if progress == Progress::Rewritten => {}
            Ok(left) => self.copy(&left, owner),
            Err(error) => owner
                .output
                .warn(format!("{}: its last events may be missing: {error}", self.path.display())),
        }
        Ok(progress)
    }

    /// `None` if what was copied is not there any more.
    fn new_bytes(&self) -> io::Result<Option<u64>> {
        let new_bytes = self.file.as_file().metadata()?.len().checked_sub(self.copied_bytes);
        let checked_bytes = self.last_bytes.len() as u64;
        let is_same =
            self.read(self.copied_bytes - checked_bytes, checked_bytes)? == self.last_bytes;
        Ok(new_bytes.filter(|_| is_same))
    }

    fn read(&self, offset: u64, size_bytes: u64) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (self.file.as_file(), Vec::with_capacity(size_bytes as usize));
        if size_bytes > 0 {
            file.seek(SeekFrom::Start(offset))?;
            file.take(size_bytes).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }

    fn copy(&mut self, bytes: &[u8], owner: &mut Owner<'_, '_>) {
        if bytes.is_empty() {
            return;
        }
        let contents = *self.contents.get_or_insert_with(|| {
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
            owner.output.written.jit_files.push(self.path.display().to_string());
            contents
        });
        owner.output.add_contents(contents, bytes);
        self.is_of_this_life = true;
        self.pass(bytes);
    }

    fn pass(&mut self, bytes: &[u8]) {
        self.copied_bytes += bytes.len() as u64;
        self.last_bytes.extend_from_slice(&bytes[bytes.len().saturating_sub(CHECKED_BYTES)..]);
        self.last_bytes.drain(..self.last_bytes.len().saturating_sub(CHECKED_BYTES));
    }
}

/// The start of a map, up to the first entry whose address is not wanted.
fn first_lines(text: &[u8], is_wanted: impl Fn(u64) -> bool) -> &[u8] {
    let (mut read_bytes, mut wanted_bytes) = (0, 0);
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        read_bytes += line.len();
        match perf_map::lines(line).find_map(|it| it.entry().ok()) {
            Some(entry) if is_wanted(entry.range.start) => wanted_bytes = read_bytes,
            Some(_) => break,
            None => {}
        }
    }
    &text[..wanted_bytes]
}
