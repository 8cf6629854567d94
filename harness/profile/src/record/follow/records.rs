//! Copies a jitdump or a journal by whole records: a writer may reserve space ahead, and fill it in later.

use std::{io, mem};

use super::copy::{Copy, Owner, PIECE_BYTES, Progress};
use crate::formats::kind::START_BYTES;
use crate::record::announcements::Announcements;

/// Enough for the fields that any record starts with.
const PREFIX_BYTES: u64 = 24;
/// The largest buffer that a runtime is known to have.
const MAX_REPEATED_BYTES: u64 = 2 << 20;
const SOUGHT_BYTES: usize = 8;

#[derive(Default)]
pub(super) struct Records {
    /// `None` until the header is there, and after any damage.
    announcements: Option<Announcements>,
    /// The end of a record that only reserved space followed, when that was last seen.
    doubtful_end: u64,
}

impl Records {
    pub(super) fn copy(
        &mut self,
        copy: &mut Copy,
        owner: &mut Owner<'_, '_>,
    ) -> io::Result<Progress> {
        let Some(new_bytes) = copy.new_bytes()? else { return Ok(Progress::Rewritten) };
        if new_bytes > 0 && copy.copied_bytes == 0 {
            let start = copy.peek(START_BYTES as u64)?;
            let Some((announcements, header_bytes)) = Announcements::of(&start) else {
                return Ok(Progress::UpToDate);
            };
            self.announcements = Some(announcements);
            copy.add(&start[..header_bytes], owner);
            return self.copy(copy, owner);
        }
        let Some(announcements) = &mut self.announcements else { return Ok(Progress::UpToDate) };
        let (layout, prefix) = (announcements.layout, copy.peek(new_bytes.min(PREFIX_BYTES))?);
        if !announcements.is_usual(&prefix)
            && let Some(repeated_bytes) = repeated_bytes(copy, new_bytes)?
        {
            if repeated_bytes > new_bytes {
                return Ok(Progress::UpToDate);
            }
            copy.pass(&copy.peek(repeated_bytes)?);
            return Ok(Progress::Behind);
        }
        let Some(first_bytes) = layout.size_of_first(&prefix).filter(|&it| it as u64 <= new_bytes)
        else {
            return Ok(Progress::UpToDate);
        };
        let piece = copy.peek(new_bytes.min(PIECE_BYTES.max(first_bytes as u64 + PREFIX_BYTES)))?;
        let mut whole_bytes = 0;
        for frame in layout.frames(&piece, 0) {
            let end = frame.offset + frame.size_bytes();
            let is_last = end < piece.len()
                && piece[end..].iter().take(PREFIX_BYTES as usize).all(|&byte| byte == 0);
            // Its writer may be in the middle of it.
            let end_in_file = copy.copied_bytes + end as u64;
            if is_last && mem::replace(&mut self.doubtful_end, end_in_file) != end_in_file
                || whole_bytes > 0 && !announcements.is_usual(&piece[frame.offset..])
            {
                break;
            }
            announcements.read(&frame, owner.facts, &mut owner.learned);
            whole_bytes = end;
        }
        copy.add(&piece[..whole_bytes], owner);
        let is_behind = whole_bytes > 0
            && ((piece.len() as u64) < new_bytes || !announcements.is_usual(&piece[whole_bytes..]));
        Ok(if is_behind { Progress::Behind } else { Progress::UpToDate })
    }

    /// Copies the rest, whatever state it is in.
    pub(super) fn finish(
        &mut self,
        copy: &mut Copy,
        owner: &mut Owner<'_, '_>,
    ) -> io::Result<Progress> {
        // A process that runs on could keep ahead for ever.
        let (end, is_being_buffered) = (copy.source.refresh()?, copy.source.has_buffered());
        let mut idle_count = 0;
        while copy.copied_bytes < end {
            let copied_bytes = copy.copied_bytes;
            if self.copy(copy, owner)? == Progress::Rewritten {
                return Ok(Progress::Rewritten);
            }
            // The last record before reserved space is taken at the second try.
            idle_count = if copy.copied_bytes == copied_bytes { idle_count + 1 } else { 0 };
            if idle_count > 1 {
                let piece = copy.peek(START_BYTES as u64)?;
                if is_being_buffered || piece.iter().all(|&byte| byte == 0) {
                    break;
                }
                // Readers say where it is damaged.
                self.announcements = None;
                copy.add(&piece, owner);
            }
        }
        if end == 0 {
            // So that it is not taken for missing.
            copy.list(owner);
        }
        Ok(Progress::UpToDate)
    }
}

/// A forked child that closes the file writes out its copy of the buffer, and later the parent does.
/// Gives the size of what was copied last, if the next bytes seem to repeat it.
fn repeated_bytes(copy: &Copy, new_bytes: u64) -> io::Result<Option<u64>> {
    let size_bytes = copy.copied_bytes.min(MAX_REPEATED_BYTES);
    let before = copy.source.read(copy.copied_bytes - size_bytes, size_bytes)?;
    let after = copy.peek(new_bytes.min(size_bytes))?;
    let starts = memchr::memmem::find_iter(&before, &after[..after.len().min(SOUGHT_BYTES)]);
    let is_repeated = |it: &&[u8]| it.starts_with(&after) || after.starts_with(it);
    Ok(starts.map(|at| &before[at..]).find(is_repeated).map(|it| it.len() as u64))
}
