//! Copies a jitdump or a journal by whole records: a writer may reserve space ahead, and fill it in later.

use std::{io, mem};

use super::copy::{Copy, Owner, PIECE_BYTES, Progress};
use super::seams::Seams;
use crate::formats::magic::START_BYTES;
use crate::record::announcements::Announcements;

/// Enough for the fields that any record starts with.
const PREFIX_BYTES: u64 = 24;

#[derive(Default)]
pub(super) struct Records {
    /// `None` until the header is there, and after any damage.
    announcements: Option<Announcements>,
    seams: Option<Seams>,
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
            (self.announcements, self.seams) = (Some(announcements), Seams::of(&start));
            copy.add(&start[..header_bytes], owner);
            return self.copy(copy, owner);
        }
        let Some(announcements) = &mut self.announcements else { return Ok(Progress::UpToDate) };
        let (layout, prefix) = (announcements.layout, copy.peek(new_bytes.min(PREFIX_BYTES))?);
        let mut accept = |rest: &[u8]| self.seams.as_mut().is_none_or(|it| it.accept(rest));
        let first_bytes = layout.size_of_first(&prefix).filter(|&it| it as u64 <= new_bytes);
        if first_bytes.is_none() && accept(&prefix) {
            return Ok(Progress::UpToDate);
        }
        let piece_bytes = first_bytes.unwrap_or(0) as u64 + PIECE_BYTES;
        let piece = copy.peek(new_bytes.min(piece_bytes))?;
        let (mut whole_bytes, mut is_at_seam) = (0, first_bytes.is_none());
        for frame in layout.frames(&piece, 0) {
            let end = frame.offset + frame.size_bytes();
            let is_last = end < piece.len()
                && piece[end..].iter().take(PREFIX_BYTES as usize).all(|&byte| byte == 0);
            // Its writer may be in the middle of it.
            let end_in_file = copy.copied_bytes + end as u64;
            if is_last && mem::replace(&mut self.doubtful_end, end_in_file) != end_in_file {
                break;
            }
            is_at_seam = !accept(&piece[frame.offset..]);
            if is_at_seam {
                break;
            }
            announcements.read(&frame, owner.facts, &mut owner.learned);
            whole_bytes = end;
        }
        copy.add(&piece[..whole_bytes], owner);
        let seams = self.seams.as_ref().filter(|_| is_at_seam);
        if let Some((size_bytes, is_repeat)) =
            seams.and_then(|it| it.next_record(&piece[whole_bytes..]))
        {
            if !is_repeat {
                let (path, offset) = (copy.path.display(), copy.copied_bytes);
                owner.output.warn(format!("{path}: at byte {offset}: {size_bytes} damaged bytes are left out, so a function may lack its name"));
            }
            copy.pass(&piece[whole_bytes..][..size_bytes]);
            return Ok(Progress::Behind);
        }
        let is_behind = whole_bytes > 0 && (piece.len() as u64) < new_bytes;
        Ok(if is_behind { Progress::Behind } else { Progress::UpToDate })
    }

    /// Copies the rest, whatever state it is in.
    pub(super) fn finish(
        &mut self,
        copy: &mut Copy,
        owner: &mut Owner<'_, '_>,
    ) -> io::Result<Progress> {
        // A process that runs on could keep ahead for ever.
        let (end, is_being_buffered) = (copy.source.refresh()?, !copy.source.buffered().is_empty());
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
                let is_begun = self.seams.as_mut().is_none_or(|it| it.accept(&piece));
                if is_being_buffered && is_begun || piece.iter().all(|&byte| byte == 0) {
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
