//! perf's map: a line of `START SIZE NAME` for each piece of code, the numbers in hex.
//!
//! This takes more than perf and samply do, and says of each line how it strays.

use std::ops::Range;

/// A line that is not blank.
#[derive(Debug)]
pub(crate) struct Line<'a> {
    /// From 1.
    pub(crate) number: u64,
    /// Without its ending.
    pub(crate) text: &'a [u8],
    pub(crate) has_newline: bool,
    pub(crate) has_carriage_return: bool,
}

#[derive(Debug)]
pub(crate) struct Entry<'a> {
    pub(crate) range: Range<u64>,
    /// All that follows the blank after the size, but for its padding. It is not empty.
    pub(crate) name: &'a [u8],
    /// The NULs after the name, with which a writer keeps perf from skipping a short one.
    pub(crate) padding_bytes: usize,
    /// Whether the numbers are each followed by one space, with nothing but `0x` before them.
    pub(crate) is_plainly_spelled: bool,
}

/// `file` without a tail of zeros, as a writer leaves who reserves space ahead.
pub(crate) fn written_part(file: &[u8]) -> &[u8] {
    &file[..file.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}

/// Whether that is how the lines of `text` end.
pub(crate) fn has_carriage_returns_alone(text: &[u8]) -> bool {
    !text.contains(&b'\n') && text.trim_ascii_end().contains(&b'\r')
}

/// `text` is [decoded](crate::text::decoded).
pub(crate) fn lines(text: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let text = written_part(text);
    let ending = if has_carriage_returns_alone(text) { b'\r' } else { b'\n' };
    let lines = text.split_inclusive(move |&byte| byte == ending).zip(1..);
    let lines = lines.map(move |(text, number)| {
        let (text, has_newline) = strip_last(text, ending);
        let (text, has_carriage_return) = strip_last(text, b'\r');
        Line { number, text, has_newline, has_carriage_return }
    });
    lines.filter(|line| !line.text.trim_ascii().is_empty())
}

/// Whether most of the first lines are entries. Less is asked of a file that is named like a map.
pub(super) fn resembles(file: &[u8], is_named_so: bool) -> bool {
    const LINES_TRIED: usize = 100;
    let (mut entries, mut others) = (0, 0);
    for line in lines(file).take(LINES_TRIED) {
        let is_half_written = || {
            !line.has_newline
                && line.text.iter().all(|c| c.is_ascii_hexdigit() || b"x ".contains(c))
        };
        match line.entry() {
            Ok(_) => entries += 1,
            Err(_) if is_half_written() => {}
            Err(_) => others += 1,
        }
    }
    entries > others || is_named_so && (entries > 0 || others == 0)
}

impl<'a> Line<'a> {
    /// An error says why the line is no entry.
    pub(crate) fn entry(&self) -> Result<Entry<'a>, &'static str> {
        let (start, rest, start_is_plain) = number(self.text).ok_or("has no address in hex")?;
        let (size, padded, size_is_plain) = number(rest).ok_or("has no size in hex")?;
        let name = written_part(padded);
        let end = start.checked_add(size).ok_or("ends past the last address")?;
        if name.is_empty() {
            return Err("has no name");
        }
        Ok(Entry {
            range: start..end,
            name,
            padding_bytes: padded.len() - name.len(),
            is_plainly_spelled: start_is_plain && size_is_plain,
        })
    }
}

/// The first word as a number, what follows the blank after it, and whether it is plainly spelled.
fn number(text: &[u8]) -> Option<(u64, &[u8], bool)> {
    let trimmed = text.trim_ascii_start();
    let word_bytes = trimmed.iter().position(|c| b" \t".contains(c)).unwrap_or(trimmed.len());
    let (word, rest) = trimmed.split_at(word_bytes);
    let digits = word.strip_prefix(b"0x").or(word.strip_prefix(b"0X")).unwrap_or(word);
    let value = u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
    let is_plain =
        trimmed.len() == text.len() && !word.starts_with(b"0X") && !rest.starts_with(b"\t");
    Some((value, rest.get(1..).unwrap_or_default(), is_plain))
}

fn strip_last(text: &[u8], last: u8) -> (&[u8], bool) {
    text.strip_suffix(&[last]).map_or((text, false), |stripped| (stripped, true))
}
