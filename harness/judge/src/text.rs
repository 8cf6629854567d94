//! Small helpers for text that people read.

/// `text` with control characters, and those that reorder a line, written as escapes such as
/// `\u{1b}`. What comes out is safe to show on a terminal, and is one line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(
            c,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        );
        if c.is_control() || reorders {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// The start of a text that someone else wrote, and that may be of any length.
pub(crate) fn excerpt(text: &str) -> String {
    const MAX_CHARS: usize = 300;
    match text.char_indices().nth(MAX_CHARS) {
        Some((cut, _)) => format!("{}...", printable(&text[..cut])),
        None => printable(text),
    }
}

/// (callee, line of the call), outermost first, as words.
pub(crate) fn inlining(calls: &[(String, u32)]) -> String {
    let call = |(name, line): &(String, u32)| format!("`{}` inlined at line {line}", excerpt(name));
    match calls {
        [] => "nothing inlined".into(),
        _ => calls.iter().map(call).collect::<Vec<_>>().join(", and in that "),
    }
}

/// `1234567` as `1,234,567`.
pub(crate) fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_changes_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}é\\"), r"a\u{1b}[2J\n\u{9b}\u{202e}é\");
    }

    #[test]
    fn an_excerpt_is_cut_between_characters() {
        assert_eq!(excerpt(&"é".repeat(301)), "é".repeat(300) + "...");
    }

    #[test]
    fn digits_are_grouped_in_threes() {
        assert_eq!([0, 999, 1000, 1_002_003].map(grouped), ["0", "999", "1,000", "1,002,003"]);
    }
}
