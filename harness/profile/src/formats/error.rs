//! What can be wrong with a file.

use std::fmt;

/// A part of a file that could not be used. The rest of the file was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    /// Where the damaged record or header field starts, in bytes from the start of the file.
    pub offset: u64,
    /// What is wrong there. It quotes no text from the file.
    pub message: String,
}

impl Damage {
    pub(crate) fn new(offset: usize, message: impl fmt::Display) -> Self {
        Self { offset: offset as u64, message: message.to_string() }
    }
}

impl From<ReadError> for std::io::Error {
    fn from(error: ReadError) -> Self {
        Self::new(std::io::ErrorKind::InvalidData, error)
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at byte {}: {}", self.offset, self.message)
    }
}

/// Why nothing could be read from a file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// The file does not start with the format's magic number.
    #[error("not a {format}: {}", describe_start(.format, .start))]
    WrongKind {
        /// The format that was expected.
        format: &'static str,
        /// The file's first bytes, 48 at most.
        start: Vec<u8>,
    },
    /// The file is of a later version of its format.
    #[error(
        "this {format} is version {found}, but the newest that can be read is {newest}; a later \
         jitproof may read it"
    )]
    NewerVersion {
        /// The file's format.
        format: &'static str,
        /// The file's version.
        found: u32,
        /// The newest version that this crate reads.
        newest: u32,
    },
    /// The file is of a version from before the first release.
    #[error("this {format} is version {found}, which no release wrote; make it again")]
    UnreleasedVersion {
        /// The file's format.
        format: &'static str,
        /// The file's version.
        found: u32,
    },
    /// The file is damaged in a part that the rest depends on, such as its header.
    #[error("this {format} is damaged {damage}")]
    Damaged {
        /// The file's format.
        format: &'static str,
        /// Where and how.
        damage: Damage,
    },
    /// The file is over a limit, as it is or once it is unpacked.
    #[error("the contents are over the limit of {limit_bytes} bytes")]
    TooLarge {
        /// The limit.
        limit_bytes: u64,
    },
}

impl ReadError {
    pub(crate) fn wrong_kind(format: &'static str, file: &[u8]) -> Self {
        Self::WrongKind { format, start: file.iter().copied().take(48).collect() }
    }

    pub(crate) fn damaged(format: &'static str, damage: Damage) -> Self {
        Self::Damaged { format, damage }
    }
}

fn describe_start(expected: &str, start: &[u8]) -> String {
    match (start, super::magic::seems_to_be(start)) {
        ([], _) => "the file is empty".into(),
        (_, Some(kind)) => format!("it seems to be {kind}"),
        _ if !expected.contains("perf map") && super::perf_map::resembles(start, false) => {
            "it seems to be a perf map".into()
        }
        _ => format!("the file starts with \"{}\"", start[..start.len().min(8)].escape_ascii()),
    }
}

pub(crate) fn check_version(
    format: &'static str,
    found: u32,
    newest: u32,
) -> Result<(), ReadError> {
    match found {
        0 => Err(ReadError::damaged(format, Damage::new(0, "the header gives version 0"))),
        _ if found > newest => Err(ReadError::NewerVersion { format, found, newest }),
        _ => Ok(()),
    }
}
