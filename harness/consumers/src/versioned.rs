//! Reads the files that users write or pass on: consumer files, expectations and reports. Each
//! carries the version of its format.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;

/// Reads UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path, limit_mib: u64) -> Result<String, Error> {
    let (mut bytes, limit_bytes) = (Vec::new(), limit_mib << 20);
    File::open(path)
        .and_then(|file| file.take(limit_bytes + 1).read_to_end(&mut bytes))
        .map_err(Error::at("read", path))?;
    if bytes.len() as u64 > limit_bytes {
        let message = format!("it may be {limit_mib} MiB at most; check that it is the right file");
        return Err(Error::in_file(path, message));
    }
    // This follows a byte-order mark: PowerShell's `>` writes UTF-16.
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        let (line, encoding) = (before.split('\n').count(), encoding.name());
        let message = format!("line {line} is not {encoding}; save the file as UTF-8");
        return Err(Error::in_file(path, message));
    }
    Ok(text.into_owned())
}

/// Reads TOML if it is of `known_format`. An error is one line, with its place.
pub fn parse<T: DeserializeOwned>(text: &str, known_format: u32) -> Result<T, String> {
    /// The one part that every format shares.
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }

    let placed = |error| describe(&error, text);
    match toml::from_str(text).map_err(placed)? {
        Versioned { format } if format == known_format => toml::from_str(text).map_err(placed),
        Versioned { format } => Err(mismatch("format", known_format.into(), format.into())),
    }
}

/// A TOML error as one line, with its place in `text`.
pub fn describe(error: &toml::de::Error, text: &str) -> String {
    let Some(before) = error.span().and_then(|span| text.get(..span.start)) else {
        return error.message().to_owned();
    };
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
    format!("line {line}, column {column}: {}", error.message())
}

/// A value that is written as on the command line.
#[derive(Clone, Copy, Debug)]
pub struct Named<T>(pub T);

impl<T: Display> Serialize for Named<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Named<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(serde::de::Error::custom)
    }
}

/// The message for a file whose `key` is not the number that is `known`.
pub fn mismatch(key: &str, known: u64, found: u64) -> String {
    let advice = if found > known { "use a newer jitproof" } else { "correct the number" };
    format!("this jitproof reads {key} {known}, not {found}; {advice}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read_text(file.path(), 1).map_err(|error| error.to_string())
    }

    #[test]
    fn a_byte_order_mark_tells_the_encoding_and_is_not_part_of_the_text() {
        let utf_16: Vec<_> = "\u{feff}é\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in ["é\n".as_bytes(), "\u{feff}é\n".as_bytes(), &utf_16] {
            assert_eq!(read(bytes).unwrap(), "é\n");
        }
    }

    #[test]
    fn a_file_is_refused_for_its_size_before_its_encoding() {
        assert!(read(b"a\n\xe9").unwrap_err().contains("line 2 is not UTF-8"));
        assert!(read(&[b'a'; 1 << 20]).is_ok());
        assert!(read("é".repeat(1 << 20).as_bytes()).unwrap_err().contains("1 MiB at most"));
    }
}
