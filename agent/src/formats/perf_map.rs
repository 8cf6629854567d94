//! The perf map: a line of `start size name` for each range.
//!
//! It has no times, so a line applies to the whole run. A tombstone would hide the right name from
//! the samples taken before the free, so a free writes nothing.

use super::cursor::Cursor;
use super::text;
use crate::code::CodeRange;

/// perf ignores a line with a shorter name.
const MIN_NAME_BYTES: usize = 3;

/// perf reads a short name only if it is padded with NULs, at which it ends a name. Other readers
/// keep such bytes, and take the first or the last line for an address. So the padded line stands
/// between two plain ones.
#[inline(never)]
pub(super) fn lines(out: &mut Cursor<'_>, ranges: &[CodeRange<'_>], name: &[u8]) {
    for range in ranges {
        if line(out, range, name, 0) < MIN_NAME_BYTES {
            line(out, range, name, MIN_NAME_BYTES);
            line(out, range, name, 0);
        }
    }
}

/// Gives the size of the name as it is written, without its padding.
#[inline(always)]
fn line(out: &mut Cursor<'_>, range: &CodeRange<'_>, name: &[u8], min_name_bytes: usize) -> usize {
    for number in [range.address, range.bytes.len() as u64] {
        text::write_hex(out, number);
        out.bytes(b" ");
    }
    let name_start = out.size_bytes();
    text::write_name(out, name);
    let name_bytes = out.size_bytes() - name_start;
    out.fill(0, min_name_bytes.saturating_sub(name_bytes));
    out.bytes(b"\n");
    name_bytes
}

/// The name in a code's lines. Escaping it again changes nothing.
pub(super) fn name(lines: &[u8]) -> Option<&[u8]> {
    lines.split(|&byte| byte == b'\n').next()?.splitn(3, |&byte| byte == b' ').nth(2)
}
