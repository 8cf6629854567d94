//! Copies a map. It has no times, so each program of a process gets a copy of its own.

use std::collections::VecDeque;
use std::io;

use super::copy::{Copy, Owner, PIECE_BYTES, Progress};
use crate::formats::file::modified_ns;
use crate::formats::perf_map;
use crate::record::sys;

/// A file's time can be so much earlier than its last write.
const CLOCK_TICK_NS: u64 = 10_000_000;
/// So much of what a map got around an `exec` is sorted by address.
const MAX_DOUBTFUL_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub(super) struct Lines {
    /// When it was seen to have which size. A line is copied once no `exec` can precede it unseen.
    sizes: VecDeque<(u64, u64)>,
}

impl Lines {
    /// Copies the lines that it is known to have had by `until_ns`.
    pub(super) fn copy(
        &mut self,
        copy: &mut Copy,
        until_ns: u64,
        owner: &mut Owner<'_, '_>,
    ) -> io::Result<Progress> {
        let Some(new_bytes) = copy.new_bytes()? else { return Ok(Progress::Rewritten) };
        self.sizes.extend((new_bytes > 0).then(|| (sys::now_ns(), copy.copied_bytes + new_bytes)));
        let known_count = self.sizes.partition_point(|&(seen_ns, _)| seen_ns <= until_ns);
        let end =
            self.sizes.drain(..known_count).next_back().map_or(0, |(_, size_bytes)| size_bytes);
        // One byte is tried first, as reserved space is read again and again.
        while copy.copied_bytes < end && copy.peek(1)?.first().is_some_and(|&byte| byte != 0) {
            let piece = copy.peek(PIECE_BYTES.min(end - copy.copied_bytes))?;
            copy.add(perf_map::written_part(&piece), owner);
        }
        Ok(Progress::UpToDate)
    }

    /// The process has run a new program. `was_code` tells the addresses of the old one's generated code.
    pub(super) fn end_life(
        &mut self,
        copy: &mut Copy,
        exec_ns: u64,
        was_code: impl Fn(u64) -> bool,
        owner: &mut Owner<'_, '_>,
    ) -> io::Result<Progress> {
        let (written_ns, exec_wall_ns) =
            (modified_ns(&copy.source.metadata()?), owner.output.wall_ns(exec_ns));
        let is_untouched_since = written_ns + CLOCK_TICK_NS < exec_wall_ns;
        let progress =
            self.copy(copy, if is_untouched_since { u64::MAX } else { exec_ns }, owner)?;
        if progress == Progress::Rewritten {
            return Ok(progress);
        }
        // The old program may have flushed its buffer last of all. Those lines are told by their addresses.
        let (rest, pid) = (copy.peek(MAX_DOUBTFUL_BYTES)?, owner.facts.pid);
        let is_mapped_now = |address| sys::read_memory(pid, address, &mut [0]) > 0;
        let old = first_lines(&rest, |address| was_code(address) && !is_mapped_now(address));
        copy.add(old, owner);
        let of_either = first_lines(&rest[old.len()..], was_code);
        if copy.contents.take().is_none() && written_ns <= exec_wall_ns && !of_either.is_empty() {
            copy.pass(of_either);
            owner.output.warn(format!(
                "some lines of {} are not kept: they were written as process {pid} ran a new program, \
                 and both programs have code at their addresses",
                copy.path.display()
            ));
        }
        Ok(progress)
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
