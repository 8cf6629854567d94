//! The perf map: a line of `start size name` for each range.
//!
//! It has no times, so a line applies to the whole run. A tombstone would hide the right name from
//! the samples taken before the free, so a free writes nothing.

use super::cursor::Cursor;
use super::text;
use crate::code::CodeRange;

/// perf ignores a line with a shorter name.
const MIN_NAME_BYTES: usize = 3;

#[inline(never)]
pub(super) fn lines(out: &mut Cursor<'_>, ranges: &[CodeRange<'_>], name: &[u8]) {
    for range in ranges {
        for number in [range.address, range.bytes.len() as u64] {
            text::write_hex(out, number);
            out.bytes(b" ");
        }
        let padded_end = out.size_bytes() + MIN_NAME_BYTES;
        text::write_name(out, name);
        out.fill(b' ', padded_end.saturating_sub(out.size_bytes()));
        out.bytes(b"\n");
    }
}

/// The name in a code's lines. Escaping it again changes nothing.
pub(super) fn name(lines: &[u8]) -> Option<&[u8]> {
    lines.split(|&byte| byte == b'\n').next()?.splitn(3, |&byte| byte == b' ').nth(2)
}
