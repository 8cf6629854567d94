//! Small helpers for text that people read.

pub use jitproof_profile::{grouped, printable};

/// The start of a text that someone else wrote, and that may be of any length.
pub fn excerpt(text: &str) -> String {
    const MAX_CHARS: usize = 300;
    match text.char_indices().nth(MAX_CHARS) {
        Some((cut, _)) => format!("{}...", printable(&text[..cut])),
        None => printable(text),
    }
}

/// One word for a shell. What cannot be shown on one line is written as bytes, in `$'...'`.
pub fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./=:,+@".contains(c);
    if !word.is_empty() && !word.starts_with('=') && word.chars().all(is_plain) {
        word.to_owned()
    } else if printable(word) == word {
        format!("'{}'", word.replace('\'', r"'\''"))
    } else {
        let byte = |byte: u8| match char::from(byte) {
            c if is_plain(c) => c.to_string(),
            _ => format!("\\{byte:03o}"),
        };
        format!("$'{}'", word.bytes().map(byte).collect::<String>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_is_cut_between_characters() {
        assert_eq!(excerpt(&"é".repeat(301)), "é".repeat(300) + "...");
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_shell_reads_each_word_back() {
        for word in ["a.toy", "", "it's $HOME `x` *", "~", "é\\", "a\n1'\x1b\u{202e}", "#;&!"] {
            let script = format!("printf '[%s]' {}", quoted(word));
            assert_eq!(printable(&script), script);
            let output = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("[{word}]"));
        }
    }
}
