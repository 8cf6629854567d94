//! Names, for formats that end them with a newline or a NUL.

use std::ffi::{CStr, CString};

use super::cursor::Cursor;

use crate::memory::Fallible;

const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

/// What stands where code has been freed, so that whatever runs there next does not take its name.
pub(crate) const TOMBSTONE: &CStr = c"[freed]";

/// The name, escaped, for C.
pub(crate) fn c_name(name: &[u8]) -> Fallible<CString> {
    c_string(write_name, name)
}

/// The path, escaped, for C.
pub(crate) fn c_file(path: &[u8]) -> Fallible<CString> {
    c_string(write_file, path)
}

fn c_string(write: fn(&mut Cursor<'_>, &[u8]), text: &[u8]) -> Fallible<CString> {
    let escaped = Cursor::collect(|out| {
        write(out, text);
        out.bytes(&[0]);
    });
    // Escaping has left no other NUL.
    escaped.map(|bytes| CString::from_vec_with_nul(bytes).unwrap_or_default())
}

#[inline(always)]
pub(crate) fn write_name(out: &mut Cursor<'_>, name: &[u8]) {
    match name {
        [] => out.bytes(b"[unnamed]"),
        // A reader would take the code for a tombstone.
        [first, rest @ ..] if name == TOMBSTONE.to_bytes() => {
            write_escapes(out, &[*first]);
            out.bytes(rest);
        }
        _ => write_escaped(out, name),
    }
}

pub(crate) fn write_file(out: &mut Cursor<'_>, path: &[u8]) {
    write_escaped(out, if path.is_empty() { b"[unknown]" } else { path });
}

pub(super) fn write_hex(out: &mut Cursor<'_>, value: u64) {
    let digit_count = value.checked_ilog2().unwrap_or(0) / 4 + 1;
    let digits: [u8; 16] =
        std::array::from_fn(|it| HEX_DIGITS[(value >> (60 - 4 * it)) as usize & 15]);
    out.bytes(&digits[16 - digit_count as usize..]);
}

/// Writes `\xNN` for the bytes of control characters, which would end the name or reach a terminal,
/// and for invalid UTF-8, for which samply drops the name or the whole map.
#[inline]
fn write_escaped(out: &mut Cursor<'_>, text: &[u8]) {
    if is_plain(text) { out.bytes(text) } else { write_with_escapes(out, text) }
}

/// Whether all of it is printable ASCII. It takes 16 bytes at a time, and then the last 16 again.
#[inline]
fn is_plain(text: &[u8]) -> bool {
    // No early exit, so that it is vectorised.
    let all = |bytes: &[u8]| bytes.iter().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    match text.last_chunk::<16>() {
        Some(last) => all(last) && text.chunks_exact(16).all(all),
        None => all(text),
    }
}

#[cold]
fn write_with_escapes(out: &mut Cursor<'_>, text: &[u8]) {
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            let mut buffer = [0; 4];
            let bytes = character.encode_utf8(&mut buffer).as_bytes();
            if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') {
                write_escapes(out, bytes);
            } else {
                out.bytes(bytes);
            }
        }
        write_escapes(out, chunk.invalid());
    }
}

fn write_escapes(out: &mut Cursor<'_>, bytes: &[u8]) {
    for byte in bytes.iter().map(|&byte| usize::from(byte)) {
        out.bytes(&[b'\\', b'x', HEX_DIGITS[byte >> 4], HEX_DIGITS[byte & 15]]);
    }
}
