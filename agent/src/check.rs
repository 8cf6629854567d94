//! Refuses descriptions that would make a file wrong, before anything is written.

use std::ops::Range;

use crate::code::{Code, CodeRange, Line};
use crate::error::Error;
use crate::memory;

/// Keeps every record's size, and every distance inside unwind data, within an `i32`.
const MAX_ENCODED_BYTES: u128 = 1 << 30;

macro_rules! require {
    ($holds:expr, $($reason:tt)+) => {
        if !$holds {
            return Err(Error::invalid_code(format_args!($($reason)+)));
        }
    };
}

#[inline]
pub(crate) fn load(code: &Code<'_>) -> Result<(), Error> {
    let has_listings = code.listings.iter().any(Option::is_some);
    let has_tables = has_listings || code.lines.len() + code.unwind.len() + code.inlines.len() > 0;
    let text_bytes = code.name.len() | code.tier.len() | code.source_file.len();
    match code.ranges {
        [only] if !has_tables && (only.bytes.len() | text_bytes) < 1 << 24 => ranges(code.ranges),
        _ => any_load(code),
    }
}

#[inline(never)]
fn any_load(code: &Code<'_>) -> Result<(), Error> {
    require!(fits(code), "its bytes, names and tables could come to more than 1 GiB");
    ranges(code.ranges).and_then(|()| tables(code))
}

#[inline]
pub(crate) fn fits(code: &Code<'_>) -> bool {
    encoded_bytes_at_most(code) <= MAX_ENCODED_BYTES
}

fn tables(code: &Code<'_>) -> Result<(), Error> {
    let size_bytes = code.size_bytes();
    check_lines("line entry", code.lines, size_bytes, code.inlines.len())?;
    check_offsets("unwind rule", code.unwind.iter().map(|rule| rule.offset), size_bytes)?;
    for (index, inline) in code.inlines.iter().enumerate() {
        if let Some(parent) = inline.parent {
            require!(
                (parent as usize) < index,
                "inline {index} has parent {parent}, which does not precede it"
            );
        }
    }
    for listing in code.listings.iter().flatten() {
        check_lines("listing entry", listing.lines, size_bytes, 0)?;
        let line_count = listing.text.lines().count();
        for (index, &Line { line, .. }) in listing.lines.iter().enumerate() {
            require!(
                line as usize <= line_count,
                "listing entry {index} names line {line}, but the text ends at line {line_count}"
            );
        }
    }
    Ok(())
}

pub(crate) fn moved(old: &[Range<u64>], new: &[CodeRange<'_>]) -> Result<(), Error> {
    let (old_count, new_count) = (old.len(), new.len());
    require!(
        old_count == new_count,
        "the number of ranges has changed from {old_count} to {new_count}"
    );
    for (index, (old, new)) in old.iter().zip(new).enumerate() {
        let (old, new) = (old.end - old.start, new.bytes.len() as u64);
        require!(old == new, "range {index} has changed from {old} to {new} bytes");
    }
    ranges(new)
}

pub(crate) fn update(old: &[Range<u64>], new: &[CodeRange<'_>]) -> Result<(), Error> {
    moved(old, new)?;
    for (index, (old, new)) in old.iter().zip(new).enumerate() {
        let (old, new) = (old.start, new.address);
        require!(old == new, "an update cannot move range {index} from {old:#x} to {new:#x}");
    }
    Ok(())
}

#[inline]
fn ranges(ranges: &[CodeRange<'_>]) -> Result<(), Error> {
    require!(!ranges.is_empty(), "it has no ranges");
    for (index, &CodeRange { address, bytes }) in ranges.iter().enumerate() {
        require!(!bytes.is_empty(), "range {index}, at {address:#x}, is empty");
        require!(
            bytes.len() as u64 <= u64::MAX - address,
            "range {index}, at {address:#x}, runs past the last address"
        );
    }
    if ranges.len() > 1 { disjoint(ranges) } else { Ok(()) }
}

fn disjoint(ranges: &[CodeRange<'_>]) -> Result<(), Error> {
    let mut by_address = memory::collect(ranges.len(), 0..ranges.len())?;
    by_address.sort_unstable_by_key(|&index| (ranges[index].address, index));
    for (&first, &second) in by_address.iter().zip(&by_address[1..]) {
        let (end, start) = (ranges[first].addresses().end, ranges[second].address);
        require!(end <= start, "ranges {first} and {second} overlap at {start:#x}");
    }
    Ok(())
}

fn check_lines(
    what: &str,
    lines: &[Line],
    size_bytes: usize,
    inline_count: usize,
) -> Result<(), Error> {
    for (index, line) in lines.iter().enumerate() {
        if let Some(inline) = line.inline {
            require!(
                (inline as usize) < inline_count,
                "{what} {index} names inline {inline}, but its table has {inline_count}"
            );
        }
    }
    check_offsets(what, lines.iter().map(|line| line.offset), size_bytes)
}

fn check_offsets(
    what: &str,
    offsets: impl Iterator<Item = u32>,
    size_bytes: usize,
) -> Result<(), Error> {
    let mut previous = 0;
    for (index, offset) in offsets.enumerate() {
        require!(
            offset >= previous,
            "{what} {index} is out of order: offset {offset} follows {previous}"
        );
        require!(
            (offset as usize) < size_bytes,
            "{what} {index} is at offset {offset}, outside the code's {size_bytes} bytes"
        );
        previous = offset;
    }
    Ok(())
}

/// A bound on what any one back end writes for a load. The jitdump repeats the name for each range
/// and a file name for each line, and escaping can make four bytes of one.
#[inline]
fn encoded_bytes_at_most(code: &Code<'_>) -> u128 {
    fn len<T>(items: &[T]) -> u128 {
        items.len() as u128
    }
    let (mut total, mut longest_file) =
        (code.tier.len() as u128, code.source_file.len().max(code.shown_file().len()));
    for inline in code.inlines {
        total += 16 + len(inline.name) + len(inline.source_file);
        longest_file = longest_file.max(inline.source_file.len());
    }
    for listing in code.listings.iter().flatten() {
        total += 16 + listing.text.len() as u128 + 16 * len(listing.lines);
    }
    let per_line = 32 + 4 * longest_file as u128;
    for range in code.ranges {
        total += 256 + len(range.bytes) + 4 * len(code.name) + 2 * per_line;
    }
    total + per_line * len(code.lines).max(len(code.shown_lines())) + 32 * len(code.unwind)
}
