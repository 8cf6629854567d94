//! Someone else's text, made fit to show.

use std::borrow::Cow;
use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// `text` with control characters, and those that reorder a line, written as escapes such as
/// `\u{1b}`. What comes out is safe to show on a terminal, and is one line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(
            c,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        );
        // XML has no way to write the last two.
        if c.is_control() || reorders || matches!(c, '\u{fffe}' | '\u{ffff}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// Bytes that are not UTF-8 become escapes such as `\xff`, so that different names stay different.
pub fn of_bytes(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map(Cow::from).unwrap_or_else(|_| {
        let chunks = bytes.utf8_chunks();
        chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
    })
}

/// A text file as UTF-8, going by its byte-order mark. Without one, its bytes stay as they are.
pub fn decoded(file: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(file.len());
    let mut reader =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    reader.read_to_end(&mut text).expect("memory can be read");
    text
}

/// A C++ or Rust name as its source has it. `None` for any other.
pub fn demangled(name: &[u8]) -> Option<String> {
    // Anything else, such as `f`, could be read as a mangled type.
    [&b"_Z"[..], b"__Z", b"_R", b"__R"].iter().find(|it| name.starts_with(it))?;
    let (name, suffix) = name.strip_suffix(b"@plt").map_or((name, ""), |name| (name, "@plt"));
    let rust = str::from_utf8(name).ok().and_then(|it| rustc_demangle::try_demangle(it).ok());
    let cpp = || {
        let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
        cpp_demangle::Symbol::new(name).ok()?.demangle_with_options(&options).ok()
    };
    Some(rust.map(|it| format!("{it:#}")).or_else(cpp)? + suffix)
}

/// `1 sample`, `1,200 samples`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_changes_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}é\\"), r"a\u{1b}[2J\n\u{9b}\u{202e}é\");
    }

    #[test]
    fn digits_are_grouped_in_threes() {
        assert_eq!([0, 999, 1000, 1_002_003].map(grouped), ["0", "999", "1,000", "1,002,003"]);
    }
}
