//! What a file is, going by its contents.

use std::path::PathBuf;

use super::file::{base_name, path_from_bytes};
use super::framing::could_start_with;
use super::{ReadError, jitdump, journal, perf_map};
use crate::text::decoded;

/// So much of a file tells what it is and whose.
pub(crate) const START_BYTES: usize = 64 << 10;

/// A larger source file is neither kept nor shown.
pub(crate) const MAX_SOURCE_BYTES: u64 = 16 << 20;

/// A format in which a JIT announces its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// `jit-PID.dump`
    Jitdump,
    /// `perf-PID.map`
    PerfMap,
    /// `jitproof-PID.journal`
    Journal,
}

impl Format {
    /// `jitdump`, `perf-map` or `journal`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Jitdump => "jitdump",
            Self::PerfMap => "perf-map",
            Self::Journal => "journal",
        }
    }

    /// The name decides only where the contents are too short or too damaged to.
    pub(crate) fn of(file: &[u8], file_name: &str) -> Result<Self, ReadError> {
        let named = match file_name.rsplit_once('.') {
            Some((_, "dump")) => Some(Self::Jitdump),
            Some((_, "map")) => Some(Self::PerfMap),
            Some((_, "journal")) => Some(Self::Journal),
            _ => None,
        };
        let fits = |format| match format {
            Self::Jitdump => jitdump::byte_order(file).is_some(),
            Self::Journal => could_start_with(file, journal::MAGIC),
            Self::PerfMap => {
                let text = decoded(file);
                seems_to_be(&text).is_none() && perf_map::resembles(&text, named == Some(format))
            }
        };
        let all = [Self::Jitdump, Self::Journal, Self::PerfMap];
        let mut formats = named.into_iter().chain(all.into_iter().filter(|_| file.len() >= 4));
        formats
            .find(|&it| fits(it))
            .ok_or_else(|| ReadError::wrong_kind("jitdump, perf map or journal", file))
    }
}

pub(crate) fn without_compression_suffix(file_name: &str) -> &str {
    match file_name.rsplit_once('.') {
        Some((stem, "gz" | "xz" | "zst" | "zstd")) => stem,
        _ => file_name,
    }
}

/// Whether a runtime would give this name to a jitdump, a map or a journal.
pub(crate) fn is_named_like_jit_file(name: &str) -> bool {
    name.starts_with("jit") && name.ends_with(".dump")
        || pid_in(name, "perf-", ".map").is_some()
        || pid_in(name, "jitproof-", ".journal").is_some()
}

/// Whether it is the path of a listing that the agent or SpiderMonkey wrote for a line table. None
/// is ever changed.
pub(crate) fn is_named_like_listing(path: &[u8]) -> bool {
    let name = base_name(path);
    name.starts_with(b"jitproof-") && (name.ends_with(b".bytecode") || name.ends_with(b".ir"))
        || name.starts_with(b"jitdump-") && name.ends_with(b".txt")
}

/// For a file that a line table names.
pub(crate) fn source_path(file: &[u8]) -> PathBuf {
    path_from_bytes(file.strip_prefix(b"file://").unwrap_or(file))
}

/// The pid in a name such as `jit-PID.dump`.
pub(crate) fn pid_in(file_name: &str, prefix: &str, suffix: &str) -> Option<u32> {
    file_name.strip_prefix(prefix)?.strip_suffix(suffix)?.parse().ok()
}

/// What a file with this start probably is. Eight bytes are enough to tell.
pub(crate) fn seems_to_be(start: &[u8]) -> Option<&'static str> {
    const SIGNATURES: &[(&[&[u8]], &str)] = &[
        (&[b"DTiJ", b"JiTD"], "a jitdump"),
        (&[journal::MAGIC], "a journal"),
        (&[super::ring::MAGIC], "a ring, which `jitproof recover` adds to its file"),
        (&[super::recording::MAGIC], "a recording of jitproof's sampler"),
        (&[b"PERFILE2", b"2ELIFREP"], "a perf.data recording"),
        (&[b"\x7fELF"], "an ELF file"),
        (&[b"MZ"], "a Windows program"),
        (&[b"PK\x03\x04"], "a zip archive"),
        (&[b"BZh"], "compressed with bzip2"),
        (&[b"\x04\x22\x4d\x18"], "compressed with lz4"),
        (&[b"\x1f\x8b", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd"], "compressed twice"),
        (&[b"\xff\xfe", b"\xfe\xff"], "UTF-16 text"),
        (&[b"{"], "JSON"),
        (&[b"<"], "XML or HTML"),
        (&[b"\0\0\0\0\0\0\0\0"], "filled with zeros"),
    ];
    let matches = |magics: &[&[u8]]| magics.iter().any(|magic| start.starts_with(magic));
    SIGNATURES.iter().find(|(magics, _)| matches(magics)).map(|&(_, kind)| kind)
}
